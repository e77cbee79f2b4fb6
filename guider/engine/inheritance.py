"""Gives a fresh model its parent's weights, whatever words and labels it has gained."""

import logging
from collections.abc import Callable, Sequence

import numpy as np

from guider.data.vocabulary import FIRST_WORD, UNKNOWN
from guider.engine.checkpoints import snapshot
from guider.errors import UserError
from guider.nn.layers import Network
from guider.runs.folder import Arrays
from guider.runs.parent import Start

log = logging.getLogger(__name__)

# From the sizes of a vocabulary and of a set of labels to a job's model.
BuildModel = Callable[[int, int], Network]

_FEW_WORDS, _FEW_LABELS = FIRST_WORD + 1, 2


def _shapes(model: Network) -> dict[str, tuple[int, ...]]:
    return {name: tuple(weight.shape) for name, weight in model.named_weights().items()}


def _indexed_axes(build: BuildModel) -> dict[tuple[str, int], tuple[str, int]]:
    """For each (weight, axis) whose entries are "words" or "labels": which, and how many other
    entries come first. They are the axes that grow when the model gets one more of those."""
    base, found = _shapes(build(_FEW_WORDS, _FEW_LABELS)), {}
    for kind, count, grown in (
        ("words", _FEW_WORDS - FIRST_WORD, build(_FEW_WORDS + 1, _FEW_LABELS)),
        ("labels", _FEW_LABELS, build(_FEW_WORDS, _FEW_LABELS + 1)),
    ):
        for name, shape in _shapes(grown).items():
            for axis, size in enumerate(base[name]):
                if shape[axis] != size:
                    found[name, axis] = kind, size - count
    return found


def _rearranged(
    old: np.ndarray, fresh: np.ndarray, old_names: Sequence[str], names: Sequence[str], lead: int
) -> np.ndarray:
    """Along the first axis. A new word or label starts as the unknown one, if there is one."""
    rows = dict(zip(old_names, range(lead, len(old)), strict=False))
    sources = np.array([*range(lead), *(rows.get(name, -1) for name in names)][: len(fresh)])
    # A bias stays fresh: it holds the word's frequency, which is far below all unknown words'.
    if fresh.ndim > 1 and lead in (FIRST_WORD, 1):
        sources[sources < 0] = UNKNOWN if lead == FIRST_WORD else 0
    new = fresh.copy()
    new[sources >= 0] = old[sources[sources >= 0]]
    return new


def inherit(
    model: Network, build: BuildModel, start: Start, words: Sequence[str], labels: Sequence[str]
) -> Arrays:
    """All weights of `model`, to start from."""
    weights, parent = snapshot(model.named_weights()), dict(start.checkpoint.arrays)
    names = {"words": (start.words, words), "labels": (start.labels, labels)}
    for (name, axis), (kind, lead) in _indexed_axes(build).items():
        if name in parent:
            old, fresh = (np.moveaxis(side[name], axis, 0) for side in (parent, weights))
            if old.shape[1:] == fresh.shape[1:]:
                parent[name] = np.moveaxis(_rearranged(old, fresh, *names[kind], lead), 0, axis)
    for name in weights.keys() & parent.keys():
        if parent[name].shape != weights[name].shape:
            raise UserError(f"The run of --init_from does not fit these settings: see its {name}.")
    if lacking := {name.partition(".")[0] for name in weights.keys() - parent.keys()}:
        log.info(
            "The parent has no weights for these, which start fresh: %s.",
            ", ".join(sorted(lacking)),
        )
    return {name: parent.get(name, fresh) for name, fresh in weights.items()}
