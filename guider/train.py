"""Trains GMGAN or a baseline through every stage, and prints the run folder.

The same command on the same --run_dir resumes.

  python -m guider.train --dataset=emnlp --max_minutes=30
  python -m guider.train --train_file=my.txt --run_dir=runs/mine
"""

from collections.abc import Sequence

from guider import api, cli
from guider.runs.text_settings import TextSettings


def main(arguments: Sequence[str] | None = None) -> None:
    cli.run(lambda values: print(api.train(**values)), __doc__, [TextSettings], arguments)


if __name__ == "__main__":
    main()
