"""The rewriter as a policy, and the held-out sentences that it is measured on."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from guider.data.sentences import Sentences
from guider.engine.policy import Inputs, Policy, measured_rows
from guider.engine.step import Batch, Columns
from guider.jobs.style.decoding import NEVER_TRANSFERRED, transfer_batch
from guider.jobs.style.model import Content, Rewriter
from guider.jobs.style.rewriting import Lexicon
from guider.jobs.style.run import Sources
from guider.nn.noise import Noise
from guider.nn.softmax import Logits


class TransferPolicy(Policy):
    """Transfers each sentence to another style, drawn at random."""

    bars = NEVER_TRANSFERRED

    def __init__(self, model: Rewriter, siblings: int = 1) -> None:
        self.model, self.siblings = model, siblings

    def _content(self, batch: Mapping[str, tf.Tensor]) -> Content:
        return self.model.content(batch["ids"]).repeated(self.siblings)

    def sample(self, batch: Batch, noise: Noise) -> Columns:
        styles, times = self.model.styles, self.siblings
        steps = tf.cast(noise.uniform("style", 1)[:, 0] * (styles - 1), tf.int32)
        targets = tf.repeat((batch["labels"] + steps) % styles + 1, times)
        decoder = self.model.decoder(self._content(batch), targets)
        ids = transfer_batch(decoder, tf.repeat(batch["ids"], times, 0), noise.repeated(times))
        return {"samples": ids, "targets": targets}

    def logits(self, batch: Mapping[str, tf.Tensor]) -> Logits:
        return self.model.read(batch["samples"], self._content(batch), batch["targets"]).logits

    def real_logits(self, batch: Mapping[str, tf.Tensor]) -> Logits:
        """Of restoring each sentence under its own label."""
        ids = batch["ids"]
        return self.model.read(ids, self.model.content(ids), batch["labels"]).logits


def held_out_inputs(sources: Sources, lexicon: Lexicon, longest: int) -> list[Inputs]:
    """A sentence longer than any in training is cut short, as `transfer` would cut it."""
    sentences = [words[:longest] for words in sources.sentences]
    ids = Sentences.from_ids(map(lexicon.encode, sentences)).padded(np.arange(len(sentences)))
    return [
        Inputs(
            {"ids": ids[rows], "labels": sources.labels[rows].astype(np.int32)},
            [lexicon.tokenizer.join(sentences[row]) for row in rows],
        )
        for rows in measured_rows(len(sentences))
    ]
