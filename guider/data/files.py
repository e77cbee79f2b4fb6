"""Reading text as people save it, and writing files so that a crash cannot damage them."""

import contextlib
import hashlib
import io
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import chardet

from guider.errors import UserError

log = logging.getLogger(__name__)

_LIKELY_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


def read_lines(path: str | Path, encoding: str | None = None) -> Iterator[str]:
    """Yields a file's lines with their line ends. The encoding is detected unless given."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    if not data.strip():
        raise UserError(f"{path} is empty.")
    yield from decoded_lines(data, path, encoding)


def decoded_lines(data: bytes, path: str | Path, encoding: str | None) -> Iterator[str]:
    """`path` names the bytes in messages."""
    encoding = (
        encoding
        or chardet.detect(data, include_encodings=_LIKELY_ENCODINGS, max_bytes=len(data))[
            "encoding"
        ]
    )
    if encoding is None:
        raise UserError(f"{path} is not a text file. If it is, name its --encoding.")
    try:
        lines = io.TextIOWrapper(io.BytesIO(data), encoding=encoding)
        first = lines.readline().removeprefix("\ufeff")
        if encoding.lower() not in ("ascii", "utf-8"):
            log.info("Reading %s as %s.", path, encoding)
        yield first
        yield from lines
    except (UnicodeError, LookupError) as error:
        raise UserError(f"Cannot read {path} as {encoding}. Name its --encoding.") from error


def describe_file(path: Path) -> dict[str, Any]:
    """Identifies a file without revealing where it is kept."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return {"name": path.name, "bytes": path.stat().st_size, "sha256": digest}


def new_file(name: str, flag: str) -> Path:
    if (path := Path(name)).exists():
        raise UserError(f"{path} exists already, and is never overwritten. Choose another {flag}.")
    return path


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Opens a file that takes the place of `path` only once it is wholly on disk."""
    partial = path.with_name(path.name + ".partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())
