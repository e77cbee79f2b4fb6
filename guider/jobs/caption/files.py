"""Caption files: COCO's annotations and results, and Flickr's name and caption on each line."""

import dataclasses
import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path

from guider.data.files import read_json, read_lines
from guider.data.pictures import SUFFIXES
from guider.data.saving import write_new_files
from guider.data.tables import delimited_rows, plain_number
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
_CAPTION_COLUMNS = ("caption", "comment", "text")
_FLICKR30K_HEADER = "image_name|"


@dataclasses.dataclass
class Captioned:
    id: ImageId  # in COCO's results format
    captions: list[str]


Captions = dict[str, Captioned]  # by the picture's name


def _image_id(value: ImageId | float) -> ImageId:
    """Other programs write 7 as 7.0 or "7"."""
    text = plain_number(str(value).strip())
    return int(text) if re.fullmatch("0|[1-9][0-9]{0,17}", text) else text


def _read_coco(path: Path, encoding: str | None) -> Captions:
    try:
        data = read_json(path, encoding)
        found: Captions = {}
        # COCO's own scorer needs no file names, so reference files may lack them.
        names = {
            _image_id(i["id"]): str(i.get("file_name", i["id"])).strip() for i in data["images"]
        }
        for note in data["annotations"]:
            id_ = _image_id(note["image_id"])
            image = found.setdefault(unicodedata.normalize("NFC", names[id_]), Captioned(id_, []))
            image.captions.append(note["caption"].strip())
    except (KeyError, TypeError, AttributeError) as error:
        raise UserError(
            f"{path} is not in COCO's format: `images` with id and file_name, and `annotations` "
            f"with one of those ids as image_id and a caption ({error!r})."
        ) from error
    return found


def _from_lines(path: Path, lines: list[str]) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(map(str.strip, lines), 1):
        match = _LINE.fullmatch(line)
        if match and "\t" not in (caption := match["caption"] or ""):
            yield match["name"], caption
        elif line.strip(",; \t") and not line.startswith(_FLICKR30K_HEADER):
            raise UserError(
                f"Line {number} of {path} is not a picture's file name, a tab and a caption. "
                "A table with more columns needs a header, with `image` and `caption`."
            )


def _from_table(path: Path, lines: list[str]) -> Iterator[tuple[str, str]]:
    rows = delimited_rows(path, iter(lines))
    number, header = next(rows)
    name, caption = (
        next((key for key in keys if key in header), None)
        for keys in (_NAME_COLUMNS, _CAPTION_COLUMNS)
    )
    if name is None or caption is None:
        raise UserError(
            f"Line {number} of {path} is neither a picture's file name and a caption, nor a header "
            "with `image` and `caption`. Remove any title row."
        )
    return ((row[name].strip(), row[caption].strip()) for _, row in rows if row[name].strip())


def _read_flickr(path: Path, encoding: str | None) -> Captions:
    lines = [unicodedata.normalize("NFC", line) for line in read_lines(path, encoding)]
    first = next((line.strip() for line in lines if line.strip(",; \t\n")), "")
    has_header = not (_LINE.fullmatch(first) or first.startswith(_FLICKR30K_HEADER))
    found: Captions = {}
    for name, caption in (_from_table if has_header else _from_lines)(path, lines):
        found.setdefault(name, Captioned(name, [])).captions.append(caption)
    return found


def read_captions(path: Path, encoding: str | None = None) -> Captions:
    found = (_read_coco if path.suffix.lower() == ".json" else _read_flickr)(path, encoding)
    if not found:
        raise UserError(f"{path} holds no captions.")
    return found


def read_results(path: Path, encoding: str | None = None) -> dict[ImageId, str]:
    rows = read_json(path, encoding)
    try:
        pairs = [(_image_id(row["image_id"]), row["caption"].strip()) for row in rows]
        found = dict(pairs)
    except (KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{path} is not a list of objects with image_id and caption.") from error
    if not found or len(found) < len(pairs):
        raise UserError(f"{path} must hold one caption for each of its images.")
    return found


def write_results(path: Path, captions: Mapping[ImageId, str]) -> None:
    rows = [{"image_id": image, "caption": caption} for image, caption in captions.items()]
    write_new_files({path: json.dumps(rows, indent=1) + "\n"})
