"""The benchmark cases of MaskGAN, on IMDB at the paper's sizes with half of the words masked."""

import itertools
from typing import Any

from benchmarks.baselines import StockSeq2Seq
from benchmarks.steps import fresh_training, stepping
from benchmarks.timing import Case
from maskgan.training import MaskGanTraining

_SIZES = {"embedding_size": 300, "hidden_size": 650, "layers": 2, "varied_masks": 0}


class MaskGanCases:
    def __init__(self, data_dir: str, **options: Any) -> None:
        data = {"dataset": "imdb", "data_dir": data_dir, "stages": "generator,adversarial"}
        self.training: MaskGanTraining = fresh_training("maskgan", data | _SIZES | options)
        self._settings, self._words = self.training.settings, len(self.training.corpus.vocabulary)
        self.stock = StockSeq2Seq(self._words, self._settings.length)
        self._batches, self._counter = self.training.masked_batches("baseline"), itertools.count()

    def _stock_training(self) -> float:
        for _ in range(2):
            batch = self._batches(next(self._counter), self._settings.span)
            self.stock.train(batch["ids"], batch["mask"])
        return 2 * self._settings.batch_size

    def _operations(self, encoders: int, decoders: int, sampled: int, full: int) -> float:
        """In the products of one window. A pass that is trained counts three times."""
        s = self._settings
        word = 3 * s.hidden_size * (s.embedding_size + (2 * s.layers - 1) * s.hidden_size)
        decoder = (s.length + s.span + 1) / 2 * word + s.span * 3 * s.hidden_size**2
        outputs = sampled * (s.softmax_samples or self._words) + full * self._words
        softmax = s.span * s.embedding_size * (outputs + (sampled + full) * s.hidden_size)
        return 2 * (encoders * s.length * word + decoders * decoder + softmax)

    def maskgan_pretrain(self) -> Case:
        work = stepping(self.training.stages[0], self._settings.batch_size, 4)
        return Case(work, self._stock_training, operations=self._operations(3, 3, 3, 0))

    def maskgan_policy_step(self) -> Case:
        work = stepping(self.training.stages[1], self._settings.batch_size, 2)
        return Case(work, self._stock_training, operations=self._operations(4, 8, 3, 4))
