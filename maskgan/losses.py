"""MaskGAN's fills, rewards and advantages, and its generator as a policy."""

import dataclasses
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from guider.data.labelled import Windows
from guider.data.vocabulary import END
from guider.engine.policy import Inputs, Policy, measured_rows
from guider.engine.step import Batch, Columns, count
from guider.nn.decoding import NEVER_SHOWN_TO_A_DISCRIMINATOR, Choice, Decoder, decode
from guider.nn.noise import NO_DROPOUT, Dropout, Noise
from guider.nn.precision import product
from guider.nn.sequences import discounted_sums
from guider.nn.softmax import Bars, Logits
from maskgan.gaps import Gaps, as_batch
from maskgan.models import Context, Discriminator, Generator

# A gap is exactly one word, so a fill cannot end the text. Fills for people bar <unk> as well.
NEVER_FILLED = Bars((*NEVER_SHOWN_TO_A_DISCRIMINATOR.ids, END))


def sample_fills(
    decoder: Decoder,
    gaps: Gaps,
    noise: Noise,
    temperature: tf.Tensor | float | None = 1.0,
    top_p: tf.Tensor | None = None,
) -> tf.Tensor:
    """[B, T] as far as each window's last gap."""
    uniform = noise.uniform("fills", 2 * tf.shape(gaps.mask)[1])
    return decode(decoder, gaps.template, uniform, Choice(temperature, top_p, NEVER_FILLED))


@dataclasses.dataclass(frozen=True)
class EncodedBatch(Batch):
    """With the generator's encoding of it, so that several losses share one pass."""

    context: Context


def context_of(
    batch: Mapping[str, tf.Tensor], generator: Generator, dropout: Dropout = NO_DROPOUT
) -> Context:
    if isinstance(batch, EncodedBatch):
        return batch.context
    return generator.encode(Gaps.of(batch), dropout)


class FillPolicy(Policy):
    bars = NEVER_FILLED

    def __init__(self, generator: Generator) -> None:
        self.generator = generator

    def sample(self, batch: Batch, noise: Noise) -> Columns:
        gaps = Gaps.of(batch)
        decoder = self.generator.decoder_for(self.generator.encode(gaps), gaps)
        return {"samples": sample_fills(decoder, gaps, noise)}

    def logits(self, batch: Mapping[str, tf.Tensor]) -> Logits:
        return self.generator(batch["samples"], context_of(batch, self.generator), Gaps.of(batch))

    def real_logits(self, batch: Mapping[str, tf.Tensor]) -> Logits:
        return self.logits({**batch, "samples": batch["ids"]})

    def chosen(self, batch: Mapping[str, tf.Tensor]) -> tf.Tensor:
        return batch["mask"]


def held_out_inputs(windows: Windows, mask: np.ndarray) -> list[Inputs]:
    columns = as_batch(windows, mask)
    return [Inputs({k: v[rows] for k, v in columns.items()}) for rows in measured_rows(len(mask))]


def soft_fills(logits: Logits, discriminator: Discriminator, gaps: Gaps) -> tf.Tensor:
    """Teacher REINFORCE's input to the discriminator, [B, T, E], which is differentiable.

    Each decoder state reaches the discriminator's embedding space through the generator's own
    softmax. A free projection could fool the discriminator without changing a word.
    """
    scores = logits.dense()
    weights = tf.nn.softmax(scores + NEVER_FILLED.anywhere(scores.shape[-1]))
    soft = product(weights, discriminator.embedding(tf.range(scores.shape[-1])))
    return tf.where(gaps.mask[:, :, None], soft, discriminator.embedding(gaps.ids))


def word_rewards(logits: tf.Tensor) -> tf.Tensor:
    """r_t = log D(x_t | ...)."""
    return tf.math.log_sigmoid(logits)


def returns(rewards: tf.Tensor, mask: tf.Tensor, discount: float) -> tf.Tensor:
    """R_t = Σ_{s ≥ t} γ^(s-t) r_s over the hidden words, [B, T]."""
    return discounted_sums(tf.where(mask, rewards, 0.0), discount)


def advantages(surplus: tf.Tensor, mask: tf.Tensor, clip: float) -> tf.Tensor:
    """R_t - b_t for the whole batch, centred and clipped.

    A critic lags behind a discriminator that is learning fast. Uncentred, every advantage would
    then be clipped to the same value.
    """
    mean = tf.reduce_sum(tf.where(mask, surplus, 0.0)) / count(mask)
    return tf.where(mask, tf.clip_by_value(surplus - mean, -clip, clip), 0.0)
