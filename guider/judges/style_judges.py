"""The judges of style transfer. They are trained apart, and no transfer model ever sees them."""

import keras

from guider.engine.layers import Network
from guider.judges.keeping import SEED, train_or_open
from guider.judges.sentence_judges import Classifier, LanguageModel
from guider.runs.judge_settings import JudgeSettings
from guider.runs.style_run import StoredStyleRun

_CLASSIFIER_SIZE, _LANGUAGE_MODEL_SIZE = 384, 256


class StyleJudges(Network):
    def __init__(self, run: StoredStyleRun, settings: JudgeSettings) -> None:
        super().__init__("judges")
        keras.utils.set_random_seed(SEED)
        words, styles = len(run.vocabulary), len(run.styles)
        self.classifier = Classifier("judge_classifier", words, styles, _CLASSIFIER_SIZE)
        self.language_model = LanguageModel("judge_language_model", words, 0, _LANGUAGE_MODEL_SIZE)
        train_or_open(
            self, [self.classifier, self.language_model], run, run.training_text, settings
        )
