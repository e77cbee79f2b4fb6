"""Scores as tables, for a terminal, the manual or the report."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from tabulate import tabulate

Row = Mapping[str, Any]

_HEADINGS = {
    **{f"bleu_{n}": f"BLEU-{n}" for n in range(1, 6)},
    **{f"self_bleu_{n}": f"Self-BLEU-{n}" for n in range(2, 6)},
    "all_self_bleu_4": "Self-BLEU-4, all",
    "self_bleu_samples": "Set size",
    "num_samples": "Samples",
    "copy_rate": "Copied",
    "mean_length": "Length",
    "lm_score": "LM",
    "reverse_lm_score": "Reverse LM",
    "nll": "NLL",
    "nll_oracle": "NLL-oracle",
    "nll_test": "NLL-test",
    "pretrained_nll": "Pretrained NLL",
    "frechet_distance": "Fréchet",
    "mauve": "MAUVE",
    "two_sample_accuracy": "Two-sample accuracy",
    "kl": "KL",
    "policy_kl": "KL to start",
    "cider": "CIDEr",
    "meteor": "METEOR",
    "rouge_l": "ROUGE-L",
    "source_bleu": "BLEU to source",
    "reference_bleu": "BLEU to references",
    "lm_perplexity": "LM perplexity",
    "infill_perplexity": "Masked perplexity",
    "sample_perplexity": "Perplexity of fills",
    "unique_4grams": "Unique 4-grams",
}
BLEU_KEYS = tuple(f"bleu_{n}" for n in range(2, 6))
SELF_BLEU_KEYS = tuple(f"self_bleu_{n}" for n in range(2, 5))
ORACLE_KEYS = ("nll_oracle", "nll_test")
OUTSIDE_KEYS = ("pretrained_nll", "frechet_distance", "mauve", "two_sample_accuracy")
_SWEEP_KEYS = (
    *BLEU_KEYS, "self_bleu_4", "all_self_bleu_4", "copy_rate", "mean_length", "lm_score",
    "reverse_lm_score", *ORACLE_KEYS, *OUTSIDE_KEYS,
)  # fmt: skip


def heading(key: str) -> str:
    return _HEADINGS.get(key, key[:1].upper() + key[1:].replace("_", " "))


def cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.1f}" if abs(value) >= 10 else f"{value:.3f}"
    return "" if value is None else str(value)


@dataclasses.dataclass(frozen=True)
class Table:
    """A key that no row has gets no column."""

    keys: Sequence[str]
    rows: Sequence[Row]

    @property
    def headings(self) -> list[str]:
        return list(map(heading, self._used()))

    @property
    def cells(self) -> list[list[str]]:
        return [[cell(row.get(key)) for key in self._used()] for row in self.rows]

    def as_text(self, style: str = "plain") -> str:
        return tabulate(self.cells, self.headings, style, disable_numparse=True)

    def in_parts(self, names: int, most: int = 8) -> list["Table"]:
        """Tables of at most so many further columns, which each repeat the first `names`."""
        first, rest = self._used()[:names], self._used()[names:]
        parts = -(-len(rest) // most) or 1
        size = -(-len(rest) // parts) or 1
        return [Table([*first, *rest[i * size :][:size]], self.rows) for i in range(parts)]

    def _used(self) -> list[str]:
        return [key for key in self.keys if any(key in row for row in self.rows)]


def sweep_table(scores: Row) -> Table:
    real = {"temperature": "Real text", **scores["real_text"]}
    return Table(("temperature", *_SWEEP_KEYS), [real, *scores["sweep"]])


def summary_table(scores: Row) -> Table:
    rows = [{**scores["real_text"], "text": "Real"}, {**scores, "text": "Generated"}]
    keys = "text", "bleu_4", "self_bleu_4", "mean_length", "copy_rate", "perplexity"
    return Table((*keys, *ORACLE_KEYS, *OUTSIDE_KEYS), rows)
