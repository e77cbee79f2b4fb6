"""Writes one HTML page for runs of any job. Also exports and averages blind rating sheets.

python -m guider.report runs/emnlp-gmgan runs/emnlp-mle --output=report.html
python -m guider.report runs/emnlp-gmgan runs/emnlp-mle --rating_sheet=sheet.csv
python -m guider.report first_rater.csv second_rater.csv --rating_key=sheet.key.json
"""

import json
from collections.abc import Sequence

from guider import api, cli
from guider.reporting.tables import Table
from guider.runs.options import Options
from guider.runs.report_settings import PageSettings, RatingSettings, SheetSettings


def _report(values: cli.Values, *paths: str) -> None:
    if "rating_key" in values:
        as_json, options = values.pop("json", False), cli.take(values, RatingSettings)
        cli.refuse(values, "--rating_key")
        means = api.average_ratings(*paths, **options)
        rows = [{"system": system, **row} for system, row in means.items()]
        print(json.dumps(means) if as_json else Table(list(rows[0]), rows).as_text())
    elif "rating_sheet" in values:
        options = cli.take(values, SheetSettings)
        cli.refuse(values, "--rating_sheet")
        print(*api.rating_sheet(*paths, **options), sep="\n")
    else:
        options = cli.take(values, PageSettings)
        cli.refuse(values, "a page")
        print(api.report(*paths, **options))


def main(arguments: Sequence[str] | None = None) -> None:
    groups: list[type[Options]] = [PageSettings, SheetSettings, RatingSettings]
    cli.run(_report, __doc__, groups, arguments, positional=True, prints_json=True)


if __name__ == "__main__":
    main()
