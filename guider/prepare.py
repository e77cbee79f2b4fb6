"""Fetches and tokenises a corpus as training would, and prints its counts and top words.

For the other jobs' flags, add --task=caption or style to --help.

python -m guider.prepare --dataset=emnlp
python -m guider.prepare --train_file=my.txt
"""

from collections.abc import Sequence

from guider import api, cli
from guider.runs.tasks import TASKS, task_of


def _prepare(values: cli.Values) -> None:
    as_json = values.pop("json", False)
    cli.print_scores(api.prepare(**values), as_json)


def main(arguments: Sequence[str] | None = None) -> None:
    cli.run(
        _prepare,
        __doc__,
        [*(task.data for task in TASKS.values()), cli.Output],
        arguments,
        shown=lambda values: [TASKS[task_of(values)].data, cli.Output],
    )


if __name__ == "__main__":
    main()
