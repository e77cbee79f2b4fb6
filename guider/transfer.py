"""Rewrites the lines of standard input in another style: one line out for each line in.

With --json, each is an object with the line, its rewriting and the probability of the new style.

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
    how, encoding = cli.take(values, TransferSettings), values.pop("encoding", None)
    as_json = values.pop("json", False)
    StoredStyleRun(LoadingSettings.create(values).folder()).style_id(how.get("to"))
    run = functools.cache(lambda: api.load(task="style", **values))
    for lines in stream_lines(sys.stdin.buffer, "standard input", encoding):
        if as_json:
            cli.print_outputs(run().transfer_scored(lines, **how))
        else:
            print(*run().stream(lines, **how), sep="\n", flush=True)


def main(arguments: Sequence[str] | None = None) -> None:
    groups: cli.Groups = [LoadingSettings, TransferSettings, InputSettings]
    cli.run(_transfer, __doc__, groups, arguments, prints_json=True)


if __name__ == "__main__":
    main()
