"""A trained captioner, opened from its run folder."""

import functools
import itertools
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import tensorflow as tf

from guider import keywords
from guider.data.files import user_path
from guider.data.pictures import Picture, picture_at, pictures_at, readable_pixels
from guider.data.saving import new_file
from guider.data.sentences import Sentences, Words
from guider.data.vocabulary import PAD
from guider.engine import saved_model
from guider.engine.batching import chunks, scoring_batches
from guider.engine.step import IDS
from guider.engine.trained import TrainedRun
from guider.errors import UserError
from guider.jobs.caption import resnet
from guider.jobs.caption.decoding import Captioner, captioned
from guider.jobs.caption.features import BATCH, Features
from guider.jobs.caption.files import write_results
from guider.jobs.caption.model import CaptionModel
from guider.jobs.caption.policy import CaptionPolicy, held_out_inputs
from guider.jobs.caption.run import StoredCaptionRun
from guider.jobs.caption.settings import BeamSettings, CaptionScoringSettings
from guider.judges.pretrained import language_judge
from guider.metrics.captions import ReferenceSet, score_captions
from guider.metrics.meteor import meteor
from guider.nn.softmax import log_probabilities
from guider.results import CaptionScores, Output
from guider.runs.documented import with_keywords
from guider.runs.rewards import Rewards
from guider.runs.samples import Sample


def _kind_of(path: Path) -> str:
    return "folder" if path.is_dir() else "features" if zipfile.is_zipfile(path) else "picture"


class TrainedCaptioner(TrainedRun[StoredCaptionRun, CaptionModel]):
    def __init__(self, stored: StoredCaptionRun, checkpoint: str, precision: str = "auto") -> None:
        super().__init__(stored, checkpoint, precision)
        self._longest = stored.data["longest_sentence"]
        self.captioner = Captioner(self.model, stored.vocabulary, self._longest, self.precision)

    def build_model(self) -> CaptionModel:
        words, size = len(self.stored.vocabulary), self.stored.data["feature_size"]
        return CaptionModel(self.settings, words, size)

    def as_policy(self, model: CaptionModel) -> CaptionPolicy:
        return CaptionPolicy(model, self._longest)

    @with_keywords(CaptionScoringSettings)
    def evaluate(self, **options: Unpack[keywords.EvaluateCaptions]) -> CaptionScores:
        """Scores its captions of the held-out images, and keeps the scores for the report."""
        return self._evaluate(options)

    def export(self, output: str | Path) -> Path:
        """Writes a SavedModel with `caption(features)`, which decodes greedily."""
        stored = self.stored

        def caption(features: tf.Tensor) -> tf.Tensor:
            ids = self.captioner.write(features)
            return saved_model.as_strings(ids, stored.vocabulary, stored.tokenizer)

        signature = [tf.TensorSpec([None, stored.data["feature_size"]], name="features")]
        return saved_model.save(output, "caption", caption, signature)

    @with_keywords(BeamSettings)
    def caption(self, *paths: str | Path, **options: Unpack[keywords.Caption]) -> list[str]:
        """One caption for each picture file, through the extractor that the run was trained on."""
        pictures = [picture_at(user_path(path)) for path in paths]
        parts = [found.values for found in self._features_of(pictures, skip=False)]
        return self._lines(self._written(np.concatenate(parts), options)) if parts else []

    @with_keywords(BeamSettings)
    def caption_features(
        self, features_file: str | Path, **options: Unpack[keywords.Caption]
    ) -> dict[str, str]:
        """The caption of each name in a file from guider.features."""
        found = self.stored.features_in(user_path(features_file))
        captions = self._lines(self._written(found.values, options))
        return dict(zip(found.names, captions, strict=True))

    @with_keywords(BeamSettings)
    def caption_scored(
        self, *paths: str | Path, **options: Unpack[keywords.Caption]
    ) -> Iterator[Output]:
        """Each picture's name, its caption and the caption's log likelihood.

        A path is a picture, a features file, or a folder, whose unreadable pictures are skipped.
        """
        for kind, group in itertools.groupby(map(user_path, paths), _kind_of):
            if kind == "features":
                parts: Iterable[Features] = map(self.stored.features_in, group)
            else:
                pictures = [one for path in group for one in pictures_at(path)]
                parts = self._features_of(pictures, skip=kind == "folder")
            for found in parts:
                captions = self._written(found.values, options)
                scores = self._log_likelihoods(found.values, captions)
                yield from map(Output, found.names, self._lines(captions), scores)

    def _features_of(self, pictures: Sequence[Picture], skip: bool) -> Iterator[Features]:
        extractor = self.stored.extractor
        for rows in chunks(len(pictures), BATCH):
            if read := list(readable_pixels(pictures[rows], skip)):
                names, squares = zip(*read, strict=True)
                # Rounded as a features file is, so that both give the same caption.
                values = resnet.extract(extractor, np.stack(squares)).astype(np.float16)
                yield Features(list(names), values, extractor)

    def _written(self, features: np.ndarray, options: Mapping[str, Any]) -> list[list[str]]:
        if features.shape[1] != self.stored.data["feature_size"]:
            raise UserError(f"This run was not trained on {self.stored.extractor}'s features.")
        return self.captioner(features, BeamSettings.create(options).beam_size)

    def _lines(self, captions: Sequence[Words]) -> list[str]:
        return list(map(self.stored.tokenizer.join, captions))

    def _log_likelihoods(self, features: np.ndarray, captions: Sequence[Words]) -> list[float]:
        text = Sentences.from_ids(map(self.stored.vocabulary.encode, captions))
        found = np.zeros(len(text))
        for rows in scoring_batches(text.lengths):
            found[rows] = self._likelihood(text.padded(rows), features[rows].astype(np.float32))
        return found.tolist()

    @functools.cached_property
    def _likelihood(self) -> Callable[[np.ndarray, np.ndarray], tf.Tensor]:
        def total(ids: tf.Tensor, features: tf.Tensor) -> tf.Tensor:
            logits = self.as_policy(self.model).real_logits({"ids": ids, "features": features})
            return tf.reduce_sum(log_probabilities(logits, ids, ids != PAD), 1)

        signature = [IDS, tf.TensorSpec([None, self.stored.data["feature_size"]])]
        return tf.function(total, input_signature=signature, autograph=False)

    def examine(
        self, options: dict[str, Any], rewards: Rewards | None
    ) -> tuple[dict[str, Any], list[Sample]]:
        settings = CaptionScoringSettings.create(options)
        export = new_file(settings.export, "--export", ".json") if settings.export else None
        images, features = gallery = self.stored.gallery(settings.split)
        captions = self.captioner(features, settings.beam_size)
        references = [image.captions for image in images]
        scores = {
            **self.origin(),
            "split": settings.split,
            "train_images": self.stored.data["train_images"],
            "extractor": self.stored.data["extractor"],
            "features": self.settings.features,
            "beam_size": settings.beam_size,
            **self.policy_scores(held_out_inputs(gallery, self.stored.vocabulary), rewards),
            **score_captions(captions, ReferenceSet(references), intervals=True),
            **({"meteor": meteor(captions, references)} if settings.meteor else {}),
        }
        if settings.outside:
            real = self._lines([group[0] for group in references])
            scores |= language_judge(settings.lm_judge).scores(self._lines(captions), real)
        if export:  # last, so that a failed scoring leaves nothing to block its retry
            lines = map(self.stored.tokenizer.join, captions)
            write_results(export, {i.id: line for i, line in zip(images, lines, strict=True)})
        # All of them, since the report shows those whose pictures it finds.
        return scores, captioned(images, captions, self.stored.tokenizer)
