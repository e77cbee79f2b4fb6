"""Semantic tags (Gan et al. 2017): how likely each common word is in an image's captions."""

import tensorflow as tf

from guider.nn.layers import Linear, Network
from guider.nn.noise import NO_DROPOUT, Dropout

FOLDS = 5
UNSEEN = -1  # the fold of an image that no detector was trained on


class TagDetector(Network):
    """One classifier for each fold of the training images, trained on the other folds.

    A classifier is far too sure of its own training images, and a captioner that learned from
    such tags would trust them too much on new ones.
    """

    def __init__(self, features: int, hidden: int, tags: int) -> None:
        super().__init__("tags")
        self.hidden = Linear("tags.hidden", features, FOLDS * hidden)
        self.heads = [Linear(f"tags.head{fold}", hidden, tags, gain=0.1) for fold in range(FOLDS)]

    def call(self, features: tf.Tensor, dropout: Dropout = NO_DROPOUT) -> tf.Tensor:
        """Logits [B, FOLDS, tags]."""
        hidden = dropout("hidden", tf.nn.relu(self.hidden(dropout("features", features))))
        parts = tf.split(hidden, FOLDS, 1)
        return tf.stack([head(part) for head, part in zip(self.heads, parts, strict=True)], 1)

    def probabilities(self, features: tf.Tensor, folds: tf.Tensor) -> tf.Tensor:
        """[B, tags]: by the classifier that never saw the image, or the mean of all."""
        weights = tf.where(folds[:, None] == UNSEEN, 1 / FOLDS, tf.one_hot(folds, FOLDS))
        return tf.reduce_sum(weights[:, :, None] * tf.sigmoid(self(features)), 1)
