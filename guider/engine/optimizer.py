"""Adam with true global clipping, on one device or many."""

from collections.abc import Sequence

import tensorflow as tf

from guider.engine.checkpoints import restore
from guider.nn.layers import Weights
from guider.runs.folder import Arrays

BETA_1, BETA_2, EPSILON = 0.9, 0.99, 1e-8
_WARM_UP_STEPS = 20.0


class Adam:
    """Keras's optimisers clip each replica by itself and miss repeated words in an embedding's
    gradient. This one is given the sum, clips it, then makes one fused update a weight.

    A `lasting` one, a discriminator's, keeps its rate and its state from stage to stage.
    """

    def __init__(
        self, name: str, weights: Weights, rate: float, clip_norm: float, lasting: bool = False
    ) -> None:
        self.weights, self.rate, self.clip_norm, self.lasting = weights, rate, clip_norm, lasting
        self.own_rates: dict[str, float] = {}  # of weights that do not learn at `rate`
        self._steps = tf.Variable(0.0, trainable=False)
        self._moments = {
            key: [tf.Variable(tf.zeros(weight.shape), trainable=False) for _ in range(2)]
            for key, weight in weights.items()
        }
        self.state = {f"{name}:steps": self._steps} | {
            f"{name}:{key}:{order}": moment
            for key, moments in self._moments.items()
            for order, moment in enumerate(moments, 1)
        }

    @property
    def has_stepped(self) -> bool:
        return bool(self._steps.numpy())

    def restore(self, arrays: Arrays) -> None:
        """It starts afresh if they do not hold its state."""
        if self.state.keys() <= arrays.keys():
            restore(self.state, arrays)
        elif self.has_stepped:
            for part in self.state.values():
                part.assign(tf.zeros(part.shape))

    def gradients(self, tape: tf.GradientTape, loss: tf.Tensor) -> list[tf.Tensor]:
        found = tape.gradient(loss, list(self.weights.values()), unconnected_gradients="zero")
        return list(map(tf.convert_to_tensor, found))

    def apply(self, gradients: Sequence[tf.Tensor], fraction: tf.Tensor) -> tf.Tensor:
        """Returns their norm before clipping.

        The rate warms up, then falls in a line to 2% as `fraction` of the stage goes to 1.
        """
        norm = tf.linalg.global_norm(gradients)
        shrink = self.clip_norm / tf.maximum(norm, self.clip_norm)
        steps = self._steps + 1
        decay = 1.0 if self.lasting else 1 - 0.98 * fraction
        warm_up = tf.minimum(1.0, steps / _WARM_UP_STEPS)
        rates = {peak: peak * warm_up * decay for peak in (self.rate, *self.own_rates.values())}
        shared = {"beta1": BETA_1, "beta2": BETA_2, "epsilon": EPSILON}
        shared |= {"beta1_power": BETA_1**steps, "beta2_power": BETA_2**steps}
        # Every replica makes the same update to its own copy, which `handle` names.
        tf.raw_ops.AssignVariableOp(resource=self._steps.handle, value=steps)
        for (key, weight), gradient in zip(self.weights.items(), gradients, strict=True):
            mean, square = self._moments[key]
            tf.raw_ops.ResourceApplyAdam(
                var=weight.handle, m=mean.handle, v=square.handle, grad=gradient * shrink,
                lr=rates[self.own_rates.get(key, self.rate)], **shared,
            )  # fmt: skip
        return norm
