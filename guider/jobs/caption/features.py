"""Image features: their file, and extraction that resumes and keeps only a batch in memory."""

import collections
import contextlib
import dataclasses
import hashlib
import itertools
import logging
import sqlite3
import tempfile
import unicodedata
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from guider.data.pictures import Picture, pixels
from guider.data.saving import whole_file
from guider.errors import UserError

log = logging.getLogger(__name__)

# KerasHub presets. A run names one of these keys, so it cannot make us load anything else.
EXTRACTORS = {"resnet152": "resnet_152_imagenet", "resnet50": "hf://timm/resnet50.a1_in1k"}
DEFAULT_EXTRACTOR = "resnet152"
BATCH = 16

# From an extractor's name and pixels [n, side, side, 3] to features [n, size].
Extract = Callable[[str, np.ndarray], np.ndarray]


def extract(extractor: str, pixels: np.ndarray) -> np.ndarray:
    from guider.jobs.caption import resnet  # late, since it imports TensorFlow

    return resnet.extract(extractor, pixels)


@dataclasses.dataclass(frozen=True)
class Features:
    names: list[str]
    values: np.ndarray  # [n, size]
    extractor: str | None  # None for features that were made elsewhere

    def rows(self) -> dict[str, int]:
        """By name, and by the file name alone where no other folder holds one like it."""
        short = [name.rpartition("/")[2] for name in self.names]
        counts = collections.Counter(short)
        unique = {name: row for row, name in enumerate(short) if counts[name] == 1}
        return unique | {name: row for row, name in enumerate(self.names)}


def read_features(path: Path, extractor: str | None = None) -> Features:
    """A file that does not name its extractor may be named after it, or be told it here."""
    try:
        with np.load(path, allow_pickle=False) as arrays:
            names, values = arrays["names"].astype(str).tolist(), arrays["features"]
            stated = str(arrays["extractor"]) if "extractor" in arrays else path.stem
        valid = values.ndim == 2 and len(values) == len(names) and np.isfinite(values).all()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
        valid = False
    if not valid:
        raise UserError(f"{path} must be an .npz file of `names` [n] and finite `features` [n, d].")
    if stated in EXTRACTORS and extractor not in (None, stated):
        raise UserError(f"{path} holds {stated} features, not {extractor} features.")
    names = [unicodedata.normalize("NFC", name) for name in names]
    return Features(names, values, stated if stated in EXTRACTORS else extractor)


def _rows(
    pictures: Iterable[Picture], extractor: str, extract: Extract, cache: sqlite3.Connection
) -> Iterator[tuple[str, bytes]]:
    """Features are cached by the picture's content, so renaming or editing one is safe."""
    cache.execute("CREATE TABLE IF NOT EXISTS features (digest BLOB PRIMARY KEY, row BLOB)")

    def cached(digest: bytes) -> tuple[bytes] | None:
        return cache.execute("SELECT row FROM features WHERE digest = ?", [digest]).fetchone()

    stream = iter(tqdm(pictures, "features", unit="picture", disable=None))
    while batch := list(itertools.islice(stream, BATCH)):
        digests, new = [], {}
        for name, read in batch:
            try:
                data = read()
                digest = hashlib.blake2b(data, digest_size=16, key=extractor.encode()).digest()
                if not cached(digest):
                    new[digest] = pixels(name, data)
                digests.append((name, digest))
            except UserError as error:
                if isinstance(error.__cause__, ImportError):
                    raise
                log.warning("Skipped a picture: %s", error)
        if new:
            values = extract(extractor, np.stack(list(new.values()))).astype(np.float16)
            with cache:
                pairs = zip(new, map(np.ndarray.tobytes, values), strict=True)
                cache.executemany("INSERT OR IGNORE INTO features VALUES (?, ?)", pairs)
        yield from ((name, row) for name, digest in digests for row in cached(digest) or ())


def extract_features(
    pictures: Iterable[Picture], extractor: str, extract: Extract, cache_path: Path
) -> Features:
    """The values are mapped from a temporary file. An unreadable picture is named and skipped."""
    names = []
    try:
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        with (
            contextlib.closing(sqlite3.connect(cache_path)) as cache,
            tempfile.TemporaryFile(dir=cache_path.parent) as file,
        ):
            for name, row in _rows(pictures, extractor, extract, cache):
                names.append(name)
                file.write(row)
            if not names:
                raise UserError("No picture could be read.")
            file.flush()
            return Features(names, np.memmap(file, np.float16).reshape(len(names), -1), extractor)
    except (OSError, sqlite3.Error) as error:
        raise UserError(f"Cannot write {cache_path}: {error}.") from error


def write_features(
    pictures: Iterable[Picture],
    extractor: str,
    extract: Extract,
    path: Path,
    overwrite: bool = False,
) -> int:
    """Makes a features file, and returns its number of pictures."""
    cache_path = path.with_name(path.name + ".cache")
    found = extract_features(pictures, extractor, extract, cache_path)
    with whole_file(path, overwrite) as file:
        np.savez(file, names=found.names, features=found.values, extractor=extractor)
    cache_path.unlink(missing_ok=True)
    return len(found.names)
