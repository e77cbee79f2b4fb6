"""A corpus's size, which some defaults follow. `./run_experiments.sh small_data` checks them."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

FEWEST_STEPS = 50  # of a stage that is shortened for a small corpus


class CorpusSize(NamedTuple):
    words: int  # of the training text
    examples: int  # sentences or windows, which batches are made of

    def between(self, values: Mapping[int, float]) -> float:
        """From the values for some numbers of words, in rising order. It is flat beyond them."""
        found = np.interp(math.log(self.words), np.log(list(values)), list(values.values()))
        return float(f"{found:.2g}")

    def steps(self, epochs: float, batch_size: int, most: int) -> int:
        return min(most, max(math.ceil(epochs * self.examples / batch_size), FEWEST_STEPS))
