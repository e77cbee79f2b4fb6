"""What every discriminator shares: its loss, and when it can be trusted."""

import tensorflow as tf


def verdict_losses(real: tf.Tensor, fake: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """From logits of being real: each binary cross entropy, and whether the verdict was right."""
    margins = tf.concat([real, -fake], 0)
    return tf.nn.softplus(-margins), margins > 0


def beats_chance(accuracy: float, verdicts: int, chance: float = 0.5) -> bool:
    """By two standard errors."""
    return accuracy > chance + 2 * (chance * (1 - chance) / verdicts) ** 0.5
