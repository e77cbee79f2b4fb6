"""Writes a text or caption run as a SavedModel, which needs only TensorFlow, and prints its path.

It holds the generator's weights and the vocabulary, and no training text.

  python -m guider.export --run_dir=runs/mine --output=exported
"""

from collections.abc import Sequence

from guider import cli
from guider.data.saving import new_file
from guider.errors import UserError
from guider.jobs.table import JOBS
from guider.runs.options import Options, path_option
from guider.runs.settings import LoadingSettings, OwnCodeSettings


class Destination(Options):
    output: str | None = path_option(None, "A new folder.")


def _export(values: cli.Values) -> None:
    if not (output := Destination(**cli.take(values, Destination)).output):
        raise UserError("Give the --output folder.")
    folder = LoadingSettings(run_dir=values.get("run_dir")).folder()
    job = JOBS[folder.describe("text", "caption")["job"]]
    new_file(output, "--output")
    print(job.load(values).export(output))


def main(arguments: Sequence[str] | None = None) -> None:
    cli.run(_export, __doc__, [LoadingSettings, OwnCodeSettings, Destination], arguments)


if __name__ == "__main__":
    main()
