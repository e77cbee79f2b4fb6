"""Adam with true global clipping, on one device or many."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from guider.engine.cluster import over_replicas

BETA_1, BETA_2, EPSILON = 0.9, 0.99, 1e-8
_WARM_UP_STEPS = 20.0


class Adam:
    """Keras's optimisers clip each replica by itself and miss repeated words in an embedding's
    gradient. This one sums first, then clips, then makes one fused update a weight."""

    def __init__(
        self, name: str, weights: Sequence[keras.Variable], rate: float, clip_norm: float
    ) -> None:
        self.weights = [weight.value for weight in weights]
        self.weight_names = [weight.name for weight in weights]
        self.rate, self.clip_norm = rate, clip_norm
        self._steps = tf.Variable(0.0, trainable=False)
        self._moments = [
            [tf.Variable(tf.zeros(weight.shape), trainable=False) for _ in range(2)]
            for weight in weights
        ]
        self.state = {f"{name}:steps": self._steps} | {
            f"{name}:{weight.name}:{order}": moment
            for weight, moments in zip(weights, self._moments, strict=True)
            for order, moment in enumerate(moments, 1)
        }

    def tape(self) -> tf.GradientTape:
        """A tape that follows this optimiser's weights, and no others."""
        tape = tf.GradientTape(watch_accessed_variables=False)
        with tape:
            tape.watch(self.weights)
        return tape

    def minimize(self, tape: tf.GradientTape, loss: tf.Tensor, fraction: tf.Tensor) -> tf.Tensor:
        """Descends this replica's share of a loss, and returns the gradient's norm before clipping.

        The rate warms up, then falls in a line to 2% as `fraction` of the stage goes to 1.
        """
        gradients = tape.gradient(loss, self.weights, unconnected_gradients="zero")
        gradients = over_replicas([tf.convert_to_tensor(gradient) for gradient in gradients])
        norm = tf.linalg.global_norm(gradients)
        shrink = self.clip_norm / tf.maximum(norm, self.clip_norm)
        steps = self._steps + 1
        rate = self.rate * tf.minimum(1.0, steps / _WARM_UP_STEPS) * (1 - 0.98 * fraction)
        # Every replica makes the same update to its own copy, which `handle` names.
        tf.raw_ops.AssignVariableOp(resource=self._steps.handle, value=steps)
        for weight, (mean, square), gradient in zip(
            self.weights, self._moments, gradients, strict=True
        ):
            tf.raw_ops.ResourceApplyAdam(
                var=weight.handle, m=mean.handle, v=square.handle, grad=gradient * shrink,
                lr=rate, beta1=BETA_1, beta2=BETA_2, epsilon=EPSILON,
                beta1_power=BETA_1**steps, beta2_power=BETA_2**steps,
            )  # fmt: skip
        return norm
