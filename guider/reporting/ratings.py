"""The paper's human evaluation: a blind sheet of sentences to rate from 0 to 5, and its means."""

import csv
import io
import json
import logging
import math
import random
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from guider.data.files import DataFile, read_json
from guider.data.saving import new_file, write_new_files
from guider.data.tables import as_text, folded, read_table
from guider.errors import UserError
from guider.results import Rating

log = logging.getLogger(__name__)

LOWEST, HIGHEST = 0, 5
_RATING = f"readability ({LOWEST} to {HIGHEST})"
# Drawn from so many that the sheet of another key is noticed.
_IDS = range(10**8, 10**9)


def new_sheet(name: str) -> tuple[Path, Path]:
    """Where a sheet and its key go."""
    if (sheet := new_file(name, "--rating_sheet")).suffix.lower() != ".csv":
        raise UserError("--rating_sheet must end in .csv.")
    return sheet, new_file(str(sheet.with_suffix(".key.json")), "--rating_sheet")


def write_sheet(systems: Mapping[str, Sequence[str]], sheet: Path, key: Path) -> None:
    """Only the key says which system wrote each sentence."""
    items = [(system, sentence) for system, lines in systems.items() for sentence in lines]
    chance = random.Random(json.dumps(items))
    chance.shuffle(items)
    numbered = dict(zip(chance.sample(_IDS, len(items)), items, strict=True))
    with io.StringIO() as text:
        table = csv.writer(text)
        table.writerow(["id", "sentence", _RATING])
        # In quotation marks, so that a spreadsheet takes no sentence for a formula or a date.
        table.writerows([id_, f"“{sentence}”", ""] for id_, (_, sentence) in numbered.items())
        marked = "\ufeff" + text.getvalue()  # without the mark, Excel misreads UTF-8
    writers = {id_: system for id_, (system, _) in numbered.items()}
    write_new_files({key: json.dumps(writers, indent=0), sheet: marked})


def _read_key(path: Path) -> dict[int, str]:
    key = read_json(path)
    try:
        return {int(id_): str(system) for id_, system in key.items()}
    except (ValueError, AttributeError) as error:
        raise UserError(f"{path} is not the key of a rating sheet.") from error


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _read_sheet(path: Path, key: Mapping[int, str], encoding: str | None) -> dict[int, float]:
    ratings: dict[int, float] = {}
    table = read_table(DataFile(path, encoding), {"id"})
    columns = [name for name in table.columns if name.startswith("readability")] if table else []
    if not table or "id" not in table.columns or len(columns) != 1:
        raise UserError(
            f"{path} lacks the sheet's header (id, sentence, {_RATING}). Give each rater a copy of "
            "their own."
        )
    for number, cells in table.records:
        row = {name: str(as_text(cells.get(name))) for name in ("id", *columns)}
        place, given = table.place(number), folded(row[columns[0]])
        if not given:
            continue
        id_ = _number("".join(row["id"].replace(",", "").split()))
        rating = _number(given.replace(",", "."))
        if id_ not in key:
            raise UserError(f"{place} has the id {row['id']!r}, which is not in the --rating_key.")
        if not LOWEST <= rating <= HIGHEST:
            raise UserError(f"{place} has {given!r}, not a rating from {LOWEST} to {HIGHEST}.")
        if ratings.setdefault(int(id_), rating) != rating:
            raise UserError(f"{place} rates the id {row['id']} again, differently.")
    if not ratings:
        raise UserError(f"{path} holds no ratings.")
    if unrated := len(key) - len(ratings):
        log.info("%s leaves %d of %d sentences unrated.", path, unrated, len(key))
    return ratings


def average_sheets(
    sheets: Sequence[Path], key_file: Path, encoding: str | None
) -> dict[str, Rating]:
    """Each system's mean over its sentences' mean ratings, with the standard error of that."""
    key = _read_key(key_file)
    given: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for sheet in dict.fromkeys(sheets):
        for id_, rating in _read_sheet(sheet, key, encoding).items():
            given[key[id_]][id_].append(rating)
    scores: dict[str, Rating] = {}
    for system, sentences in sorted(given.items()):
        means = list(map(statistics.fmean, sentences.values()))
        scores[system] = {
            "mean": statistics.fmean(means),
            "standard_error": statistics.stdev(means) / len(means) ** 0.5 if means[1:] else None,
            "sentences": len(means),
            "ratings": sum(map(len, sentences.values())),
        }
    return scores
