"""Rewrites sentences in a style."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from guider.data.sentences import Sentences, Words
from guider.data.vocabulary import MASK, PAD, START
from guider.engine.batching import chunks, rounded_up, widened
from guider.jobs.style.facts import Facts
from guider.jobs.style.model import Rewriter
from guider.jobs.style.rewriting import Rewriting, rewritten_words
from guider.jobs.style.settings import KeepSettings
from guider.nn.decoding import Decoder, fill_template
from guider.nn.noise import Noise
from guider.nn.precision import compiled
from guider.nn.sequences import lengths_of
from guider.nn.softmax import Bars

# The unknown word may be written: it marks the place of one from the source.
NEVER_TRANSFERRED = Bars((PAD, START, MASK))
_MORE_WORDS = 6
_WORDS_IN_A_PASS, _FEWEST_ROWS, _NARROWEST = 4096, 16, 16
_AS_THE_RUN = KeepSettings()


def transfer_batch(decoder: Decoder, sources: tf.Tensor, noise: Noise | None = None) -> tf.Tensor:
    """Samples, or without `noise` decodes greedily, up to a few words past each source's length."""
    lengths, width = lengths_of(sources), tf.shape(sources)[1] + _MORE_WORDS
    room = tf.sequence_mask(tf.where(lengths > 0, lengths + _MORE_WORDS, 0), width)
    return fill_template(decoder, tf.where(room, MASK, PAD), noise, NEVER_TRANSFERRED)


class Transferrer:
    def __init__(self, model: Rewriter, facts: Facts, keep_facts: bool, precision: str) -> None:
        self.facts, self.lexicon, self._keep_facts = facts, facts.lexicon, keep_facts
        self._greedy = compiled(
            lambda ids, labels: transfer_batch(model.decoder(model.content(ids), labels), ids),
            precision,
        )

    def rewritings(
        self, sentences: Sequence[Words], labels: np.ndarray, keeping: KeepSettings = _AS_THE_RUN
    ) -> list[Rewriting]:
        keep_facts = self._keep_facts if keeping.keep_facts is None else keeping.keep_facts
        named = self.facts.forms(keeping.keep)
        return [
            self.facts.restored(words, rewriting, keep_facts, named)
            for words, rewriting in zip(sentences, self._as_written(sentences, labels), strict=True)
        ]

    def _as_written(self, sentences: Sequence[Words], labels: np.ndarray) -> list[Rewriting]:
        sources = list(map(self.lexicon.encode, sentences))
        text, found = Sentences.from_ids(sources), {}
        order = np.argsort(text.lengths, kind="stable")
        widths = np.array([rounded_up(n + 1, _NARROWEST) for n in text.lengths[order].tolist()])
        few = len(sources) <= _FEWEST_ROWS
        for width in np.unique(widths).tolist():
            alike = order[widths == width]
            size = _FEWEST_ROWS if few else max(_WORDS_IN_A_PASS // width, 1)
            for rows in (alike[chunk] for chunk in chunks(len(alike), size)):
                wanted = np.resize(labels[rows].astype(np.int32), size)
                written = self._greedy(widened(text.padded(rows), width, size), wanted)
                for row, ids in zip(rows.tolist(), written.numpy().tolist(), strict=False):
                    found[row] = self.lexicon.rewriting(sources[row], ids)
        return [found[row] for row in range(len(sources))]

    def __call__(self, sentences: Sequence[Words], labels: np.ndarray) -> list[list[str]]:
        return list(map(rewritten_words, sentences, self.rewritings(sentences, labels)))
