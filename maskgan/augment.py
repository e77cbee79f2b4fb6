"""Writes new labelled examples, by refilling parts of real ones, and prints their number.

python -m maskgan.augment --run_dir=R --input=reviews.csv --output=more.csv --copies=4 --filter
"""

from collections.abc import Sequence

from guider import cli
from guider.runs.settings import LoadingSettings
from maskgan import api
from maskgan.settings import AugmentSettings


def _augment(values: cli.Values) -> None:
    print(api.augment(values.pop("run_dir", ""), **values))


def main(arguments: Sequence[str] | None = None) -> None:
    cli.run(_augment, __doc__, [LoadingSettings, AugmentSettings], arguments)


if __name__ == "__main__":
    main()
