"""Fills each ___ of each text with one word, and prints one fill a line.

With no text, it reads those of standard input, one a line. With --json, each line out is an object
with the text, its fill and the log likelihood of the new words.

python -m maskgan.fill --run_dir=R --label=positive "the plot was ___ ___ ___ but i loved it"
"""

import itertools
import sys
from collections.abc import Iterator, Sequence

from guider import cli
from guider.data.files import stream_lines
from guider.errors import UserError
from guider.runs.settings import InputSettings, LoadingSettings
from maskgan import api
from maskgan.run import StoredMaskGanRun
from maskgan.settings import FillSettings
from maskgan.typed import GAP, need_gaps


def _piped(encoding: str | None) -> Iterator[list[str]]:
    batches = stream_lines(sys.stdin.buffer, "standard input", encoding)
    if sys.stdin.isatty() or not (first := next(batches, None)):
        raise UserError(
            f"Give a text in quotes or on standard input, with {GAP} for each word to fill in."
        )
    return itertools.chain([first], batches)


def _fill(values: cli.Values, *texts: str) -> None:
    options, as_json = cli.take(values, FillSettings), values.pop("json", False)
    encoding = values.pop("encoding", None)
    # Mistakes are named before the wait for TensorFlow.
    stored = StoredMaskGanRun(LoadingSettings.create(values).folder())
    stored.requested_label(options.get("label"))
    need_gaps(texts)
    batches = [texts] if texts else _piped(encoding)
    for fills in api.load(**values).fill_batches(batches, options, scored=as_json):
        if as_json:
            cli.print_outputs(fills)
        else:
            print(*(fill.output for fill in fills), sep="\n", flush=True)


def main(arguments: Sequence[str] | None = None) -> None:
    groups: cli.Groups = [LoadingSettings, FillSettings, InputSettings]
    cli.run(_fill, __doc__, groups, arguments, positional=True, prints_json=True)


if __name__ == "__main__":
    main()
