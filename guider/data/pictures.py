"""Finds picture files, and turns each into the square of RGB pixels that a ResNet reads."""

import io
import logging
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from guider.errors import UserError, missing_extra

log = logging.getLogger(__name__)

SIDE = 224
MAX_PIXELS = 250_000_000
MAX_BYTES = 500_000_000
SUFFIXES = (".jpg", ".jpeg", ".png", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".avif")
# Pillow reads more, but some of those formats start other programs.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "AVIF")


class Picture(NamedTuple):
    name: str
    read: Callable[[], bytes]


def picture_at(path: Path, name: str | None = None) -> Picture:
    def read() -> bytes:
        try:
            if path.stat().st_size > MAX_BYTES:
                raise UserError(f"{path} is larger than {MAX_BYTES // 10**6} MB.")
            return path.read_bytes()
        except OSError as error:
            raise UserError(f"Cannot read {path}: {error.strerror}.") from error

    return Picture(unicodedata.normalize("NFC", name or str(path)), read)


def _is_picture(name: str) -> bool:
    hidden = any(part.startswith((".", "__MACOSX")) for part in name.split("/"))
    return name.lower().endswith(SUFFIXES) and not hidden


def pictures_in(folder: Path) -> list[Picture]:
    """Those of its subfolders too, each named by its path from `folder`."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder.")
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))
    found = [picture_at(folder / name, name) for name in names if _is_picture(name)]
    if not found:
        raise UserError(f"{folder} holds no pictures ({', '.join(SUFFIXES)}).")
    return found


def pictures_at(path: Path) -> list[Picture]:
    """A picture, or those of a folder, each named by its whole path."""
    if not path.is_dir():
        return [picture_at(path)]
    return [Picture(str(path / name), read) for name, read in pictures_in(path)]


def pictures_in_archive(archive: zipfile.ZipFile) -> Iterator[Picture]:
    for name in sorted(filter(_is_picture, archive.namelist())):
        yield Picture(name.rpartition("/")[2], zipfile.Path(archive, name).read_bytes)


def pixels(name: str, data: bytes, keep_shape: bool = False) -> np.ndarray:
    """[SIDE, SIDE, 3] bytes: upright, squashed, and on white where it is transparent.

    With `keep_shape`, only the longer side is SIDE.
    """
    try:
        from PIL import Image, ImageOps
    except ImportError as error:
        raise missing_extra("Reading pictures", "images") from error
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            image: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
            image.draft(None, (2 * SIDE, 2 * SIDE))  # a large JPEG decodes at a smaller scale
            image = ImageOps.exif_transpose(image)
        if image.mode.startswith("I;16"):  # Pillow would clip these to 255
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        fitted = (-(-SIDE * side // max(image.size)) for side in image.size)
        width, height = fitted if keep_shape else (SIDE, SIDE)
        small = image.convert("RGBA").resize((width, height), Image.Resampling.BICUBIC)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise UserError(f"{name} has more than {MAX_PIXELS // 10**6} million pixels.") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise UserError(f"{name} is not a readable picture.") from error
    return np.asarray(Image.alpha_composite(Image.new("RGBA", small.size, "white"), small))[..., :3]


def readable_pixels(pictures: Iterable[Picture], skip: bool) -> Iterator[tuple[str, np.ndarray]]:
    """With `skip`, an unreadable picture is named, and not refused."""
    for name, read in pictures:
        try:
            yield name, pixels(name, read())
        except UserError as error:
            if not skip or isinstance(error.__cause__, ImportError):
                raise
            log.warning("Skipped a picture: %s", error)
