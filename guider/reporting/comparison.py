"""Means over seeds, and how far each method is from a baseline."""

import csv
import dataclasses
import io
import statistics
from collections.abc import Mapping, Sequence

from guider.reporting.tables import Row, Table, cell
from guider.results import Estimate

FORMATS = {"text": "plain", "markdown": "github", "latex": "latex_booktabs", "csv": ""}


def difference_interval(ours: Sequence[float], theirs: Sequence[float]) -> tuple[float, float]:
    """Welch's 95% interval for the difference of two means, whose deviations may differ."""
    from scipy.stats import t  # here, since it takes a second

    shares = [(statistics.variance(x) / len(x), len(x) - 1) for x in (ours, theirs)]
    difference, variance = (
        statistics.fmean(ours) - statistics.fmean(theirs),
        sum(s for s, _ in shares),
    )
    if not variance:
        return difference, difference
    freedom = variance**2 / sum(share**2 / degrees for share, degrees in shares)
    margin = float(t.ppf(0.975, freedom)) * variance**0.5
    return difference - margin, difference + margin


def signed_difference(found: Estimate) -> str:
    interval = "" if found["low"] is None else f" ({found['low']:+.3f} to {found['high']:+.3f})"
    return f"{found['difference']:+.3f}{interval}"


@dataclasses.dataclass(frozen=True)
class Comparison:
    """`methods` has a row of scores for each seed. A score counts where all its seeds have it."""

    methods: Mapping[str, Sequence[Row]]
    keys: Sequence[str]
    baseline: str

    def _values(self, method: str, key: str) -> list[float]:
        rows = self.methods[method]
        return [row[key] for row in rows] if all(key in row for row in rows) else []

    def _estimate(self, method: str, key: str) -> Estimate:
        ours = self._values(method, key)
        theirs = self._values(self.baseline, key) if method != self.baseline else []
        spread = min(len(ours), len(theirs)) > 1
        low, high = difference_interval(ours, theirs) if spread else (None, None)
        return Estimate(
            method=method,
            score=key,
            seeds=len(ours),
            mean=statistics.fmean(ours),
            deviation=statistics.stdev(ours) if len(ours) > 1 else None,
            difference=statistics.fmean(ours) - statistics.fmean(theirs) if theirs else None,
            low=low,
            high=high,
        )

    @property
    def estimates(self) -> list[Estimate]:
        pairs = ((method, key) for method in self.methods for key in self.keys)
        return [self._estimate(*pair) for pair in pairs if self._values(*pair)]

    @property
    def means(self) -> Table:
        rows = {name: {"method": name, "seeds": len(x)} for name, x in self.methods.items()}
        for found in self.estimates:
            spread = "" if found["deviation"] is None else f" ± {cell(found['deviation'])}"
            rows[found["method"]][found["score"]] = cell(found["mean"]) + spread
        return Table(("method", "seeds", *self.keys), list(rows.values()))

    @property
    def differences(self) -> Table:
        rows = {name: {"method": name} for name in self.methods if name != self.baseline}
        for found in self.estimates:
            if found["difference"] is not None:
                rows[found["method"]][found["score"]] = signed_difference(found)
        return Table(("method", *self.keys), list(rows.values()))

    def as_text(self, kind: str = "text") -> str:
        if kind == "csv":
            return self._as_csv()
        parts = [self.means.as_text(FORMATS[kind])]
        if len(self.methods) > 1:
            title = f"Less {self.baseline}, with a 95% interval where both have several seeds:"
            parts += ["% " * (kind == "latex") + title, self.differences.as_text(FORMATS[kind])]
        return "\n\n".join(parts)

    def _as_csv(self) -> str:
        with io.StringIO() as text:
            table = csv.DictWriter(text, list(Estimate.__annotations__), lineterminator="\n")
            table.writeheader()
            for found in self.estimates:
                # A spreadsheet would run a name that starts like a formula.
                guard = "" if found["method"][0].isalnum() else "'"
                table.writerow(found | {"method": guard + found["method"]})
            return text.getvalue().rstrip("\n")
