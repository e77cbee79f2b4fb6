"""The judges of style transfer. They are trained apart, and no transfer model ever sees them."""

from types import SimpleNamespace

import keras
import numpy as np

from guider.data.labelled import Documents
from guider.data.sentences import fingerprint
from guider.data.splits import held_out_rows
from guider.engine.checkpoints import named_weights, restore
from guider.engine.cluster import Cluster
from guider.engine.layers import Network
from guider.engine.training import train_job
from guider.judges.sentence_judges import Classifier, JudgeTraining, LanguageModel
from guider.runs.folder import LATEST, RunFolder
from guider.runs.stored import Setup
from guider.runs.style_run import StoredStyleRun
from guider.runs.style_settings import JudgeSettings

_CLASSIFIER_SIZE, _LANGUAGE_MODEL_SIZE = 384, 256
_SEED = 1_000_003  # not one that a transfer model's critics are likely to have


class StyleJudges(Network):
    def __init__(self, words: int, styles: int) -> None:
        super().__init__("judges")
        self.classifier = Classifier("judge_classifier", words, styles, _CLASSIFIER_SIZE)
        self.language_model = LanguageModel("judge_language_model", words, 0, _LANGUAGE_MODEL_SIZE)


def open_judges(run: StoredStyleRun, folder: str, steps: int) -> StyleJudges:
    """Trains them on the run's training text, unless `folder` holds them already.

    They validate on a part of that text, so their accuracy on held-out text is unbiased.
    """
    settings = JudgeSettings(judge_steps=steps, seed=_SEED)
    keras.utils.set_random_seed(_SEED)
    judges = StyleJudges(len(run.vocabulary), len(run.styles))

    def build(settings: JudgeSettings, _: object, cluster: Cluster) -> SimpleNamespace:
        text: Documents = run.training_text()
        marks = [fingerprint([text.texts[row].tobytes().hex()]) for row in range(len(text))]
        held = held_out_rows(np.array(marks, np.uint64), "valid")
        stages = [
            JudgeTraining(judge, text.where(~held), text.where(held), steps, cluster)
            for judge in (judges.classifier, judges.language_model)
        ]
        return SimpleNamespace(model=judges, stages=stages)

    corpus = SimpleNamespace(tokenizer=run.tokenizer, vocabulary=run.vocabulary, record=run.data)
    setup = Setup("judges", settings, RunFolder(folder), corpus, lambda: None)
    setup.folder.check_usable()
    if setup.needs_training():
        train_job(setup, build)
    restore(named_weights(judges), setup.folder.read_checkpoint(LATEST)[0])
    return judges
