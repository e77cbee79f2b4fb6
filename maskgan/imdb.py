"""The IMDB reviews of Maas et al. (2011), from their archive or from tensorflow-datasets."""

import re
import tarfile
import zlib
from collections.abc import Iterable
from pathlib import Path

from guider.data.examples import Example
from guider.data.tokenizers import Tokenizer
from guider.errors import UserError

ARCHIVE = "aclImdb_v1.tar.gz"
URL = f"https://ai.stanford.edu/~amaas/data/sentiment/{ARCHIVE}"
IMDB_TOKENIZER = Tokenizer("text")
_REVIEW = re.compile(r"aclImdb/(train|test)/(neg|pos|unsup)/[^/]+\.txt$")
_FOLDER_LABELS = {"neg": "negative", "pos": "positive", "unsup": ""}
_TFDS_LABELS = {0: "negative", 1: "positive", -1: ""}


def imdb_files(folder: Path) -> dict[str, Path]:
    """By name, those that `read_imdb` will read. There are none before the download."""
    archive = folder / ARCHIVE
    paths = [archive] if archive.exists() else sorted(folder.glob("imdb_reviews/*/*/*record*"))
    return {path.relative_to(folder).as_posix(): path for path in paths}


def read_imdb(folder: Path) -> dict[str, tuple[object, Iterable[Example]]]:
    """The unlabelled reviews are part of "train". Both sources give the same order."""
    archive = folder / ARCHIVE
    splits = _from_archive(archive) if archive.exists() else _from_tfds(folder)
    return {name: (f"IMDB's {name} set", sorted(examples)) for name, examples in splits.items()}


def _from_archive(path: Path) -> dict[str, list[Example]]:
    splits: dict[str, list[Example]] = {"train": [], "test": []}
    try:
        # Read in order and never unpacked, so no name in it can place a file.
        with tarfile.open(path, "r:gz") as archive:
            for member in archive:
                if member.isfile() and (match := _REVIEW.search(member.name)):
                    text = archive.extractfile(member).read().decode()  # type: ignore[union-attr]
                    splits[match[1]].append(Example(text.strip(), _FOLDER_LABELS[match[2]]))
    except (OSError, EOFError, ValueError, tarfile.TarError, zlib.error) as error:
        raise UserError(f"{path} is damaged. Delete it, or fetch it again from {URL}.") from error
    return splits


def _from_tfds(folder: Path) -> dict[str, list[Example]]:
    import tensorflow_datasets as tfds

    from guider.nn import devices

    devices.set_up()
    try:
        loaded = tfds.as_numpy(tfds.load("imdb_reviews", data_dir=folder, batch_size=-1))
    except (
        OSError,
        tfds.download.DownloadError,
        tfds.download.download_manager.NonMatchingChecksumError,
    ) as error:
        raise UserError(
            f"Could not download IMDB ({type(error).__name__}). Fetch {URL} yourself and save it "
            f"as {folder / ARCHIVE}."
        ) from error
    splits = {
        name: [
            Example(text.decode(), _TFDS_LABELS[label])
            for text, label in zip(part["text"], part["label"], strict=True)
        ]
        for name, part in loaded.items()
    }
    return {"train": splits["train"] + splits["unsupervised"], "test": splits["test"]}
