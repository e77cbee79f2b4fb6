"""Rewrites the lines of standard input in another style: one line out for each line in.

python -m guider.transfer --run_dir=runs/yelp-guider --to=positive < sentences.txt
"""

import dataclasses
import sys
from collections.abc import Sequence

from guider import api, cli
from guider.data.files import stream_lines
from guider.runs.options import Options, option
from guider.runs.settings import LoadingSettings
from guider.runs.style_run import StoredStyleRun
from guider.runs.style_settings import TransferSettings


@dataclasses.dataclass(frozen=True, kw_only=True)
class Input(Options):
    encoding: str | None = option(None, "That of standard input; by default detected.")


def _transfer(values: cli.Values) -> None:
    style, encoding = values.pop("to", None), values.pop("encoding", None)
    StoredStyleRun(LoadingSettings.create(values).folder()).style_id(style)
    if lines := stream_lines(sys.stdin.buffer, "standard input", encoding):
        for line in api.load(**values).stream(lines, to=style):
            print(line)


def main(arguments: Sequence[str] | None = None) -> None:
    cli.run(_transfer, __doc__, [LoadingSettings, TransferSettings, Input], arguments)


if __name__ == "__main__":
    main()
