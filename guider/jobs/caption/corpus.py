"""Joins captions to their pictures' features, and splits them by picture."""

import dataclasses
import hashlib
import itertools
import json
import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from guider.data.sentences import Sentences, fingerprint, open_index
from guider.data.splits import MIN_TEXTS, NO_PARENT, ParentData, held_out_rows
from guider.data.tokenizers import Tokenizer
from guider.data.vocabulary import UNKNOWN, Vocabulary
from guider.errors import UserError
from guider.jobs.caption.features import Features
from guider.jobs.caption.files import Captions, ImageId

log = logging.getLogger(__name__)


class Image(NamedTuple):
    name: str
    id: ImageId
    captions: list[list[str]]


class Gallery(NamedTuple):
    images: list[Image]
    features: np.ndarray  # [images, size]


@dataclasses.dataclass(frozen=True)
class CaptionCorpus:
    tokenizer: Tokenizer
    vocabulary: Vocabulary
    features: np.ndarray  # of the training images
    # The training captions. A rare word has an id of its own past the vocabulary's, for rewards.
    references: Sentences
    names: list[str]  # of the training images
    owners: np.ndarray  # each caption's image
    held_out: dict[str, Gallery]
    record: dict[str, Any]
    train_fingerprints: np.ndarray  # of the pictures

    @property
    def captions(self) -> Sentences:
        ids = self.references.ids
        known = np.where(ids < len(self.vocabulary), ids, UNKNOWN)
        return Sentences(known.astype(np.int32), self.references.offsets)


def _skipped(record: dict[str, Any], key: str, dropped: list[str], what: str) -> None:
    record[key] = len(dropped)
    if dropped:
        log.info("Skipped %d %s, such as %s.", len(dropped), what, dropped[0])


def build_caption_corpus(
    sources: Mapping[str, Captions],
    features: Features,
    tokenizer: Tokenizer,
    *,
    vocab_size: int,
    min_count: int,
    max_length: int,
    parent: ParentData = NO_PARENT,
) -> CaptionCorpus:
    """Any split that `sources` lacks is held out of the training pictures."""
    rows, record = features.rows(), dict[str, Any]()
    # Pictures with the same features are one picture, whatever their names.
    marks = np.array([fingerprint([row.tobytes().hex()]) for row in features.values], np.uint64)
    splits: dict[str, list[Image]] = {}
    held_out: set[np.uint64] = set()
    for split in [name for name in ("test", "valid", "train") if name in sources]:
        images, absent, repeated, unusable = [], [], [], []
        for name, image in sorted(sources[split].items()):
            if name not in rows:
                absent.append(name)
            elif marks[rows[name]] in held_out:
                repeated.append(name)
            else:
                captions = list(map(tokenizer.split, image.captions))
                kept = [words for words in captions if 0 < len(words) <= max_length]
                unusable += [name] * (len(captions) - len(kept))
                images += [Image(name, image.id, kept)] if kept else []
        if not images:
            example = f" No picture is named {absent[0]}." if absent else ""
            raise UserError(f"No picture of the {split} split can be used.{example}")
        _skipped(record, f"{split}_without_picture", absent, "names that have no picture")
        _skipped(record, f"{split}_also_held_out", repeated, "pictures that are also held out")
        what = f"captions that are empty or longer than --max_length={max_length} words"
        _skipped(record, f"{split}_unusable_captions", unusable, what)
        held_out.update(marks[rows[image.name]] for image in images)
        splits[split] = images

    def marks_of(images: list[Image]) -> np.ndarray:
        return marks[[rows[image.name] for image in images]]

    if len(np.unique(marks_of(splits["train"]))) < MIN_TEXTS:
        raise UserError(f"Training needs at least {MIN_TEXTS} different captioned pictures.")
    for split in [name for name in ("test", "valid") if name not in splits]:
        pairs = list(
            zip(splits["train"], held_out_rows(marks_of(splits["train"]), split), strict=True)
        )
        splits["train"] = [image for image, held in pairs if not held]
        splits[split] = [image for image, held in pairs if held]
    for split in ("valid", "test"):
        unseen = parent.unseen(marks_of(splits[split]), split, record)
        splits[split] = list(itertools.compress(splits[split], unseen))
    galleries = {}
    for split in ("train", "valid", "test"):
        images = splits[split]
        galleries[split] = Gallery(images, features.values[[rows[i.name] for i in images]])
        digest = hashlib.sha256(json.dumps(images).encode() + marks_of(images).tobytes())
        record[f"{split}_images"] = len(images)
        record[f"{split}_captions"] = sum(len(image.captions) for image in images)
        record[f"{split}_sha256"] = digest.hexdigest()
    record |= {"extractor": features.extractor, "feature_size": features.values.shape[1]}
    trained_on = np.union1d(marks_of(splits["train"]), parent.fingerprints)
    return _encoded(galleries, tokenizer, vocab_size, min_count, record, parent.words, trained_on)


def _encoded(
    galleries: dict[str, Gallery],
    tokenizer: Tokenizer,
    vocab_size: int,
    min_count: int,
    record: dict[str, Any],
    known: Sequence[str],
    trained_on: np.ndarray,
) -> CaptionCorpus:
    (images, features), index = galleries.pop("train"), open_index()
    text = Sentences.from_ids(map(index.__getitem__, c) for i in images for c in i.captions)
    counts = text.counts(len(index))
    vocabulary = Vocabulary.commonest(
        list(index), counts, vocab_size, min_count, "the captions", known
    )
    new_ids = np.array(vocabulary.encode(index), np.int32)
    rare = new_ids == UNKNOWN
    new_ids[rare] = len(vocabulary) + np.arange(rare.sum())
    owners = np.repeat(np.arange(len(images)), [len(image.captions) for image in images])
    record["vocabulary_words"] = len(vocabulary.words)
    record["longest_sentence"] = int(text.lengths.max())
    references = text.renumbered(new_ids)
    return CaptionCorpus(
        tokenizer,
        vocabulary,
        features,
        references,
        [image.name for image in images],
        owners,
        galleries,
        record,
        trained_on,
    )
