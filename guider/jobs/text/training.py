"""A method's fresh model, and what its stages share."""

import keras
import numpy as np
import tensorflow as tf

from guider.data.vocabulary import PAD
from guider.engine.batching import SentenceBatches, sample_widths
from guider.engine.cluster import Cluster
from guider.engine.logs import Logs, sum_and_count
from guider.errors import UserError
from guider.jobs.text.corpus import Corpus
from guider.jobs.text.methods import method_type
from guider.jobs.text.model import TextModel, TextPolicy
from guider.jobs.text.settings import TextSettings
from guider.jobs.text.validation import TextValidator
from guider.nn.noise import Dropout, Noise
from guider.nn.softmax import Logits, sampled_likelihood
from guider.runs.plugins import NO_PLUGINS, Plugins


class TextTraining:
    def __init__(
        self,
        settings: TextSettings,
        corpus: Corpus,
        cluster: Cluster,
        plugins: Plugins = NO_PLUGINS,
    ) -> None:
        self.settings, self.corpus, self.cluster, self.plugins = settings, corpus, cluster, plugins
        self.method = method_type(settings.model, plugins)(settings, plugins)
        self.method.tokens = corpus.tokens
        # A constant, so that a word weighs the same in a batch of short sentences as of long ones.
        self.words_in_batch = settings.batch_size * float(corpus.train.widths.mean())
        self.longest, self.words = corpus.record["longest_sentence"], len(corpus.tokens)
        self.sample_widths = sample_widths(corpus.train, settings.batch_size)
        keras.utils.set_random_seed(settings.seed)
        with cluster.strategy.scope():
            self.model = self.build_model(self.words)
            self.model.writer.start_from_frequencies(corpus.train.log_frequencies(self.words))
            self.policy = TextPolicy(self.model, self.longest)
            self.validator = TextValidator(self.model, corpus, settings, cluster.precision)
            self.stages = self.method.stages(self)
        if (names := [stage.name for stage in self.stages]) != settings.stage_names:
            raise UserError(f"The stage_names of {settings.model}'s Settings must be {names}.")

    def build_model(self, words: int, labels: int = 0) -> TextModel:
        """A pretrained generator's tokens are the same for any corpus."""
        return self.method.new_model(self.words if self.settings.pretrained else words)

    def batches(self, name: str, by_length: bool) -> SentenceBatches:
        """Of the training text. Each name has an order of its own."""
        settings = self.settings
        return SentenceBatches(
            self.corpus.train, settings.batch_size, settings.seed, name, by_length
        )

    def rows(self) -> np.ndarray:
        """A column that says only how many sentences to sample."""
        return np.arange(self.settings.batch_size, dtype=np.int32)

    def cross_entropy(self, logits: Logits, ids: tf.Tensor, noise: Noise) -> tuple[tf.Tensor, Logs]:
        """Summed over the words."""
        present = ids != PAD
        total, words = sampled_likelihood(
            logits, ids, present, self.settings.softmax_samples, noise
        )
        return -total, {"loss": sum_and_count(-words, present)}

    def teacher_forcing(self, ids: tf.Tensor, noise: Noise) -> tuple[tf.Tensor, Logs]:
        logits, _ = self.model(ids, noise=noise, dropout=Dropout(noise, self.settings.dropout))
        return self.cross_entropy(logits, ids, noise)
