"""What a job tells the stage loop about each stage of its training."""

import abc
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Literal

import keras
import tensorflow as tf

from guider.engine.batching import Batches
from guider.engine.cluster import Batch, Cluster, Logs
from guider.engine.noise import Noise
from guider.engine.optimizer import Adam
from guider.runs.samples import Sample

History = Sequence[Mapping[str, float]]


@dataclasses.dataclass(frozen=True)
class Validation:
    score: float | None  # higher is better; None may never be chosen as the best
    metrics: dict[str, float]
    samples: Sequence[Sample] = ()
    stop: bool = False  # the stage's own stopping rule has been met
    reliable: bool = True  # False for a reward model that is no better than chance


class Stage(abc.ABC):
    name: str
    time_share: float  # of --max_minutes, relative to the other stages
    steps: int  # unless a cap, the budget or early stopping ends it sooner
    validate_every: int
    optimizers: list[Adam]
    # Also validate the weights that the stage starts from. They are kept if it does no better.
    validates_start = False
    needs_reward_model = False  # it is skipped if time ran out before that was reliable

    # When further training has improved an earlier stage, this one starts again from there, or, if
    # it `keeps_own_weights`, goes on with those that it trains. Its old checkpoint then:
    #   competes: stays as it is, until the new attempt has a higher score;
    #   rescored: joins the earlier stage's new weights, since its score depends on them;
    #   dropped: goes, since its score cannot be compared.
    keeps_own_weights = False
    old_checkpoint: Literal["competes", "rescored", "dropped"] = "competes"

    def run_for_epochs(self, epochs: int, batches: Batches, least: int = 300) -> None:
        """Validates about once an epoch. A small corpus gets enough steps to learn something."""
        self.steps = max(epochs * batches.per_epoch, least)
        self.validate_every = min(max(batches.per_epoch, 100), 2000)

    def trains(
        self,
        weights: Sequence[keras.Variable],
        rate: float,
        cluster: Cluster,
        signature: Mapping[str, tf.TensorSpec],
        rows: int | None = None,
    ) -> None:
        """Makes the stage's optimiser, and compiles `learn` for batches of that signature."""
        self.optimizer = Adam(self.name, weights, rate, cluster.clip_norm)
        self.optimizers = [self.optimizer]
        self.update = cluster.compile(self.name, self.learn, signature, rows)

    @property
    def weight_names(self) -> list[str]:
        return [name for optimizer in self.optimizers for name in optimizer.weight_names]

    @property
    def optimizer_state(self) -> dict[str, tf.Variable]:
        return {name: part for adam in self.optimizers for name, part in adam.state.items()}

    def step(self, step: int, fraction: float) -> Logs:
        """One update. `fraction` runs from 0 to 1 over the stage, and drives its schedules."""
        return self.update(self.batch(step, fraction), step, fraction)

    @abc.abstractmethod
    def batch(self, step: int, fraction: float) -> Batch:
        """The global batch, which depends on nothing else."""

    @abc.abstractmethod
    def learn(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> Logs:
        """One replica's part of an update."""

    @abc.abstractmethod
    def validate(self, history: History) -> Validation:
        """`history` has the step and metrics of this stage's earlier validations."""
