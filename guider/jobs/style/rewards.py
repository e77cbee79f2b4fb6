"""The reward of a transfer: its style, what it keeps of the source, and its fluency."""

import tensorflow as tf

from guider.data.vocabulary import PAD
from guider.engine.step import Columns
from guider.jobs.style.settings import StyleSettings
from guider.judges.sentence_judges import Classifier, LanguageModel
from guider.nn.layers import Network
from guider.nn.sequences import lengths_of

_ORDERS = 2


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
        fluency = self.language_model.log_likelihoods(transfers, labels)
        fluency /= tf.cast(lengths_of(transfers), tf.float32)
        return {
            "reward": style * content**settings.content_weight + settings.fluency_weight * fluency,
            "style_reward": style,
            "content_reward": content,
            "fluency_reward": fluency,
        }
