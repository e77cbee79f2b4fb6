"""The reward of a transfer: its style, what it keeps of the source, and its fluency."""

import tensorflow as tf

from guider.data.vocabulary import PAD
from guider.engine.step import Columns
from guider.jobs.style.settings import StyleSettings
from guider.judges.sentence_judges import Classifier, LanguageModel
from guider.nn.layers import Network
from guider.nn.sequences import lengths_of, previous_words

_ORDERS = 2
_USUAL_NATS = 3.0


def overlap(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """[B]: the F1 of clipped n-gram matches between padded ids, averaged over n = 1 and 2.

    It is computed on the device, which BLEU's longer n-grams would not repay.
    """

    def same_grams(x: tf.Tensor, y: tf.Tensor, n: int) -> tf.Tensor:
        """[B, T]: how often the n-gram that ends at each word of x occurs in y."""
        words = tf.cast((x[:, :, None] == y[:, None]) & (x != PAD)[:, :, None], tf.float32)
        same = words
        for _ in range(n - 1):
            same = words * tf.pad(same, [[0, 0], [1, 0], [1, 0]])[:, :-1, :-1]
        return tf.reduce_sum(same, 2)

    scores = []
    for n in range(1, _ORDERS + 1):
        in_a, in_b, own = same_grams(a, a, n), same_grams(a, b, n), same_grams(b, b, n)
        matches = tf.reduce_sum(tf.math.divide_no_nan(tf.minimum(in_a, in_b), in_a), 1)
        total = tf.reduce_sum(tf.sign(in_a), 1) + tf.reduce_sum(tf.sign(own), 1)
        scores.append(tf.math.divide_no_nan(2 * matches, total))
    return tf.add_n(scores) / _ORDERS


def edit_surprise(transfers: tf.Tensor, sources: tf.Tensor, likelihoods: tf.Tensor) -> tf.Tensor:
    """[B]: the nats beyond a usual word's, over the words that follow another than in the source.

    So a copy costs nothing, however rare its words, and a word that is forced in costs twice.
    """
    same = (
        x[:, :, None] == y[:, None]
        for x, y in ((transfers, sources), (previous_words(transfers), previous_words(sources)))
    )
    copied = tf.reduce_any(tf.logical_and(*same), 2)
    return tf.reduce_sum(tf.where(copied, 0.0, tf.nn.relu(-likelihoods - _USUAL_NATS)), 1)


class Critics(Network):
    """They give rewards and choose checkpoints, so they never judge the result."""

    def __init__(self, settings: StyleSettings, words: int, styles: int) -> None:
        super().__init__("critics")
        self.settings, size = settings, settings.critic_size
        self.classifier = Classifier("classifier", words, styles, size)
        self.language_model = (
            LanguageModel("language_model", words, styles, size) if settings.policy_steps else None
        )

    def rewards(self, transfers: tf.Tensor, sources: tf.Tensor, labels: tf.Tensor) -> Columns:
        """Each [B]. Content counts only as far as the style is right, or copying would win."""
        assert self.language_model
        style = tf.exp(self.classifier.log_likelihoods(transfers, labels)[:, 0])
        content, settings = overlap(transfers, sources), self.settings
        words = self.language_model.word_likelihoods(transfers, labels)
        fluency = tf.reduce_sum(words, 1) / tf.cast(lengths_of(transfers), tf.float32)
        natural = tf.exp(-settings.surprise_weight * edit_surprise(transfers, sources, words))
        kept = content**settings.content_weight
        return {
            "reward": style * kept * natural + settings.fluency_weight * fluency,
            "style_reward": style,
            "content_reward": content,
            "fluency_reward": fluency,
        }
