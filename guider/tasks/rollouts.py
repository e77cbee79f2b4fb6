"""SeqGAN's reward (Yu et al. 2017): the discriminator's verdict on completions of each prefix."""

import tensorflow as tf

from guider.data.vocabulary import MASK, PAD
from guider.engine.decoding import decode
from guider.engine.noise import Noise
from guider.engine.packing import pack
from guider.models.text_model import TextModel

_ROWS_AT_ONCE = 2048


def rollout_values(model: TextModel, ids: tf.Tensor, rollouts: int, noise: Noise) -> tf.Tensor:
    """Q_t = 1/K Σ_k D(y_1..t, then completion k), [B, T]. At the end token, that is D(y).

    All completions of several positions are written in one batch.
    """
    judge, (batch, width) = model.discriminator, tf.unstack(tf.shape(ids))
    assert judge is not None
    positions = tf.clip_by_value(_ROWS_AT_ONCE // (noise.total * rollouts), 1, width)
    copies, tables = positions * rollouts, model.word_tables()
    sentences = tf.repeat(ids, copies, 0)
    offsets = tf.tile(tf.repeat(tf.range(positions), rollouts), [batch])
    lengths = tf.reduce_sum(tf.cast(sentences != PAD, tf.int32), 1)

    def values_from(first: tf.Tensor) -> tf.Tensor:
        rows = tf.where(first + offsets < lengths)[:, 0]
        kept = tf.range(width) <= first + tf.gather(offsets, rows)[:, None]
        uniform = noise.numbered(first).repeated(copies).uniform("rollouts", 2 * width)
        completed = decode(
            model.decoder(tf.zeros([tf.size(rows), 0]), tables),
            tf.where(kept, tf.gather(sentences, rows), MASK),
            tf.gather(uniform, rows),
        )
        verdicts = tf.sigmoid(judge(pack(completed)))
        spread = tf.math.unsorted_segment_sum(verdicts, rows, batch * copies)
        return tf.transpose(tf.reduce_mean(tf.reshape(spread, [batch, positions, rollouts]), 2))

    firsts = tf.range(0, tf.reduce_max(lengths), positions)
    parts = tf.map_fn(
        tf.autograph.experimental.do_not_convert(values_from), firsts,
        fn_output_signature=tf.float32, parallel_iterations=1,
    )  # fmt: skip
    values = tf.transpose(tf.reshape(parts, [-1, batch]))
    return tf.pad(values, [[0, 0], [0, width]])[:, :width]
