"""Fetches a public file, and keeps it only if it is the right one."""

import contextlib
import dataclasses
import logging
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from guider.errors import UserError

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 30.0


@dataclasses.dataclass(frozen=True)
class Remote:
    url: str
    sha256: str | None = None
    # For an address that is pinned to a commit and has no published checksum.
    min_bytes: int = 1

    @property
    def name(self) -> str:
        return self.url.rsplit("/", 1)[1]


def fetch(remote: Remote, folder: Path) -> Path:
    """Returns the file in `folder`, downloading it if absent. A copy already there is trusted."""
    path = folder / remote.name
    if path.exists():
        return path
    import pooch

    def download(url: str, partial: str, owner: object) -> None:
        pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)(url, partial, owner)
        if Path(partial).stat().st_size < remote.min_bytes:
            raise ValueError("too small")

    pooch.get_logger().setLevel(logging.WARNING)
    log.info("Downloading %s", remote.url)
    try:
        pooch.retrieve(remote.url, remote.sha256, remote.name, folder, downloader=download)
    except (OSError, ValueError) as error:
        cause = type(error).__name__ if isinstance(error, OSError) else "not the expected file"
        raise UserError(
            f"Could not download {remote.url} ({cause}). Fetch it yourself and save it as {path}."
        ) from error
    return path


@contextlib.contextmanager
def opened_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    """Members are read by name and never unpacked, so an archive cannot choose where they go."""
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, KeyError, FileNotFoundError) as error:
        raise UserError(f"{path} is damaged. Delete it to download it again.") from error
