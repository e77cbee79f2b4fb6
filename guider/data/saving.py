"""Writing files so that neither a crash nor a slip can damage them."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from guider.errors import UserError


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
        partial.unlink(missing_ok=True)  # a folder from elsewhere might have a link there
        with partial.open("xb") as file:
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
