"""Writing files so that neither a crash, a slip nor a second command can damage them."""

import contextlib
import os
import secrets
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO

import tenacity

from guider.errors import UserError

PARTIAL = ".partial"


def check_suffix(path: Path, flag: str, *suffixes: str) -> None:
    """Refuses a name that promises another kind of file. One with no suffix promises nothing."""
    if path.suffix.lower() not in ("", *suffixes):
        raise UserError(f"{flag} must end in {suffixes[0]}, which is the kind of file written.")


def new_file(name: str | Path, flag: str, *suffixes: str) -> Path:
    """Refuses an output early, before the work that would fill it."""
    if (path := Path(name)).exists():
        raise UserError(f"{path} exists already, and is never overwritten. Choose another {flag}.")
    if suffixes:
        check_suffix(path, flag, *suffixes)
    return path


# On Windows, a file cannot be replaced while another process is reading it.
@tenacity.retry(
    retry=tenacity.retry_if_exception_type(PermissionError),
    wait=tenacity.wait_exponential(0.05, max=1),
    stop=tenacity.stop_after_delay(10),
    reraise=True,
)
def _replace(source: Path, target: Path) -> None:
    os.replace(source, target)


@contextlib.contextmanager
def whole_file(path: Path, overwrite: bool = True) -> Iterator[IO[bytes]]:
    """Opens a file that takes the name `path` only once it is wholly on disk."""
    partial = path.with_name(f"{path.name}.{secrets.token_hex(4)}{PARTIAL}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if not overwrite:
            _claim(path)
        _replace(partial, path)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def _claim(path: Path) -> None:
    """Of two commands that want one name, only one gets it."""
    try:
        path.touch(exist_ok=False)
    except FileExistsError as error:
        raise UserError(f"Another command has written {path}, which is left as it is.") from error


def write_text(path: Path, text: str) -> None:
    with whole_file(path) as file:
        file.write(text.encode())


def write_new_files(texts: Mapping[Path, str]) -> None:
    """Writes all of them or none, and overwrites nothing."""
    with contextlib.ExitStack() as undo:
        for path, text in texts.items():
            with whole_file(path, overwrite=False) as file:
                file.write(text.encode())
            undo.callback(path.unlink)
        undo.pop_all()
