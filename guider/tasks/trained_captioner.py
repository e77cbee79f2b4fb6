"""A trained captioner, opened from its run folder."""

from pathlib import Path
from typing import Any

import numpy as np

from guider.data.caption_files import write_results
from guider.data.features import BATCH
from guider.data.files import user_path
from guider.data.pictures import picture_at, pixels
from guider.data.saving import new_file
from guider.engine.batching import chunks
from guider.engine.trained import TrainedRun
from guider.errors import UserError
from guider.metrics.captions import ReferenceSet, score_captions
from guider.metrics.meteor import meteor
from guider.models import resnet
from guider.models.caption_model import CaptionModel
from guider.runs.caption_run import StoredCaptionRun
from guider.runs.caption_settings import BeamSettings, CaptionScoringSettings
from guider.runs.samples import Sample
from guider.tasks.captioner import Captioner, captioned


class TrainedCaptioner(TrainedRun[StoredCaptionRun]):
    """Its methods take the flags of guider.caption and guider.evaluate as keywords."""

    def build(self) -> CaptionModel:
        vocabulary, data = self.stored.vocabulary, self.stored.data
        model = CaptionModel(self.settings, len(vocabulary), data["feature_size"])
        self.captioner = Captioner(model, vocabulary, data["longest_sentence"], self.precision)
        return model

    def caption(self, *paths: str | Path, **options: Any) -> list[str]:
        """One caption for each picture file, through the extractor that the run was trained on."""
        extractor, parts = self.stored.extractor, []
        for rows in chunks(len(paths), BATCH):
            pictures = [picture_at(user_path(path)) for path in paths[rows]]
            batch = np.stack([pixels(name, read()) for name, read in pictures])
            # Rounded as a features file is, so that both give the same caption.
            parts.append(resnet.extract(extractor, batch).astype(np.float16))
        return self._written(np.concatenate(parts), options) if parts else []

    def caption_features(self, features_file: str | Path, **options: Any) -> dict[str, str]:
        """The caption of each name in a file from guider.features."""
        found = self.stored.features_in(user_path(features_file))
        return dict(zip(found.names, self._written(found.values, options), strict=True))

    def _written(self, features: np.ndarray, options: dict[str, Any]) -> list[str]:
        if features.shape[1] != self.stored.data["feature_size"]:
            raise UserError(f"This run was not trained on {self.stored.extractor}'s features.")
        captions = self.captioner(features, BeamSettings.create(options).beam_size)
        return list(map(self.stored.tokenizer.join, captions))

    def examine(self, options: dict[str, Any]) -> tuple[dict[str, Any], list[Sample]]:
        settings = CaptionScoringSettings.create(options)
        export = new_file(settings.export, "--export", ".json") if settings.export else None
        images, features = self.stored.gallery(settings.split)
        captions = self.captioner(features, settings.beam_size)
        references = [image.captions for image in images]
        scores = {
            **self.origin(),
            "split": settings.split,
            "train_images": self.stored.data["train_images"],
            "extractor": self.stored.data["extractor"],
            "features": self.settings.features,
            "beam_size": settings.beam_size,
            **score_captions(captions, ReferenceSet(references), intervals=True),
            **({"meteor": meteor(captions, references)} if settings.meteor else {}),
        }
        if export:  # last, so that a failed scoring leaves nothing to block its retry
            lines = map(self.stored.tokenizer.join, captions)
            write_results(export, {i.id: line for i, line in zip(images, lines, strict=True)})
        # All of them, since the report shows those whose pictures it finds.
        return scores, captioned(images, captions, self.stored.tokenizer)
