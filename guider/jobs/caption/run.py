"""What a captioning run reads, and what it keeps of its settings and its corpus."""

import tempfile
from pathlib import Path
from typing import Any

from guider.data.pictures import pictures_in
from guider.data.splits import NO_PARENT, ParentData
from guider.data.tokenizers import Tokenizer
from guider.errors import UserError
from guider.jobs.caption.corpus import CaptionCorpus, Gallery, Image, build_caption_corpus
from guider.jobs.caption.datasets import CAPTION_SETS
from guider.jobs.caption.features import (
    DEFAULT_EXTRACTOR,
    EXTRACTORS,
    Extract,
    Features,
    extract,
    extract_features,
    read_features,
    write_features,
)
from guider.jobs.caption.files import by_split, read_captions
from guider.jobs.caption.settings import CaptionDataSettings, CaptionSettings
from guider.runs.folder import RunFolder
from guider.runs.setup import Request, Setup
from guider.runs.stored import StoredRun
from guider.runs.workers import is_chief
from guider.runs.writer_settings import SHAPE_SETTINGS


def _features_of_set(settings: CaptionDataSettings, extract: Extract) -> Features:
    """Extracted once, to <data_dir>/<dataset>/<extractor>.npz."""
    assert settings.dataset
    folder = Path(settings.data_dir, settings.dataset)
    at_hand = [name for name in EXTRACTORS if (folder / f"{name}.npz").exists()]
    extractor = settings.extractor or next(iter(at_hand), DEFAULT_EXTRACTOR)
    path = folder / f"{extractor}.npz"
    if extractor not in at_hand:
        pictures = CAPTION_SETS[settings.dataset].pictures(folder)
        write_features(pictures, extractor, extract, path, overwrite=True)
    return read_features(path, extractor)


def load_corpus(
    settings: CaptionDataSettings,
    extract: Extract = extract,
    run: RunFolder | None = None,
    parent: ParentData = NO_PARENT,
) -> CaptionCorpus:
    """The features of --images are cached in `run`."""
    if settings.dataset:
        sources = CAPTION_SETS[settings.dataset].captions(Path(settings.data_dir, settings.dataset))
    elif settings.train_file and (settings.features_file or (settings.images and run)):
        files = settings.own_files().items()
        sources = {split: read_captions(path, settings.encoding) for split, path in files}
        if settings.file_splits:
            training = sources.pop("train")
            sources = by_split(Path(settings.train_file), training) | sources
    else:
        pictures = "--images or --features_file" if run else "--features_file"
        raise UserError(
            f"Give --train_file with {pictures}, or a --dataset from: {', '.join(CAPTION_SETS)}."
        )
    if settings.features_file:
        features = read_features(Path(settings.features_file), settings.extractor)
    elif settings.images and run:
        wanted = {name.rpartition("/")[2] for captions in sources.values() for name in captions}
        found = pictures_in(Path(settings.images))
        if not (named := [p for p in found if p.name.rpartition("/")[2] in wanted]):
            raise UserError(f"{settings.images} has no captioned picture, such as {min(wanted)}.")
        with run.claimed():
            extractor = settings.extractor or DEFAULT_EXTRACTOR
            features = extract_features(named, extractor, extract, run.path / "features.cache")
    else:
        features = _features_of_set(settings, extract)
    usual = Tokenizer("caption" if settings.dataset else "coco", lowercase=True)
    return build_caption_corpus(
        sources,
        features,
        settings.chosen_tokenizer(usual, parent.tokenizer),
        vocab_size=settings.vocab_size,
        min_count=settings.min_count,
        max_length=settings.max_length,
        parent=parent,
    )


def set_up(request: Request[CaptionSettings]) -> Setup:
    settings, folder = request.settings, request.folder
    if is_chief(settings.strategy):
        corpus = load_corpus(settings, extract, folder, request.parent_data)
    else:  # only the chief may lock the run folder, or write there
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            corpus = load_corpus(settings, extract, RunFolder(scratch), request.parent_data)

    def store_data() -> None:
        for split, (images, features) in corpus.held_out.items():
            rows = [[name, id_, list(map(" ".join, captions))] for name, id_, captions in images]
            folder.write_json(f"data/{split}.json", rows, indent=None)
            folder.write_arrays(f"data/{split}.npz", {"features": features})

    images = corpus.held_out["valid"].images
    probes = [image.captions[0] for image in images], [image.name for image in images]
    words = len(corpus.captions.ids)
    return request.setup(corpus, words, store_data, probes=probes)


class StoredCaptionRun(StoredRun[CaptionSettings]):
    job, settings_type, auxiliary_stages = "caption", CaptionSettings, ("tags", "encoder")
    shape_settings = (*SHAPE_SETTINGS, "features", "image_at_every_word", "tags", "tag_size")

    def check_child(self, settings: CaptionSettings, data: dict[str, Any]) -> None:
        where = self.folder.path
        if self.settings.guided != settings.guided:
            fitting = "ae, or scst with --scst_base=ae" if settings.guided else "ae_g, scst or gmst"
            has = "no" if settings.guided else "a"
            raise UserError(f"{where} has {has} guider, so starting there needs --model={fitting}.")
        for key in ("extractor", "feature_size"):
            if self.data[key] != data[key]:
                raise UserError(f"{where} read other features: its {key} is {self.data[key]}.")
        super().check_child(settings, data)

    @property
    def extractor(self) -> str:
        if self.data["extractor"] not in EXTRACTORS:
            raise UserError(
                f"{self.folder.path} was trained on features from an unknown extractor, so it "
                "cannot read pictures. Give it a --features_file of the same kind."
            )
        return self.data["extractor"]

    def features_in(self, path: Path) -> Features:
        """Refuses features of another kind than the run's."""
        found = read_features(path)
        kind = found.extractor, found.values.shape[1]
        own = self.data["extractor"], self.data["feature_size"]
        if kind != own:
            theirs, ours = (f"{size} {name or 'unnamed'} features" for name, size in (kind, own))
            raise UserError(f"{path} has {theirs} for a picture, and this run reads {ours}.")
        return found

    def gallery(self, split: str) -> Gallery:
        rows = self.folder.read_json(f"data/{split}.json")
        images = [Image(name, id_, list(map(str.split, lines))) for name, id_, lines in rows]
        return Gallery(images, self.folder.read_arrays(f"data/{split}.npz")["features"])
