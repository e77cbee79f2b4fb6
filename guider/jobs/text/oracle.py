"""SeqGAN's synthetic oracle (Yu et al. 2017): a fixed random LSTM that stands for real text.

Its words are the numbers from 0, and its sentences are all 20 long, with no end token.
"""

import hashlib
import pickle
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from guider.data.download import Remote, fetch
from guider.data.sentences import Words
from guider.errors import UserError

PARAMETERS = Remote(
    "https://raw.githubusercontent.com/desire2020/CoT/"
    "05f390817e11733b7e4328ed2677e63287ed1290/save/target_params_py3.pkl",
    "5ac794a695dd6e0eb2bb689f3dfda55e4e0053e8c0399e6242630a95f1e60e8a",
)
LENGTH = 20
_ROWS_AT_ONCE = 200


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(x / 2)) / 2


class Oracle:
    """In float64, so that a seed's samples are the same on every machine."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.arrays = arrays
        self.words = list(map(str, range(len(arrays["embedding"]))))

    @classmethod
    def standard(cls, folder: Path) -> "Oracle":
        data = (path := fetch(PARAMETERS, folder)).read_bytes()
        if hashlib.sha256(data).hexdigest() != PARAMETERS.sha256:  # a pickle can run code
            raise UserError(f"{path} is not the standard oracle. Delete it to download it again.")
        embedding, *gates, kernel, bias = pickle.loads(data)
        parts = {"input": gates[::3], "recurrent": gates[1::3], "gate_bias": gates[2::3]}
        joined = {name: np.concatenate(four, -1) for name, four in parts.items()}
        return cls({"embedding": embedding, "kernel": kernel, "bias": bias, **joined})

    def sample(self, count: int, seed: int) -> list[list[str]]:
        uniform = np.random.default_rng(seed).random((count, LENGTH))

        def draw(rows: slice, time: int, odds: np.ndarray) -> np.ndarray:
            sums = odds.cumsum(axis=1)
            return (sums < uniform[rows, time, None] * sums[:, -1:]).sum(axis=1)

        return [[self.words[i] for i in row] for row in self._read(count, LENGTH, draw)[0].tolist()]

    def nll(self, sentences: Sequence[Words]) -> float:
        """In nats a word."""
        ids = np.array(sentences, np.int64)
        return float(
            self._read(len(ids), ids.shape[1], lambda rows, time, _: ids[rows, time])[1].mean()
        )

    def _read(
        self, count: int, length: int, choose: Callable[[slice, int, np.ndarray], np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The words that `choose` picks from each one's odds, and the loss of each."""
        w = {name: array.astype(np.float64) for name, array in self.arrays.items()}
        ids, losses = np.zeros((count, length), np.int64), np.zeros((count, length))
        for first in range(0, count, _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            words = np.zeros_like(ids[rows, 0])
            hidden = memory = np.zeros((len(words), len(w["recurrent"])))
            for time in range(length):
                sums = w["embedding"][words] @ w["input"] + hidden @ w["recurrent"] + w["gate_bias"]
                write, forget, read, candidate = np.split(sums, 4, axis=1)
                memory = _sigmoid(forget) * memory + _sigmoid(write) * np.tanh(candidate)
                hidden = _sigmoid(read) * np.tanh(memory)
                odds = np.exp(hidden @ w["kernel"] + w["bias"])  # the logits are bounded
                ids[rows, time] = words = choose(rows, time, odds)
                losses[rows, time] = np.log(odds.sum(axis=1) / odds[np.arange(len(words)), words])
        return ids, losses
