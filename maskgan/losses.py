"""MaskGAN's rewards and the three ways of training the generator on them."""

import tensorflow as tf

from guider.data.vocabulary import END
from guider.engine.cluster import global_mean, over_replicas
from guider.engine.decoding import NEVER_WRITTEN, Decoder, decode
from guider.engine.noise import Noise
from guider.engine.policy import discounted_returns
from guider.engine.precision import product
from guider.engine.softmax import Logits, bar
from maskgan.gaps import Gaps
from maskgan.models import Discriminator

# A gap is exactly one word, so a fill cannot end the text.
NEVER_FILLED = (*NEVER_WRITTEN, END)


def sample_fills(
    decoder: Decoder,
    gaps: Gaps,
    noise: Noise,
    temperature: tf.Tensor | float | None = 1.0,
    top_p: float = 1.0,
) -> tf.Tensor:
    """[B, T] as far as each window's last gap."""
    uniform = noise.uniform("fills", 2 * tf.shape(gaps.mask)[1])
    return decode(decoder, gaps.template, uniform, temperature, top_p, NEVER_FILLED)


def soft_fills(logits: Logits, discriminator: Discriminator, gaps: Gaps) -> tf.Tensor:
    """Teacher REINFORCE's input to the discriminator, [N, E], which is differentiable.

    Each decoder state reaches the discriminator's embedding space through the generator's own
    softmax. A free projection could fool the discriminator without changing a word.
    """
    size = logits.kernel.shape[0]
    scores = product(logits.vectors, logits.kernel, transpose_b=True)
    weights = tf.nn.softmax(scores + (logits.bias + bar(size, NEVER_FILLED)))
    soft = product(weights, discriminator.embedding(tf.range(size)))
    real = discriminator.embedding(gaps.real.words)
    return tf.tensor_scatter_nd_update(real, gaps.places[:, None], soft)


def word_rewards(logits: tf.Tensor) -> tf.Tensor:
    """r_t = log D(x_t | ...)."""
    return tf.math.log_sigmoid(logits)


def returns(rewards: tf.Tensor, gaps: Gaps, discount: float) -> tf.Tensor:
    """R_t = Σ_{s ≥ t} γ^(s-t) r_s over the hidden words, [M]."""
    return gaps.collect(discounted_returns(gaps.spread(rewards), discount))


def advantages(returned: tf.Tensor, values: tf.Tensor, clip: float) -> tf.Tensor:
    """R_t - b_t, centred and clipped.

    A critic lags behind a discriminator that is learning fast. Uncentred, every advantage would
    then be clipped to the same value.
    """
    surplus = returned - values
    return tf.clip_by_value(surplus - over_replicas(global_mean(surplus)), -clip, clip)
