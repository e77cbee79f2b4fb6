"""Writes sentences from a trained run, one a line.

With --json, each line is an object with the prefix, the sentence and its log likelihood.

python -m guider.generate --run_dir=runs/emnlp-gmgan --num_samples=100 --temperature=0.8
"""

from collections.abc import Sequence

from guider import api, cli
from guider.jobs.text.settings import GenerationSettings
from guider.runs.settings import LoadingSettings, OwnCodeSettings


def _generate(values: cli.Values) -> None:
    as_json, options = values.pop("json", False), cli.take(values, GenerationSettings)
    run = api.load(values.pop("run_dir", ""), "text", **values)
    if as_json:
        cli.print_outputs(run.generate_scored(**options))
    else:
        for sentence in run.stream(**options):
            print(sentence)


def main(arguments: Sequence[str] | None = None) -> None:
    groups: cli.Groups = [LoadingSettings, OwnCodeSettings, GenerationSettings]
    cli.run(_generate, __doc__, groups, arguments, prints_json=True)


if __name__ == "__main__":
    main()
