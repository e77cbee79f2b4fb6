"""Fetches and tokenises a corpus as training would, and prints its counts and top words.

python -m guider.prepare --dataset=emnlp
python -m guider.prepare --train_file=my.txt
"""

from collections.abc import Sequence

from guider import api, cli
from guider.runs.text_settings import TextDataSettings


def _prepare(values: cli.Values) -> None:
    as_json = values.pop("json", False)
    cli.print_scores(api.prepare(**values), as_json)


def main(arguments: Sequence[str] | None = None) -> None:
    cli.run(_prepare, __doc__, [TextDataSettings, cli.Output], arguments)


if __name__ == "__main__":
    main()
