"""What a job tells the stage loop about each stage of its training."""

import abc
import dataclasses
from collections.abc import Mapping, Sequence

from guider.engine.batching import Batches
from guider.engine.cluster import Logs
from guider.engine.optimizer import Adam

History = Sequence[Mapping[str, float]]


@dataclasses.dataclass(frozen=True)
class Validation:
    score: float | None  # higher is better; None may never be chosen as the best
    metrics: dict[str, float]
    samples: Sequence[str] = ()
    stop: bool = False  # the stage's own stopping rule has been met


class Stage(abc.ABC):
    name: str
    time_share: float  # of --max_minutes, relative to the other stages
    steps: int  # unless a cap, the budget or early stopping ends it sooner
    validate_every: int
    optimizers: Sequence[Adam]
    # Also validate the weights that the stage starts from, for comparison only.
    validates_start = False

    def run_for_epochs(self, epochs: int, batches: Batches, least: int = 300) -> None:
        """Validates about once an epoch. A small corpus gets enough steps to learn something."""
        self.steps = max(epochs * batches.per_epoch, least)
        self.validate_every = min(max(batches.per_epoch, 100), 2000)

    @abc.abstractmethod
    def step(self, step: int, fraction: float) -> Logs:
        """One update. `fraction` runs from 0 to 1 over the stage, and drives its schedules."""

    @abc.abstractmethod
    def validate(self, history: History) -> Validation:
        """`history` has the step and metrics of this stage's earlier validations."""
