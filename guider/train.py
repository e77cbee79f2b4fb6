"""Trains a model through every stage, and prints the run folder.

The same command on the same --run_dir resumes, and with a larger limit it trains further. These
flags are those of one job: for the others', add --task=text, caption or style to --help.

  python -m guider.train --dataset=emnlp --max_minutes=30
  python -m guider.train --train_file=my.txt --run_dir=runs/mine
  python -m guider.train --dataset=flickr8k --model=gmst
  python -m guider.train --style_files=formal=a.txt,casual=b.txt
"""

from collections.abc import Sequence

from guider import api, cli
from guider.runs.tasks import TASKS, task_of


def main(arguments: Sequence[str] | None = None) -> None:
    groups = {name: task.stored.settings_type for name, task in TASKS.items()}
    cli.run(
        lambda values: print(api.train(**values)),
        __doc__,
        list(groups.values()),
        arguments,
        shown=lambda values: [groups[task_of(values)]],
        trained=lambda values: groups[task_of(values)],
    )


if __name__ == "__main__":
    main()
