"""What every adversarial job shares: the discriminator's loss, and whose turn it is."""

import tensorflow as tf

from guider.engine.cluster import Logs
from guider.engine.stage import Stage
from guider.runs.settings import AdversarialSettings


def verdict_losses(real: tf.Tensor, fake: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """From logits of being real: each binary cross entropy, and whether the verdict was right."""
    margins = tf.concat([real, -fake], 0)
    return tf.nn.softplus(-margins), margins > 0


def beats_chance(accuracy: float, verdicts: int, chance: float = 0.5) -> bool:
    """By two standard errors."""
    return accuracy > chance + 2 * (chance * (1 - chance) / verdicts) ** 0.5


def rival_turn(
    rival: Stage | None, step: int, fraction: float, settings: AdversarialSettings
) -> Logs:
    """Trains the discriminator if generator step `step` ends a round."""
    rounds, into_round = divmod(step + 1, settings.generator_steps)
    count, logs = settings.discriminator_steps, {}
    if rival and not into_round:
        for rival_step in range((rounds - 1) * count, rounds * count):
            logs = rival.step(rival_step, fraction)
    return {f"discriminator_{key}": value for key, value in logs.items()}
