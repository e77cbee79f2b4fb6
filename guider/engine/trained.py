"""A trained model, opened from its run folder."""

import abc
from typing import Any, Generic, TypeVar

import keras

from guider.engine import devices
from guider.engine.checkpoints import named_weights, restore
from guider.runs.samples import Sample
from guider.runs.stored import StoredRun

Stored = TypeVar("Stored", bound=StoredRun[Any])


class TrainedRun(abc.ABC, Generic[Stored]):
    def __init__(self, stored: Stored, checkpoint: str, precision: str = "auto") -> None:
        devices.set_up()
        self.stored, self.run_dir, self.settings = stored, stored.folder.path, stored.settings
        self.precision = devices.resolve_precision(precision)
        self.model = self.build()
        arrays, self.stage, self.step, _ = stored.folder.read_checkpoint(checkpoint)
        restore(named_weights(self.model), arrays)

    def evaluate(self, **options: Any) -> dict[str, Any]:
        """Scores the model, and keeps the scores in the run folder for the report."""
        scores, samples = self.examine(options)
        if "stage" in scores:  # and not another system's files
            self.stored.folder.keep_evaluation(scores, samples)
        return scores

    @abc.abstractmethod
    def examine(self, options: dict[str, Any]) -> tuple[dict[str, Any], list[Sample]]:
        """The scores on held-out data, and output to show beside them."""

    def origin(self) -> dict[str, Any]:
        return {"model": self.settings.model, "stage": self.stage, "step": self.step}

    @abc.abstractmethod
    def build(self) -> keras.Model:
        """Makes the model with fresh weights, and whatever samples from it."""
