"""Beam search, over the same decoders as sampling."""

import tensorflow as tf

from guider.data.vocabulary import END, PAD, START
from guider.nn import devices
from guider.nn.decoding import AS_TRAINED, Decoder, State, next_word_logits
from guider.nn.softmax import BARRED


def _finished(words: tf.Tensor) -> tf.Tensor:
    return (words == END) | (words == PAD)


def beam_search(decoder: Decoder, longest: int, size: int) -> tf.Tensor:
    """[B, longest + 1]: the likeliest sentence that a beam of `size` finds for each row.

    A finished sentence keeps its place in the beam and its score, so a beam of 1 is greedy.
    """
    batch, logits_at = decoder.batch_size, next_word_logits(decoder, AS_TRAINED)
    vocabulary, chunk = decoder.bias.shape[0], devices.tiling().decoding_words

    def extend(
        time: tf.Tensor, words: tf.Tensor, text: tf.Tensor, scores: tf.Tensor, state: State
    ) -> tuple:
        vectors, gate, state = decoder.step(words, state)
        gains = tf.nn.log_softmax(logits_at(vectors, gate, time == 0)[:, :vocabulary])
        over = (_finished(words) | (time > longest))[:, None]
        gains = tf.where(over, tf.one_hot(PAD, vocabulary, 0.0, BARRED), gains)
        totals = tf.reshape(scores[:, None] + gains, [batch, size * vocabulary])
        scores, best = tf.math.top_k(totals, size)
        parents = tf.reshape(size * tf.range(batch)[:, None] + best // vocabulary, [-1])
        text, state = tf.nest.map_structure(lambda part: tf.gather(part, parents), (text, state))
        words = tf.reshape(best % vocabulary, [-1])
        text = tf.where(tf.range(longest + 1) == time, words[:, None], text)
        return time + 1, words, text, tf.reshape(scores, [-1]), state

    def extend_by_a_chunk(*beams: State) -> tuple:
        return tf.while_loop(lambda i, _: i < chunk, lambda i, b: (i + 1, extend(*b)), (0, beams))[
            1
        ]

    # The beam starts as one sentence, not as `size` equal ones.
    scores = tf.tile(tf.one_hot(0, size, 0.0, BARRED), [batch])
    words, text = tf.fill([batch * size], START), tf.fill([batch * size, longest + 1], PAD)
    _, _, text, *_ = tf.while_loop(
        # Scores only fall, so a row is settled once its best sentence has finished.
        lambda time, words, *_: (time <= longest) & ~tf.reduce_all(_finished(words[::size])),
        extend_by_a_chunk,
        (tf.constant(0), words, text, scores, decoder.repeated(size).state),
    )
    return text[::size]
