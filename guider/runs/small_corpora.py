"""Defaults that follow a corpus's size. `./run_experiments.sh small_data` checks them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

# From numbers of training words, rising, to the values that suit them. The last row has none: from
# there on, the usual ones hold.
BySize = Mapping[int, Mapping[str, float]]


def fitted(
    table: BySize, usual: Mapping[str, Any], words: int, width: float = 1.0
) -> dict[str, Any]:
    """Between the table's rows, for a network of `width` times the usual one's.

    A narrower network overfits later, as if it had more text.
    """
    counted, found = words / min(width, 1) ** 1.5, {}
    if counted >= max(table):
        return {}
    for name in table[min(table)]:
        values = [row.get(name, usual[name]) for row in table.values()]
        between = np.exp(np.interp(np.log(counted), np.log(list(table)), np.log(values)))
        found[name] = type(usual[name])(float(f"{between:.2g}"))
    return found
