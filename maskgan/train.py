"""Trains Conditional MaskGAN through every stage, and prints the run folder.

The same command on the same --run_dir resumes, and with a larger limit it trains further.

  python -m maskgan.train --dataset=imdb
  python -m maskgan.train --train_file=reviews.csv --label_column=sentiment --max_minutes=20
"""

from collections.abc import Sequence

from guider import cli
from maskgan import api
from maskgan.run import StoredMaskGanRun
from maskgan.settings import MaskGanSettings


def main(arguments: Sequence[str] | None = None) -> None:
    cli.run(
        lambda values: print(api.train(**values)),
        __doc__,
        [MaskGanSettings],
        arguments,
        unused=StoredMaskGanRun.unused_among,
    )


if __name__ == "__main__":
    main()
