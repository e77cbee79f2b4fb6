"""Beam search, over the same decoders as sampling."""

from typing import Any

import tensorflow as tf

from guider.data.vocabulary import END, PAD, START
from guider.engine.decoding import NEVER_WRITTEN, Decoder, next_word_logits
from guider.engine.softmax import BARRED


def beam_search(decoder: Decoder, longest: int, size: int) -> tf.Tensor:
    """[B, longest + 1]: the likeliest sentence that a beam of `size` finds for each row.

    A finished sentence keeps its place in the beam and its score, so a beam of 1 is greedy.
    """
    batch, logits_at = decoder.batch_size, next_word_logits(decoder, 1.0, NEVER_WRITTEN)
    words = decoder.kernel.shape[0]

    def finished(text: tf.Tensor) -> tf.Tensor:
        return (text[:, -1] == END) | (text[:, -1] == PAD)

    def body(time: tf.Tensor, text: tf.Tensor, scores: tf.Tensor, state: Any) -> tuple:
        vectors, gate, state = decoder.step(text[:, -1], state)
        gains = tf.nn.log_softmax(logits_at(vectors, gate, time)[:, :words])
        gains = tf.where(finished(text)[:, None], tf.one_hot(PAD, words, 0.0, BARRED), gains)
        scores, best = tf.math.top_k(tf.reshape(scores[:, None] + gains, [batch, -1]), size)
        parents = tf.reshape(size * tf.range(batch)[:, None] + best // words, [-1])
        text, state = tf.nest.map_structure(lambda part: tf.gather(part, parents), (text, state))
        text = tf.concat([text, tf.reshape(best % words, [-1, 1])], 1)
        return time + 1, text, tf.reshape(scores, [-1]), state

    state = decoder.repeated(size).state
    # The beam starts as one sentence, not as `size` equal ones.
    scores = tf.tile(tf.one_hot(0, size, 0.0, BARRED), [batch])
    _, text, *_ = tf.while_loop(
        # Scores only fall, so a row is settled once its best sentence has finished.
        lambda time, text, *_: (time <= longest) & ~tf.reduce_all(finished(text[::size])),
        body,
        (0, tf.fill([batch * size, 1], START), scores, state),
        shape_invariants=(
            *map(tf.TensorShape, ([], [None, None], [None])),
            tf.nest.map_structure(lambda x: tf.TensorShape([None, *x.shape[1:]]), state),
        ),
    )
    best = text[::size, 1:]
    return tf.pad(best, [[0, 0], [0, longest + 1 - tf.shape(best)[1]]])
