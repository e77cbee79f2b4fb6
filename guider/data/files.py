"""Reading text as people save it, within limits."""

import contextlib
import hashlib
import io
import json
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import chardet

from guider.errors import UserError

log = logging.getLogger(__name__)

MAX_LINE_CHARACTERS, MAX_FILE_BYTES = 1_000_000, 4 * 10**9
_BLOCK = 4 * MAX_LINE_CHARACTERS  # bytes that no permitted line can fill


def user_path(name: str | Path) -> Path:
    """A shell leaves the ~ of --flag=~/x as it is."""
    return Path(os.path.expanduser(name))


def _bytes_of(file: IO[bytes], source: object) -> bytes:
    """Stops at the first block that is past a limit, so that a refusal is quick and small."""
    data = io.BytesIO()
    while block := file.read(_BLOCK):
        if len(block) == _BLOCK and b"\n" not in block and b"\r" not in block:
            raise _too_long("A line", source)
        data.write(block)
    return data.getvalue()


def _too_long(line: str, source: object) -> UserError:
    return UserError(
        f"{line} of {source} has over {MAX_LINE_CHARACTERS:,} characters. Put one text a line."
    )


@contextlib.contextmanager
def _opened(path: str | Path) -> Iterator[io.BufferedReader]:
    try:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
                raise UserError(f"{path} is larger than {MAX_FILE_BYTES // 10**9} GB.")
            yield file
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error


def read_lines(path: str | Path, encoding: str | None = None) -> Iterator[str]:
    """Yields a file's lines with their line ends. The encoding is detected unless given."""
    with _opened(path) as file:
        data = _bytes_of(file, path)
    if not data or data.isspace():
        raise UserError(f"{path} is empty.")
    yield from _checked(_decoded(data, path, encoding), path)


def stream_lines(file: IO[bytes], source: str, encoding: str | None) -> list[str]:
    """Read whole, so that a bad line is refused before any output."""
    data = _bytes_of(file, source)
    return list(_checked(_decoded(data, source, encoding), source)) if data else []


def read_json(path: Path, encoding: str | None = None) -> Any:
    with _opened(path) as file:
        data = file.read()
    if not data:
        raise UserError(f"{path} is empty.")
    try:
        return json.loads("".join(_decoded(data, path, encoding)))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not JSON: {error}.") from error


def _checked(lines: Iterator[str], source: object) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise _too_long(f"Line {number}", source)
        yield line


def _detected(data: bytes, path: object) -> str:
    if (name := chardet.detect(data, max_bytes=len(data))["encoding"]) is None:
        raise UserError(f"{path} is not a text file. If it is, name its --encoding.")
    # Any bytes pass for some one-byte encoding, which would garble UTF-8 that has a stray byte.
    if not name.lower().startswith(("ascii", "utf")):
        text = data.decode("utf-8", "replace")
        stray, plain = text.count("\ufffd"), len(text.encode("ascii", "ignore"))
        if len(text) - plain - stray > 4 * stray:
            raise UserError(f"{path} is UTF-8 only in part. Mend it, or name its --encoding.")
    return name


def _decoded(data: bytes, path: object, encoding: str | None) -> Iterator[str]:
    encoding = encoding or _detected(data, path)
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
    if path.is_fifo() or path.is_char_device():
        raise UserError(f"{path} is a pipe or a device. Save the text as a file.")
    with _opened(path) as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return {"name": path.name, "bytes": path.stat().st_size, "sha256": digest}
