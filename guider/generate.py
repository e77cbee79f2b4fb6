"""Writes sentences from a trained run, one a line.

python -m guider.generate --run_dir=runs/emnlp-gmgan --num_samples=100 --temperature=0.8
"""

from collections.abc import Sequence

from guider import api, cli
from guider.jobs.text.settings import GenerationSettings
from guider.runs.settings import LoadingSettings, OwnCodeSettings


def _generate(values: cli.Values) -> None:
    options = cli.take(values, GenerationSettings)
    for sentence in api.load(values.pop("run_dir", ""), "text", **values).stream(**options):
        print(sentence)


def main(arguments: Sequence[str] | None = None) -> None:
    cli.run(_generate, __doc__, [LoadingSettings, OwnCodeSettings, GenerationSettings], arguments)


if __name__ == "__main__":
    main()
