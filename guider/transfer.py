"""Rewrites the lines of standard input in another style: one line out for each line in.

python -m guider.transfer --run_dir=runs/yelp-guider --to=positive < sentences.txt
"""

import functools
import sys
from collections.abc import Sequence

from guider import api, cli
from guider.data.files import stream_lines
from guider.jobs.style.run import StoredStyleRun
from guider.jobs.style.settings import TransferSettings
from guider.runs.settings import InputSettings, LoadingSettings


def _transfer(values: cli.Values) -> None:
    style, encoding = values.pop("to", None), values.pop("encoding", None)
    StoredStyleRun(LoadingSettings.create(values).folder()).style_id(style)
    run = functools.cache(lambda: api.load(task="style", **values))
    for lines in stream_lines(sys.stdin.buffer, "standard input", encoding):
        print(*run().stream(lines, to=style), sep="\n", flush=True)


def main(arguments: Sequence[str] | None = None) -> None:
    cli.run(_transfer, __doc__, [LoadingSettings, TransferSettings, InputSettings], arguments)


if __name__ == "__main__":
    main()
