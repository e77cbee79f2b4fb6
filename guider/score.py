"""Scores the sentences of standard input under a text run: one line out for each line in.

It prints the log likelihood, the discriminator's verdict and the sentence, with tabs between them.
With --json, each line is an object that also has each token's log likelihood and rewards.

  python -m guider.score --run_dir=runs/mine < sentences.txt
"""

import itertools
import json
import sys
from collections.abc import Sequence

from guider import api, cli
from guider.data.files import stream_lines
from guider.errors import UserError
from guider.jobs.text.settings import SentenceScoringSettings
from guider.results import SentenceScore
from guider.runs.options import Options
from guider.runs.settings import InputSettings, LoadingSettings, OwnCodeSettings


def _as_line(found: SentenceScore, as_json: bool) -> str:
    if as_json:
        return json.dumps(found._asdict(), ensure_ascii=False)
    verdict = "" if found.discriminator is None else f"{found.discriminator:.4f}"
    return f"{found.log_likelihood:.4f}\t{verdict}\t{found.text}"


def _score(values: cli.Values) -> None:
    as_json, encoding = values.pop("json", False), values.pop("encoding", None)
    options = cli.take(values, SentenceScoringSettings)
    run = api.load(values.pop("run_dir", ""), "text", **values)
    numbers, most = itertools.count(1), run.settings.max_length
    for lines in stream_lines(sys.stdin.buffer, "standard input", encoding):
        for line, number in zip(lines, numbers, strict=False):
            if len(run.stored.tokenizer.split(line)) > most:
                raise UserError(f"Line {number} is longer than this run's {most} words.")
        scores = run.score([" ".join(line.split()) for line in lines], **options)
        print(*(_as_line(found, as_json) for found in scores), sep="\n", flush=True)


def main(arguments: Sequence[str] | None = None) -> None:
    groups: list[type[Options]] = [
        LoadingSettings,
        OwnCodeSettings,
        SentenceScoringSettings,
        InputSettings,
    ]
    cli.run(_score, __doc__, groups, arguments, prints_json=True)


if __name__ == "__main__":
    main()
