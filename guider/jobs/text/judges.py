"""The language-model and reverse language-model scores (Caccia et al. 2020), in nats a word."""

import math
from collections.abc import Sequence

import keras
import numpy as np

from guider.data.labelled import Documents
from guider.data.sentences import Sentences, Words
from guider.engine.checkpoints import restore, snapshot
from guider.engine.cluster import Cluster
from guider.jobs.text.run import StoredTextRun
from guider.judges.fitting import SEED, Home, JudgeTrainingSettings, fit, split_for_fitting
from guider.judges.sentence_judges import JudgeTraining, LanguageModel
from guider.runs.judge_settings import JudgeSettings

_SIZE, _REVERSE_SIZE = 256, 128
_REVERSE_EPOCHS, _REVERSE_RATE, _LEAST_REVERSE_STEPS = 4, 0.01, 100
_MOST_SCORED = 5000


class TextJudges:
    def __init__(self, run: StoredTextRun, settings: JudgeSettings) -> None:
        keras.utils.set_random_seed(SEED)
        self._vocabulary, words = run.vocabulary, len(run.vocabulary)
        self._forward = LanguageModel("judge_language_model", words, 0, _SIZE)
        self._reverse = LanguageModel("reverse_language_model", words, 0, _REVERSE_SIZE)
        self._reverse.learning_rate = _REVERSE_RATE
        real = self._encoded(run.sentences("train"))

        def stages(cluster: Cluster) -> list[JudgeTraining]:
            return [
                JudgeTraining(
                    self._forward, *split_for_fitting(real), settings.judge_steps, cluster
                )
            ]

        training = JudgeTrainingSettings(judge_steps=settings.judge_steps)
        fit(self._forward, stages, training, Home.of(run, settings))
        # Compiled once, and set back to this state for each set of samples.
        self._stage = JudgeTraining(self._reverse, real, real, 0, Cluster(training))
        self._widths = self._stage.batches.widths
        self._widths[-1] = max(self._widths[-1], run.data["longest_sentence"] + 2)
        self._state = self._reverse.named_weights() | self._stage.optimizer_state
        self._untrained = snapshot(self._state)

    def lm_score(self, sentences: Sequence[Words]) -> float:
        """Their cross entropy under a model of real text. Lower is more fluent."""
        return self._cross_entropy(self._forward, sentences)

    def reverse_lm_score(self, samples: Sequence[Words], real: Sequence[Words]) -> float:
        """Real text's cross entropy under a model of the samples. Lower is more varied."""
        text, stage = self._encoded(samples), self._stage
        restore(self._state, self._untrained)
        stage.read_from(text, text.where(np.arange(len(text)) < 1))
        # The same for every set of samples, so that nothing is compiled again.
        widest = max(self._widths[-1], stage.batches.widths[-1])
        stage.batches.widths = [*self._widths[:-1], widest]
        stage.steps = max(_REVERSE_EPOCHS * stage.batches.per_epoch, _LEAST_REVERSE_STEPS)
        # Its last weights: how well it would validate is the very thing being measured.
        fit(self._reverse, lambda _: [stage], JudgeTrainingSettings(validate_every=stage.steps))
        return self._cross_entropy(self._reverse, real)

    def _cross_entropy(self, model: LanguageModel, sentences: Sequence[Words]) -> float:
        every = -(-len(sentences) // _MOST_SCORED)
        return math.log(model.perplexity(self._encoded(sentences[::every])))

    def _encoded(self, sentences: Sequence[Words]) -> Documents:
        texts = Sentences.from_ids(map(self._vocabulary.encode, sentences))
        return Documents(texts, np.zeros(len(texts), np.int32))
