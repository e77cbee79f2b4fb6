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
RETRIES = 3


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
    import requests

    def download(url: str, partial: str, owner: object) -> None:
        # Pooch's file is private to its owner. Made afresh, it gets ordinary permissions.
        Path(partial).unlink()
        pooch.HTTPDownloader(progressbar=True, chunk_size=2**16, timeout=TIMEOUT_SECONDS)(
            url, partial, owner
        )
        if Path(partial).stat().st_size < remote.min_bytes:
            raise ValueError("too small")

    pooch.get_logger().setLevel(logging.WARNING)
    log.info("Downloading %s", remote.url)
    source = pooch.Pooch(
        folder, "", {remote.name: remote.sha256}, {remote.name: remote.url}, RETRIES
    )
    try:
        source.fetch(remote.name, downloader=download)
    except requests.HTTPError as error:
        assert error.response is not None
        raise _failed(remote, path, f"HTTP status {error.response.status_code}") from error
    except OSError as error:
        raise _failed(remote, path, error.strerror or type(error).__name__) from error
    except ValueError as error:
        raise _failed(remote, path, "not the expected file") from error
    return path


def _failed(remote: Remote, path: Path, cause: str) -> UserError:
    return UserError(
        f"Could not download {remote.url} ({cause}). Fetch it yourself and save it as {path}."
    )


@contextlib.contextmanager
def opened_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    """Members are read by name and never unpacked, so an archive cannot choose where they go."""
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, KeyError, FileNotFoundError) as error:
        raise UserError(f"{path} is damaged. Delete it to download it again.") from error
