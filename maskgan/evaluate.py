"""Scores a run's fills of held-out text, and runs the paper's two classifier tests.

python -m maskgan.evaluate --run_dir=R --json
python -m maskgan.evaluate --run_dir=R --classifier_steps=0    # without the classifiers
"""

from collections.abc import Sequence

from guider import cli
from guider.runs.settings import LoadingSettings
from maskgan import api
from maskgan.settings import ScoringSettings


def _evaluate(values: cli.Values) -> None:
    as_json, options = values.pop("json", False), cli.take(values, ScoringSettings)
    cli.print_scores(api.load(values.pop("run_dir", ""), **values).evaluate(**options), as_json)


def main(arguments: Sequence[str] | None = None) -> None:
    cli.run(_evaluate, __doc__, [LoadingSettings, ScoringSettings], arguments, prints_json=True)


if __name__ == "__main__":
    main()
