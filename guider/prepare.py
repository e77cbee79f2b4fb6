"""Fetches and tokenises a corpus as training would, and prints its counts and top words.

For the other jobs' flags, add --task=caption or style to --help.

python -m guider.prepare --dataset=emnlp
python -m guider.prepare --train_file=my.txt
"""

from collections.abc import Sequence

from guider import api, cli
from guider.jobs.table import job_of


def _prepare(values: cli.Values) -> None:
    as_json = values.pop("json", False)
    cli.print_scores(api.prepare(**values), as_json)


def main(arguments: Sequence[str] | None = None) -> None:
    cli.run(
        _prepare,
        __doc__,
        api.DATA_SETTINGS,
        arguments,
        shown=lambda values: [job_of(values).data_settings],
        prints_json=True,
    )


if __name__ == "__main__":
    main()
