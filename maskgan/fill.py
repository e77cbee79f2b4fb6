"""Fills each ___ of each text with one word, and prints one fill a line.

python -m maskgan.fill --run_dir=R --label=positive "the plot was ___ ___ ___ but i loved it"
"""

from collections.abc import Sequence

from guider import cli
from guider.errors import UserError
from guider.runs.settings import LoadingSettings
from maskgan import api
from maskgan.run import StoredMaskGanRun
from maskgan.settings import FillSettings
from maskgan.typed import GAP, parse_gaps


def _fill(values: cli.Values, *texts: str) -> None:
    options = cli.take(values, FillSettings)
    if not texts:
        raise UserError(f"Give a text in quotes, with {GAP} for each word to fill in.")
    # Mistakes are named before the wait for TensorFlow.
    stored = StoredMaskGanRun(LoadingSettings.create(values).folder())
    stored.requested_label(options.get("label"))
    for text in texts:
        parse_gaps(text, stored.tokenizer, stored.settings.length)
    print(*api.load(**values).fill(*texts, **options), sep="\n")


def main(arguments: Sequence[str] | None = None) -> None:
    cli.run(_fill, __doc__, [LoadingSettings, FillSettings], arguments, positional=True)


if __name__ == "__main__":
    main()
