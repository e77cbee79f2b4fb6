"""Writes the ResNet features of a folder of pictures, and prints their number.

The same command resumes. An unreadable picture is named and skipped.

  python -m guider.features --images=photos --output=photos.npz
"""

from collections.abc import Sequence

from guider import api, cli
from guider.jobs.caption.settings import ExtractionSettings


def main(arguments: Sequence[str] | None = None) -> None:
    cli.run(
        lambda values: print(api.extract_features(**values)),
        __doc__,
        [ExtractionSettings],
        arguments,
    )


if __name__ == "__main__":
    main()
