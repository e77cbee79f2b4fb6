"""Fills windows and measures the fills. Likelihoods are in float32 with the full softmax."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from guider.data.labelled import Windows
from guider.data.vocabulary import PAD, UNKNOWN, Vocabulary
from guider.engine.adversarial import verdict_losses
from guider.engine.batching import chunks
from guider.engine.cluster import IDS, Batch
from guider.engine.decoding import COLDEST
from guider.engine.noise import Noise
from guider.engine.packing import pack
from guider.engine.precision import products_in
from guider.engine.softmax import BARRED, log_probabilities
from guider.runs.samples import SHOWN, Sample
from maskgan.gaps import SIGNATURE, as_batch, lay_out
from maskgan.losses import sample_fills
from maskgan.models import MaskGan
from maskgan.settings import GuidedSampling

UNGUIDED = GuidedSampling(guidance=1.0)
_CHUNK = 128


def _perplexity(log_probabilities: np.ndarray) -> float:
    return math.exp(min(-np.mean(log_probabilities, dtype=float), 700))


def unique_ngrams(ids: np.ndarray, mask: np.ndarray, n: int) -> float:
    """The share of distinct n-grams among those wholly inside gaps; 0 if there are none."""
    if ids.shape[1] < n:
        return 0.0
    grams, inside = (np.lib.stride_tricks.sliding_window_view(x, n, axis=1) for x in (ids, mask))
    grams = grams[inside.all(axis=2)]
    return len(np.unique(grams, axis=0)) / max(1, len(grams))


def shown_fills(
    vocabulary: Vocabulary, label_names: Sequence[str], fills: Windows, mask: np.ndarray
) -> list[Sample]:
    samples = []
    for row, label, gaps in zip(*fills.take(slice(SHOWN)), mask, strict=False):
        words, name = vocabulary.decode(row.tolist()), ["", *label_names][label]
        samples.append(Sample(words=words, filled=gaps[: len(words)].tolist(), label=name))
    return samples


class Scorer:
    def __init__(self, model: MaskGan, precision: str) -> None:
        self._model, self._precision = model, precision
        self._filler = functools.cache(self._compile_filler)
        traced = functools.partial(tf.function, autograph=False)
        self._lm = traced(self._lm_scores, input_signature=[{"ids": IDS}])
        self._infill = traced(self._infill_scores, input_signature=[SIGNATURE])
        self._verdicts = traced(self._verdict_logits, input_signature=[SIGNATURE])

    def fill(
        self,
        windows: Windows,
        mask: np.ndarray,
        how: GuidedSampling = UNGUIDED,
        barred: Sequence[int] = (),
    ) -> Windows:
        guided = how.guidance != 1 and self._model.generator.conditional and windows.labels.any()
        filler = self._filler(how.temperature < COLDEST, how.top_p, bool(guided))
        parts = [
            filler(
                as_batch(windows.take(rows), mask[rows]),
                how.seed,
                index,
                how.temperature,
                how.guidance,
                np.array(barred, np.int32),
            )
            for index, rows in enumerate(chunks(len(mask), _CHUNK))
        ]
        return Windows(np.where(mask, np.concatenate(parts), windows.ids), windows.labels)

    def lm_perplexity(self, ids: np.ndarray, counted: np.ndarray | None = None) -> float:
        """Of the `counted` words, each given the words to its left; by default of all."""
        return _perplexity(
            _over(self._lm, {"ids": ids})[ids != PAD if counted is None else counted]
        )

    def masked_perplexity(self, windows: Windows, mask: np.ndarray) -> float:
        return _perplexity(_over(self._infill, as_batch(windows, mask)))

    def discriminator_scores(
        self, real: Windows, fake: Windows, mask: np.ndarray
    ) -> dict[str, float]:
        """Balanced: each real hidden word of the vocabulary against the word filled in for it."""
        counted = mask & (real.ids != UNKNOWN)
        counted = counted if counted.any() else mask
        logits = (_over(self._verdicts, as_batch(side, mask))[counted] for side in (real, fake))
        loss, accuracy = (float(np.mean(values)) for values in verdict_losses(*logits))
        return {"discriminator_loss": loss, "discriminator_accuracy": accuracy}

    def fill_scores(self, fills: Windows, mask: np.ndarray) -> dict[str, float]:
        unique = {f"unique_{n}grams": unique_ngrams(fills.ids, mask, n) for n in (2, 3, 4)}
        return {"sample_perplexity": self.lm_perplexity(fills.ids, mask), **unique}

    def _lm_scores(self, batch: Batch) -> tf.Tensor:
        text = pack(batch["ids"])
        return text.unpack(
            log_probabilities(self._model.lm(text), text.words), tf.shape(batch["ids"])[1]
        )

    def _infill_scores(self, batch: Batch) -> tf.Tensor:
        gaps, generator = lay_out(batch), self._model.generator
        logits = generator(gaps.real, generator.encode(gaps), gaps)
        return log_probabilities(logits, gaps.hidden(gaps.real.words))

    def _verdict_logits(self, batch: Batch) -> tf.Tensor:
        gaps, judge = lay_out(batch), self._model.discriminator
        return gaps.spread(judge(judge.embedding(gaps.real.words), judge.encode(gaps), gaps).logits)

    def _compile_filler(self, greedy: bool, top_p: float, guided: bool) -> Any:
        generator = self._model.generator
        scalars = [*[tf.TensorSpec([], tf.int64)] * 2, *[tf.TensorSpec([], tf.float32)] * 2]

        @tf.function(
            input_signature=[SIGNATURE, *scalars, tf.TensorSpec([None], tf.int32)], autograph=False
        )
        def filler(
            batch: Batch,
            seed: tf.Tensor,
            index: tf.Tensor,
            temperature: tf.Tensor,
            guidance: tf.Tensor,
            barred: tf.Tensor,
        ) -> tf.Tensor:
            gaps = lay_out(batch)
            noise = Noise(Noise.whole(seed, index, _CHUNK).key, _CHUNK, 0, tf.size(gaps.labels))
            with products_in(self._precision):
                decoder = (
                    generator.guided_decoder(gaps, guidance)
                    if guided
                    else generator.decoder_for(generator.encode(gaps), gaps)
                )
                counts = tf.math.unsorted_segment_sum(
                    tf.ones_like(barred, tf.float32), barred, decoder.bias.shape[0]
                )
                decoder = dataclasses.replace(decoder, bias=decoder.bias + BARRED * counts)
                return sample_fills(decoder, gaps, noise, None if greedy else temperature, top_p)

        return filler


def _over(function: Callable[[Batch], tf.Tensor], batch: dict[str, np.ndarray]) -> np.ndarray:
    parts = chunks(len(batch["ids"]), _CHUNK // 2)
    return np.concatenate([function({k: v[rows] for k, v in batch.items()}) for rows in parts])
