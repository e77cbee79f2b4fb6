"""The settings of the classifier that judges labelled text."""

import dataclasses

from guider.runs.options import Options, option


@dataclasses.dataclass(frozen=True, kw_only=True)
class ClassifierSettings(Options):
    classifier_steps: int = option(2000, "The most steps of each classifier.", low=0)
    classifier_size: int = option(96, "Its GRUs.", low=1, high=8192)
    classifier_layers: int = option(1, "Its GRU layers.", low=1, high=8)
    classifier_dropout: float = option(0.4, "Its dropout.", low=0, high=0.95)
    classifier_learning_rate: float = option(3e-3, "Its peak rate.", low=0, high=1)
    classifier_batch_size: int = option(128, "Its batch.", low=2, high=65_536)
