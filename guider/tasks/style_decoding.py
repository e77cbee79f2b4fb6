"""Rewrites sentences in a style."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from guider.data.rewriting import Lexicon, Rewriting
from guider.data.sentences import Sentences, Words
from guider.data.vocabulary import MASK, PAD, START
from guider.engine.batching import scoring_batches
from guider.engine.cluster import IDS, LABELS
from guider.engine.decoding import Decoder, decode
from guider.engine.noise import Noise
from guider.engine.packing import pack
from guider.engine.precision import products_in
from guider.models.style_model import Rewriter

# The unknown word may be written: it marks the place of one from the source.
NEVER_TRANSFERRED = (PAD, START, MASK)
_MORE_WORDS = 6
_WORDS_IN_A_PASS = 8192


def transfer_batch(decoder: Decoder, lengths: tf.Tensor, noise: Noise | None = None) -> tf.Tensor:
    """Samples, or without `noise` decodes greedily, up to a few words past each source's length."""
    template = MASK * tf.sequence_mask(lengths + _MORE_WORDS, dtype=tf.int32)
    if noise is None:
        return decode(decoder, template, tf.zeros([0, 0]), None, barred=NEVER_TRANSFERRED)
    uniform = noise.uniform("words", 2 * tf.shape(template)[1])
    return decode(decoder, template, uniform, barred=NEVER_TRANSFERRED)


class Transferrer:
    def __init__(self, model: Rewriter, lexicon: Lexicon, precision: str) -> None:
        self.lexicon = lexicon

        @tf.function(input_signature=[IDS, LABELS], autograph=False)
        def greedy(ids: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
            with products_in(precision):
                source = pack(ids)
                return transfer_batch(model.decoder(model.content(source), labels), source.lengths)

        self._greedy = greedy

    def rewritings(self, sentences: Sequence[Words], labels: np.ndarray) -> list[Rewriting]:
        sources = list(map(self.lexicon.encode, sentences))
        text, found = Sentences.from_ids(sources), {}
        for rows in scoring_batches(text.lengths, _WORDS_IN_A_PASS) if sources else ():
            written = self._greedy(text.padded(rows), labels[rows].astype(np.int32))
            for row, ids in zip(rows.tolist(), written.numpy().tolist(), strict=True):
                found[row] = self.lexicon.rewriting(sources[row], ids)
        return [found[row] for row in range(len(sources))]

    def __call__(self, sentences: Sequence[Words], labels: np.ndarray) -> list[list[str]]:
        return [
            [word if isinstance(word, str) else source[word] for word in rewriting]
            for source, rewriting in zip(sentences, self.rewritings(sentences, labels), strict=True)
        ]
