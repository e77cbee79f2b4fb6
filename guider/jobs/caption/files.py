"""Caption files: COCO's and Karpathy's JSON, tables, and Flickr's name and caption a line."""

import ast
import contextlib
import dataclasses
import json
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from guider.data.delimited import count_columns, unquoted
from guider.data.files import DataFile, suffix_of
from guider.data.pictures import SUFFIXES
from guider.data.saving import write_new_files
from guider.data.tables import (
    Table,
    as_text,
    folded,
    from_json,
    parsed_json,
    plain_number,
    read_table,
)
from guider.errors import UserError

ImageId = int | str

_LINE = re.compile(
    rf"""\s*"?(?P<name>[^\t]+?(?:{"|".join(map(re.escape, SUFFIXES))})(?:\.\d+)?)
    (?:\#\d+)?"?          # Flickr8k numbers the captions here,
    (?:\|\s*\d+\s*\|)?    # and Flickr30k here
    (?:[\s,;|]+(?P<caption>.*))?""",
    re.IGNORECASE | re.VERBOSE,
)
_NAME_COLUMNS = ("file_name", "filename", "image_name", "image", "file", "name", "image_id")
_CAPTION_COLUMNS = ("caption", "comment", "text", "sentence")
_NUMBERED = r"s?_?\d*"  # captions or caption_0
_HEADER_NAMES = (*_NAME_COLUMNS, *_CAPTION_COLUMNS)
_SPLITS = {
    "train": "train", "training": "train", "restval": "train", "test": "test", "testing": "test",
    "val": "valid", "valid": "valid", "validation": "valid", "dev": "valid",
}  # fmt: skip
_FLICKR30K_HEADER = "image_name|"


@dataclasses.dataclass
class Captioned:
    id: ImageId  # in COCO's results format
    captions: list[str]
    split: str = ""  # as its file names it, if that does


Captions = dict[str, Captioned]  # by the picture's name


def _image_id(value: ImageId | float) -> ImageId:
    """Other programs write 7 as 7.0 or "7"."""
    text = plain_number(str(value).strip())
    return int(text) if re.fullmatch("0|[1-9][0-9]{0,17}", text) else text


def _nfc(name: object) -> str:
    return unicodedata.normalize("NFC", str(name).strip())


def _from_coco(path: Path, data: dict[str, Any]) -> Captions:
    found: Captions = {}
    try:
        if "annotations" not in data:  # Karpathy's
            for image in data["images"]:
                texts = [s.get("raw") or " ".join(s["tokens"]) for s in image["sentences"]]
                id_ = _image_id(image.get("cocoid", image.get("imgid", image["filename"])))
                texts = [as_text(text.strip()) for text in texts]
                found[_nfc(image["filename"])] = Captioned(id_, texts, str(image.get("split", "")))
            return found
        # COCO's own scorer needs no file names, so reference files may lack them.
        names = {_image_id(i["id"]): _nfc(i.get("file_name", i["id"])) for i in data["images"]}
        for note in data["annotations"]:
            id_ = _image_id(note["image_id"])
            image = found.setdefault(names[id_], Captioned(id_, []))
            image.captions.append(as_text(note["caption"].strip()))
    except (KeyError, TypeError, AttributeError) as error:
        raise UserError(
            f"{path} is not in COCO's format: `images` with id and file_name, and `annotations` "
            f"with one of those ids as image_id and a caption ({error!r})."
        ) from error
    return found


def _listed(cell: Any) -> list[str]:
    """A cell's captions. A list that was saved in a CSV file is there as Python prints it."""
    if isinstance(cell := as_text(cell), str) and re.match(r"\s*\[\s*['\"]", cell):
        with contextlib.suppress(ValueError, SyntaxError, RecursionError, MemoryError):
            # NumPy prints no commas, and Python would make one string of those.
            cell = ast.literal_eval(re.sub(r"(?<=['\"])\s+(?=['\"])", ", ", cell.strip()))
    cells = cell if isinstance(cell, list | tuple) else [cell]
    texts = (x.get("raw", x.get("caption")) if isinstance(x, dict) else x for x in cells)
    return [str(as_text(text)).strip() for text in texts]


def _from_lines(file: DataFile) -> Captions:
    found: Captions = {}
    for number, line in enumerate(map(_nfc, file.lines()), 1):
        match = _LINE.fullmatch(line)
        if match and "\t" not in (caption := match["caption"] or ""):
            image = found.setdefault(match["name"], Captioned(match["name"], []))
            image.captions += _listed(unquoted(caption))
        elif line.strip(",; \t") and not line.startswith(_FLICKR30K_HEADER):
            raise UserError(
                f"Line {number} of {file.path} is not a picture's file name, a tab and a caption. "
                "A table with more columns needs a header, with `image` and `caption`."
            )
    return found


def _name_in(cell: Any) -> str:
    """Hugging Face's Parquet files hold a picture as its bytes and its path."""
    name = _nfc(as_text(cell.get("path") if isinstance(cell, dict) else cell))
    return match["name"] if "#" in name and (match := _LINE.fullmatch(name)) else name


def _columns(table: Table) -> tuple[str, list[str]]:
    """That of the pictures, and those of their captions: by name, or else by what they hold."""

    def holds_pictures(column: str) -> bool:
        return any(_name_in(cell).lower().endswith(SUFFIXES) for cell in table.sample(column)[:5])

    named = (column for column in _NAME_COLUMNS if column in table.columns)
    name = next(named, None) or next(filter(holds_pictures, table.columns), None)
    by_name = (
        [column for column in table.columns if re.fullmatch(stem + _NUMBERED, column)]
        for stem in _CAPTION_COLUMNS
    )
    captions = next(filter(None, by_name), None) or table.wordy_columns(without=name)
    if not name or not captions:
        raise UserError(f"{table.path} needs a column of pictures' file names and one of captions.")
    return name, captions


def _from_table(table: Table) -> Captions:
    (name_column, caption_columns), found = _columns(table), dict[str, Captioned]()
    for _, row in table.records:
        name = _name_in(row.get(name_column))
        captions = [text for column in caption_columns for text in _listed(row.get(column))]
        if name and (any(captions) or name.lower().endswith(SUFFIXES)):  # and so no title or total
            id_ = _image_id(row["image_id"]) if name_column == "image_id" else name
            image = found.setdefault(name, Captioned(id_, [], str(as_text(row.get("split")))))
            image.captions += list(filter(None, captions)) or [""]
    return found


def _read(path: Path, encoding: str | None) -> Captions:
    file = DataFile(path, encoding)
    if file.kind not in (".json", ".jsonl", ".ndjson", ".tsv") and not file.is_binary:
        file.kind = ".csv"  # captions come with names, so they are a table under any name
    if file.kind == ".json":
        data = parsed_json(file)
        if isinstance(data, dict) and "images" in data:
            return _from_coco(path, data)
        if isinstance(data, dict) and all(key.lower().endswith(SUFFIXES) for key in data):
            return {_nfc(key): Captioned(_nfc(key), _listed(data[key])) for key in data}
        if isinstance(data, dict) and "annotations" in data:
            data = data["annotations"]
        return _from_table(from_json(path, data))
    first = "" if file.is_binary else next((x for x in file.lines() if x.strip(",; \t\n")), "")
    # Flickr's lines may hold commas outside quotes, so only further columns make them a table.
    is_flickr = first.startswith(_FLICKR30K_HEADER) or (
        first[:1] != "{" and _LINE.fullmatch(first.strip()) and count_columns(file) < 3
    )
    table = None if is_flickr else read_table(file, _HEADER_NAMES)
    return _from_table(table) if table and table.records else {} if table else _from_lines(file)


def read_captions(path: Path, encoding: str | None = None) -> Captions:
    if not (found := _read(path, encoding)):
        raise UserError(f"{path} holds no captions.")
    return found


def by_split(path: Path, captions: Captions) -> dict[str, Captions]:
    """A picture that names no split is for training."""
    splits: dict[str, Captions] = {}
    for name, image in captions.items():
        if not (split := _SPLITS.get(folded(image.split) or "train")):
            raise UserError(
                f"{path} puts {name} in the split {image.split!r}, not train, valid or test. "
                "--nofile_splits ignores its splits."
            )
        splits.setdefault(split, {})[name] = image
    if "train" not in splits:
        raise UserError(f"{path} has no train split. --nofile_splits ignores its splits.")
    return splits


def holds_results(path: Path, encoding: str | None) -> bool:
    """Whether a file to score has pictures' captions, and not just sentences."""
    if suffix_of(path) not in (".json", ".jsonl", ".csv", ".tsv", ".xlsx", ".parquet"):
        return False
    table = read_table(DataFile(path, encoding), _HEADER_NAMES, check_quotes=False)
    columns = table.columns.keys() if table else set()
    names_pictures = columns & {*_NAME_COLUMNS} - {"name", "file"}
    return bool(names_pictures) or (suffix_of(path) == ".json" and not columns & {"text", "output"})


def read_results(path: Path, encoding: str | None = None) -> dict[ImageId, str]:
    table = read_table(DataFile(path, encoding), _HEADER_NAMES)
    columns = table.columns if table else {}
    name = next((column for column in ("image_id", *_NAME_COLUMNS) if column in columns), None)
    caption = next((column for column in _CAPTION_COLUMNS if column in columns), None)
    if not (table and table.records and name and caption):
        raise UserError(f"{path} is not a list of objects with image_id and caption.")
    pairs = [(_name_in(row.get(name)), _listed(row.get(caption))) for _, row in table.records]
    found = {_image_id(id_): texts[0] for id_, texts in pairs if len(texts) == 1}
    if len(found) < len(pairs):
        raise UserError(f"{path} must hold one caption for each of its images.")
    return found


def write_results(path: Path, captions: Mapping[ImageId, str]) -> None:
    rows = [{"image_id": image, "caption": caption} for image, caption in captions.items()]
    write_new_files({path: json.dumps(rows, indent=1) + "\n"})
