"""The language-model and reverse language-model scores (Caccia et al. 2020), in nats a word."""

import math
from collections.abc import Sequence

import keras
import numpy as np
from tqdm import trange

from guider.data.labelled import Documents
from guider.data.sentences import Sentences, Words
from guider.engine.batching import Batches
from guider.engine.checkpoints import named_weights, restore, snapshot
from guider.engine.cluster import Cluster
from guider.judges.keeping import SEED, Schooling, train_or_open
from guider.judges.sentence_judges import JudgeTraining, LanguageModel, batch_of
from guider.runs.judge_settings import JudgeSettings
from guider.runs.text_run import StoredTextRun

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
        train_or_open(self._forward, [self._forward], run, lambda: real, settings)
        # Traced once, and set back to this state for each set of samples.
        self._lessons = JudgeTraining(self._reverse, real, real, 0, Cluster(Schooling()))
        self._state = named_weights(self._reverse) | self._lessons.optimizer.state
        self._untrained = snapshot(self._state)

    def lm_score(self, sentences: Sequence[Words]) -> float:
        """Their cross entropy under a model of real text. Lower is more fluent."""
        return self._cross_entropy(self._forward, sentences)

    def reverse_lm_score(self, samples: Sequence[Words], real: Sequence[Words]) -> float:
        """Real text's cross entropy under a model of the samples. Lower is more varied."""
        text = self._encoded(samples)
        restore(self._state, self._untrained)
        self._reverse.generator.bias.assign(text.texts.log_frequencies(len(self._vocabulary)))
        batches = Batches(len(text), Schooling.batch_size, SEED, "reverse")
        steps = max(_REVERSE_EPOCHS * batches.per_epoch, _LEAST_REVERSE_STEPS)
        for step in trange(steps, desc="reverse language model", leave=False, disable=None):
            self._lessons.update(batch_of(text, batches.rows(step)), step, step / steps)
        return self._cross_entropy(self._reverse, real)

    def _cross_entropy(self, model: LanguageModel, sentences: Sequence[Words]) -> float:
        every = -(-len(sentences) // _MOST_SCORED)
        return math.log(model.perplexity(self._encoded(sentences[::every])))

    def _encoded(self, sentences: Sequence[Words]) -> Documents:
        texts = Sentences.from_ids(map(self._vocabulary.encode, sentences))
        return Documents(texts, np.zeros(len(texts), np.int32))
