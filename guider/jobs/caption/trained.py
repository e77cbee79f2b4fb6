"""A trained captioner, opened from its run folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import tensorflow as tf

from guider import keywords
from guider.data.files import user_path
from guider.data.pictures import picture_at, pixels
from guider.data.saving import new_file
from guider.engine import saved_model
from guider.engine.batching import chunks
from guider.engine.trained import TrainedRun
from guider.errors import UserError
from guider.jobs.caption import resnet
from guider.jobs.caption.decoding import Captioner, captioned
from guider.jobs.caption.features import BATCH
from guider.jobs.caption.files import write_results
from guider.jobs.caption.model import CaptionModel
from guider.jobs.caption.policy import CaptionPolicy, held_out_inputs
from guider.jobs.caption.run import StoredCaptionRun
from guider.jobs.caption.settings import BeamSettings, CaptionScoringSettings
from guider.metrics.captions import ReferenceSet, score_captions
from guider.metrics.meteor import meteor
from guider.results import CaptionScores
from guider.runs.documented import with_keywords
from guider.runs.rewards import Rewards
from guider.runs.samples import Sample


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
        extractor, parts = self.stored.extractor, []
        for rows in chunks(len(paths), BATCH):
            pictures = [picture_at(user_path(path)) for path in paths[rows]]
            batch = np.stack([pixels(name, read()) for name, read in pictures])
            # Rounded as a features file is, so that both give the same caption.
            parts.append(resnet.extract(extractor, batch).astype(np.float16))
        return self._written(np.concatenate(parts), options) if parts else []

    @with_keywords(BeamSettings)
    def caption_features(
        self, features_file: str | Path, **options: Unpack[keywords.Caption]
    ) -> dict[str, str]:
        """The caption of each name in a file from guider.features."""
        found = self.stored.features_in(user_path(features_file))
        return dict(zip(found.names, self._written(found.values, options), strict=True))

    def _written(self, features: np.ndarray, options: Mapping[str, Any]) -> list[str]:
        if features.shape[1] != self.stored.data["feature_size"]:
            raise UserError(f"This run was not trained on {self.stored.extractor}'s features.")
        captions = self.captioner(features, BeamSettings.create(options).beam_size)
        return list(map(self.stored.tokenizer.join, captions))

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
        if export:  # last, so that a failed scoring leaves nothing to block its retry
            lines = map(self.stored.tokenizer.join, captions)
            write_results(export, {i.id: line for i, line in zip(images, lines, strict=True)})
        # All of them, since the report shows those whose pictures it finds.
        return scores, captioned(images, captions, self.stored.tokenizer)
