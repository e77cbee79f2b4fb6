"""Reading files as people save them, within limits."""

import codecs
import contextlib
import functools
import gzip
import hashlib
import io
import json
import logging
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import chardet

from guider.errors import UserError

log = logging.getLogger(__name__)

MAX_LINE_CHARACTERS, MAX_FILE_BYTES = 1_000_000, 4 * 10**9
# A compressed file may unpack to this many times its size, and any to this many bytes.
MAX_GROWTH, ALWAYS_UNPACKED = 100, 50_000_000
_BLOCK = 4 * MAX_LINE_CHARACTERS  # bytes that no permitted line can fill
_BINARY_KINDS = {b"PK\x03\x04": ".xlsx", b"PAR1": ".parquet"}


def user_path(name: str | Path) -> Path:
    """A shell leaves the ~ of --flag=~/x as it is."""
    return Path(os.path.expanduser(name))


def suffix_of(path: str | Path) -> str:
    """In lower case, and from before any .gz."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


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
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path} is a damaged gzip file: {error}.") from error
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error


@contextlib.contextmanager
def unzipped(path: str | Path) -> Iterator[io.BufferedIOBase]:
    with _opened(path) as file:
        yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file


def unpacked_limit(path: str | Path) -> int:
    if not os.path.isfile(path):  # a pipe has no size
        return MAX_FILE_BYTES
    return min(MAX_FILE_BYTES, max(ALWAYS_UNPACKED, MAX_GROWTH * os.path.getsize(path)))


def too_large(path: str | Path) -> UserError:
    return UserError(
        f"{path} unpacks to over {unpacked_limit(path) // 10**6:,} MB, which is the limit for a "
        "file of its size. Save it as plain text or CSV, uncompressed."
    )


class DataFile:
    """A file's bytes, read once. Its encoding is detected unless given."""

    def __init__(self, path: str | Path, encoding: str | None = None) -> None:
        self.path, self.kind, self._encoding = path, suffix_of(path), encoding
        data, limit, self.is_binary = io.BytesIO(), unpacked_limit(path), False
        with unzipped(path) as file:
            # It stops at the first block that is past a limit, so a refusal is quick and small.
            while block := file.read(_BLOCK):
                if not data.tell() and block[:4] in _BINARY_KINDS:
                    self.kind, self.is_binary = _BINARY_KINDS[block[:4]], True
                unbroken = len(block) == _BLOCK and b"\n" not in block and b"\r" not in block
                if unbroken and not self.is_binary and self.kind != ".json":
                    raise _too_long("A line", path)
                data.write(block)
                if data.tell() > limit:
                    raise too_large(path)
        self.data = data.getvalue()
        if not self.data or self.data.isspace():
            raise UserError(f"{path} is empty.")

    @functools.cached_property
    def encoding(self) -> str:
        return _logged(self._encoding or _detected(self.data, self.path), self.path)

    def lines(self) -> Iterator[str]:
        """With their line ends."""
        for number, line in enumerate(self._decoded(), 1):
            if len(line) > MAX_LINE_CHARACTERS:
                raise _too_long(f"Line {number}", self.path)
            yield line

    def text(self) -> str:
        return "".join(self._decoded())

    def _decoded(self) -> Iterator[str]:
        try:
            lines = io.TextIOWrapper(io.BytesIO(self.data), encoding=self.encoding)
            yield lines.readline().removeprefix("\ufeff")
            yield from lines
        except (UnicodeError, LookupError) as error:
            raise _undecodable(self.path, self.encoding) from error


def read_lines(path: str | Path, encoding: str | None = None) -> Iterator[str]:
    yield from DataFile(path, encoding).lines()


def read_json(path: Path, encoding: str | None = None) -> Any:
    try:
        return json.loads(DataFile(path, encoding).text())
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not JSON: {error}.") from error


def stream_lines(file: Any, source: str, encoding: str | None) -> Iterator[list[str]]:
    """Yields the lines that have arrived so far, again and again, without their line ends."""
    decoder, newlines = None, io.IncrementalNewlineDecoder(None, translate=True)
    rest, count, block = "", 0, b"\n"
    while block:
        block = file.read1(_BLOCK // 4)
        block += file.readline(_BLOCK) if block[-1:] not in b"\n" else b""
        try:
            # ASCII tells nothing of the encoding, so the choice waits for something else.
            if not decoder and (encoding or not block.isascii() or b"\0" in block):
                encoding = _logged(encoding or _detected(block, source, count), source)
                decoder = codecs.getincrementaldecoder(encoding)()
            text = decoder.decode(block, not block) if decoder else block.decode()
        except (UnicodeError, LookupError) as error:
            raise _undecodable(source, encoding) from error
        *lines, rest = (rest + newlines.decode(text, not block)).split("\n")
        for number, line in enumerate([*lines, rest], count + 1):
            if len(line) > MAX_LINE_CHARACTERS:
                raise _too_long(f"Line {number}", source)
        if lines := [*lines, rest] if rest and not block else lines:
            yield lines
        count += len(lines)


def _detected(data: bytes, source: object, lines_before: int = 0) -> str:
    if (name := chardet.detect(data, max_bytes=len(data))["encoding"]) is None:
        raise UserError(f"{source} is not a text file. If it is, name its --encoding.")
    if not name.lower().startswith(("ascii", "utf")):
        _refuse_broken_utf8(data, source, lines_before)
    return name


def _refuse_broken_utf8(data: bytes, source: object, lines_before: int) -> None:
    """One stray byte makes UTF-8 pass for a one-byte encoding, which garbles all its accents."""
    lines = enumerate(io.BytesIO(data), lines_before + 1)
    sound = {n: "\ufffd" not in x.decode("utf-8", "replace") for n, x in lines if not x.isascii()}
    if (broken := [n for n in sound if not sound[n]]) and len(broken) <= 4 * sum(sound.values()):
        raise UserError(
            f"Line {broken[0]} of {source} is not UTF-8, as other lines are. Mend it, or name the "
            "--encoding."
        )


def _logged(encoding: str, source: object) -> str:
    with contextlib.suppress(LookupError):
        if codecs.lookup(encoding).name not in ("ascii", "utf-8"):
            log.info("Reading %s as %s.", source, encoding)
    return encoding


def _undecodable(source: object, encoding: str | None) -> UserError:
    return UserError(f"Cannot read {source} as {encoding}. Name its --encoding.")


def describe_file(path: Path) -> dict[str, Any]:
    """Identifies a file without revealing where it is kept."""
    if path.is_fifo() or path.is_char_device():
        raise UserError(f"{path} is a pipe or a device. Save the text as a file.")
    with _opened(path) as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return {"name": path.name, "bytes": path.stat().st_size, "sha256": digest}
