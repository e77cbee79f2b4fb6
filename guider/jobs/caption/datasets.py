"""The named caption data sets."""

import dataclasses
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from guider.data.download import Remote, fetch, opened_archive
from guider.data.files import read_lines
from guider.data.pictures import Picture, pictures_in_archive
from guider.data.saving import whole_file
from guider.errors import UserError
from guider.jobs.caption.files import Captioned, Captions, read_captions

_FLICKR = "https://github.com/jbrownlee/Datasets/releases/download/Flickr8k/"
FLICKR_TEXT = Remote(
    _FLICKR + "Flickr8k_text.zip",
    "4992ddc8110e9aa49da5bf698522b0c8f11c448814a488584ee6bf040e5137e7",
)
FLICKR_PICTURES = Remote(
    _FLICKR + "Flickr8k_Dataset.zip",
    "61e4b111d32b24a55b69dafd91f4c3aec07391b7b9217face15dd35d517fe6de",
)
_FLICKR_CAPTIONS = "Flickr8k.token.txt"
_FLICKR_LISTS = {
    "train": "Flickr_8k.trainImages.txt",
    "valid": "Flickr_8k.devImages.txt",
    "test": "Flickr_8k.testImages.txt",
}
_KARPATHY_SPLITS = {"train": "train+restval", "valid": "val", "test": "test"}


@dataclasses.dataclass(frozen=True)
class CaptionSet:
    """Both read the set from a folder, and put it there if it is absent."""

    captions: Callable[[Path], dict[str, Captions]]  # by split
    pictures: Callable[[Path], Iterator[Picture]]


def _flickr_captions(folder: Path) -> dict[str, Captions]:
    for name in (_FLICKR_CAPTIONS, *_FLICKR_LISTS.values()):
        if not (folder / name).exists():
            with (
                opened_archive(fetch(FLICKR_TEXT, folder)) as zipped,
                whole_file(folder / name) as f,
            ):
                f.write(zipfile.Path(zipped, name).read_bytes())
    captions = read_captions(folder / _FLICKR_CAPTIONS)
    try:
        return {
            split: {name: captions[name] for name in "".join(read_lines(folder / file)).split()}
            for split, file in _FLICKR_LISTS.items()
        }
    except KeyError as error:
        raise UserError(f"{folder / _FLICKR_CAPTIONS} has no caption for {error}.") from error


def _flickr_pictures(folder: Path) -> Iterator[Picture]:
    with opened_archive(fetch(FLICKR_PICTURES, folder)) as archive:
        # Read here, so that a damaged archive is named as such.
        for name, read in pictures_in_archive(archive):
            yield Picture(name, read().__bytes__)


def _coco_examples(folder: Path, split: str) -> Iterator[dict[str, Any]]:
    import tensorflow_datasets as tfds

    try:
        examples = tfds.load(
            "coco_captions", split=split, data_dir=folder,
            decoders={"image": tfds.decode.SkipDecoding()},
        )  # fmt: skip
    except (OSError, tfds.download.DownloadError) as error:
        raise UserError(
            f"tensorflow-datasets could not put coco_captions in {folder} "
            f"({type(error).__name__}). It needs the network and about 80 GB."
        ) from error
    return examples.as_numpy_iterator()


def _coco_captions(folder: Path) -> dict[str, Captions]:
    return {
        split: {
            row["image/filename"].decode(): Captioned(
                int(row["image/id"]), [text.decode() for text in row["captions"]["text"]]
            )
            for row in _coco_examples(folder, theirs)
        }
        for split, theirs in _KARPATHY_SPLITS.items()
    }


def _coco_pictures(folder: Path) -> Iterator[Picture]:
    for row in _coco_examples(folder, "+".join(_KARPATHY_SPLITS.values())):
        yield Picture(row["image/filename"].decode(), row["image"].__bytes__)


CAPTION_SETS = {
    "flickr8k": CaptionSet(_flickr_captions, _flickr_pictures),
    "coco_captions": CaptionSet(_coco_captions, _coco_pictures),
}
