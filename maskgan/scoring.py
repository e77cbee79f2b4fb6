"""Fills windows and measures the fills. Likelihoods are in float32 with the full softmax."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from guider.data.labelled import Windows
from guider.data.vocabulary import MASK, PAD, UNKNOWN, Vocabulary
from guider.engine.adversarial import verdict_losses
from guider.engine.batching import chunks, widened
from guider.engine.step import IDS, Columns
from guider.nn.decoding import COLDEST
from guider.nn.noise import Noise
from guider.nn.precision import compiled
from guider.nn.sequences import previous_words
from guider.nn.softmax import BARRED, log_probabilities
from guider.runs.samples import SHOWN, Sample
from maskgan.gaps import SIGNATURE, Gaps, as_batch
from maskgan.losses import sample_fills
from maskgan.models import MaskGan
from maskgan.settings import GuidedSampling, WeighedSampling

UNGUIDED = GuidedSampling(guidance=1.0)
_CHUNK, _FEWEST_ROWS, _WIDTH_STEP = 128, 16, 8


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
    vocabulary: Vocabulary,
    label_names: Sequence[str],
    fills: Windows,
    mask: np.ndarray,
    real: Sequence[Sequence[str]],
) -> list[Sample]:
    """Around the gaps stand the `real` words of the windows, which the vocabulary may lack."""
    samples = []
    for index, (ids, label) in enumerate(zip(*fills.take(slice(SHOWN)), strict=True)):
        words = vocabulary.decode(ids.tolist())
        filled = mask[index, : len(words)].tolist()
        if real:
            sides = zip(words, real[index], filled, strict=True)
            words = [fill if in_gap else word for fill, word, in_gap in sides]
        samples.append(Sample(words=words, filled=filled, label=["", *label_names][label]))
    return samples


class Scorer:
    def __init__(self, model: MaskGan, precision: str) -> None:
        self._model, self._precision = model, precision
        self._filler = functools.cache(self._compile_filler)
        traced = functools.partial(tf.function, autograph=False)
        self._lm = traced(
            self._lm_scores, input_signature=[{"ids": IDS, "mask": SIGNATURE["mask"]}]
        )
        self._infill = traced(self._infill_scores, input_signature=[SIGNATURE])
        self._verdicts = traced(self._verdict_logits, input_signature=[SIGNATURE])

    def fill(
        self,
        windows: Windows,
        mask: np.ndarray,
        how: GuidedSampling = UNGUIDED,
        barred: Sequence[int] = (UNKNOWN,),
    ) -> Windows:
        guided = how.guidance != 1 and self._model.generator.conditional and windows.labels.any()
        filler = self._filler(how.temperature < COLDEST, how.top_p < 1, bool(guided))
        bars = np.zeros(self._model.lm.words_out.bias.shape, np.float32)
        bars[list(barred)] = BARRED
        scalars, parts = np.array([how.temperature, how.top_p, how.guidance], np.float32), []
        size = _CHUNK if len(mask) > _FEWEST_ROWS else _FEWEST_ROWS
        width = mask.shape[1] + -mask.shape[1] % _WIDTH_STEP
        for index, rows in enumerate(chunks(len(mask), _CHUNK)):
            ids, labels = windows.take(rows)
            padded = Windows(widened(ids, width, size), np.resize(labels, size))
            batch = as_batch(padded, widened(mask[rows], width, size))
            fills = filler(batch, np.array([how.seed, index]), scalars, bars)
            parts.append(fills.numpy()[: len(ids), : ids.shape[1]])
        return Windows(np.where(mask, np.concatenate(parts), windows.ids), windows.labels)

    def weighed_fill(
        self, windows: Windows, after: np.ndarray, how: WeighedSampling, barred: Sequence[int]
    ) -> Windows:
        """Draws one of several fills of each window's MASKs, by the language model's likelihood of
        the words that are marked as `after`. The generator alone pays those little heed."""
        counts = np.where(after.any(axis=1), how.candidates, 1)
        rows = np.repeat(np.arange(len(counts)), counts)
        fills = self.fill(windows.take(rows), windows.ids[rows] == MASK, how, barred)
        if len(rows) == len(counts):
            return fills
        fit = _over(self._lm, {"ids": fills.ids, "mask": after[rows]}).sum(axis=1)
        keys = fit / how.temperature + np.random.default_rng(how.seed).gumbel(size=len(rows))
        return fills.take(np.lexsort((keys, rows))[counts.cumsum() - 1])

    def lm_perplexity(self, ids: np.ndarray, counted: np.ndarray | None = None) -> float:
        """Of the `counted` words, each given the words to its left; by default of all."""
        counted = ids != PAD if counted is None else counted
        return _perplexity(_over(self._lm, {"ids": ids, "mask": counted})[counted])

    def fill_likelihoods(self, windows: Windows, mask: np.ndarray) -> np.ndarray:
        """[B, T]: the generator's log probability of each hidden word, and 0 elsewhere."""
        return _over(self._infill, as_batch(windows, mask))

    def masked_perplexity(self, windows: Windows, mask: np.ndarray) -> float:
        return _perplexity(self.fill_likelihoods(windows, mask)[mask])

    def discriminator_scores(
        self, real: Windows, mask: np.ndarray, seed: int = 0
    ) -> dict[str, float]:
        """Balanced: each hidden word against a fill, which may be unknown as the real one may."""
        fake = self.fill(real, mask, UNGUIDED.replace(seed=seed), barred=())
        logits = (_over(self._verdicts, as_batch(side, mask))[mask] for side in (real, fake))
        losses, right = map(np.asarray, verdict_losses(*logits))
        scores = {"discriminator_loss": losses.mean(), "discriminator_accuracy": right.mean()}
        # These two are far apart if unknown words give real text away.
        after = np.tile((np.asarray(previous_words(real.ids)) == UNKNOWN)[mask], 2)
        if 0 < after.sum() < after.size:
            scores["discriminator_accuracy_after_unknown"] = right[after].mean()
            scores["discriminator_accuracy_elsewhere"] = right[~after].mean()
        return {name: float(value) for name, value in scores.items()}

    def fill_scores(self, fills: Windows, mask: np.ndarray) -> dict[str, float]:
        unique = {f"unique_{n}grams": unique_ngrams(fills.ids, mask, n) for n in (2, 3, 4)}
        return {"sample_perplexity": self.lm_perplexity(fills.ids, mask), **unique}

    def _lm_scores(self, batch: Columns) -> tf.Tensor:
        return log_probabilities(self._model.lm(batch["ids"]), batch["ids"], batch["mask"])

    def _infill_scores(self, batch: Columns) -> tf.Tensor:
        gaps, generator = Gaps.of(batch), self._model.generator
        return log_probabilities(
            generator(gaps.ids, generator.encode(gaps), gaps), gaps.ids, gaps.mask
        )

    def _verdict_logits(self, batch: Columns) -> tf.Tensor:
        gaps, discriminator = Gaps.of(batch), self._model.discriminator
        return discriminator(
            discriminator.embedding(gaps.ids), discriminator.encode(gaps), gaps
        ).logits

    def _compile_filler(self, greedy: bool, has_top_p: bool, guided: bool) -> Callable:
        generator = self._model.generator

        def filler(batch: Columns, place: tf.Tensor, how: tf.Tensor, bars: tf.Tensor) -> tf.Tensor:
            gaps, (temperature, top_p, guidance) = Gaps.of(batch), tf.unstack(how)
            key = Noise.whole(place[0], place[1], _CHUNK).key
            decoder = (
                generator.guided_decoder(gaps, guidance)
                if guided
                else generator.decoder_for(generator.encode(gaps), gaps)
            )
            return sample_fills(
                dataclasses.replace(decoder, bias=decoder.bias + bars),
                gaps,
                Noise(key, _CHUNK, 0, gaps.labels.shape[0]),
                None if greedy else temperature,
                top_p if has_top_p else None,
            )

        return compiled(filler, self._precision)


def _over(function: Callable[[Columns], tf.Tensor], batch: dict[str, np.ndarray]) -> np.ndarray:
    parts = chunks(len(batch["ids"]), _CHUNK // 2)
    return np.concatenate([function({k: v[rows] for k, v in batch.items()}) for rows in parts])
