"""Compares scored runs: each method's mean over its seeds, and its difference from a baseline.

python -m guider.compare runs/mle_* runs/gmgan_* --baseline=mle
python -m guider.compare runs/* --scores=bleu_4,frechet_distance --format=latex
"""

from collections.abc import Sequence

from guider import api, cli
from guider.runs.report_settings import CompareSettings, TableFormat


def _compare(values: cli.Values, *paths: str) -> None:
    kind = TableFormat.create(cli.take(values, TableFormat)).format
    print(api.compare(*paths, **values).as_text(kind))


def main(arguments: Sequence[str] | None = None) -> None:
    cli.run(_compare, __doc__, [CompareSettings, TableFormat], arguments, positional=True)


if __name__ == "__main__":
    main()
