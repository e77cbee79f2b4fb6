"""What a job tells the stage loop about each stage of its training."""

import abc
import dataclasses
import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import numpy as np
import tensorflow as tf

from guider.engine.batching import Batches, widened
from guider.engine.cluster import Cluster
from guider.engine.logs import Logs, StepLogs
from guider.engine.optimizer import Adam
from guider.engine.step import Batch, Columns, Drawing, Losses, Update, spec_of
from guider.nn.layers import Network, Weights
from guider.nn.noise import Noise
from guider.runs.folder import Arrays
from guider.runs.samples import Sample
from guider.runs.settings import AdversarialSettings

_FEWEST_STEPS_BETWEEN = 25  # validations

History = Sequence[Mapping[str, float]]


@dataclasses.dataclass(frozen=True)
class Validation:
    score: float | None  # higher is better; None may never be chosen as the best
    metrics: dict[str, float]
    samples: Sequence[Sample] = ()
    stop: bool = False  # the stage's own stopping rule has been met
    reliable: bool = True  # False for a reward model that is no better than chance


class Stage(abc.ABC):
    """A step is `batch`, then `draw`, `assess` and `on_host` if the stage has them, then `loss`."""

    name: str
    time_share: float  # of --max_minutes, relative to the other stages
    steps: int  # unless a cap, the budget or early stopping ends it sooner
    validate_every: int
    epoch_steps: int | None = None
    patience: float = math.inf  # validations without a gain, if fewer than --patience
    draws_from: Sequence[str] = ()  # the only columns that `draw` reads, if others vary in width
    # Samples are drawn with room for the longest sentence. Most batches fit a narrower width.
    sample_widths: Sequence[int] = ()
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

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.optimizers: list[Adam] = []  # one for each of its losses
        self.rival: Stage | None = None  # which takes turns with it
        draws = type(self).draw is not Stage.draw
        self.drawing = Drawing(self.name, cluster, self.draw) if draws else None
        assesses = type(self).assess is not Stage.assess
        self.assessing = Drawing(self.name, cluster, self.assess) if assesses else None
        self.update = Update(self.name, cluster, self.loss, self.optimizers)

    def run_for_epochs(self, epochs: int, batches: Batches, least: int = 300) -> None:
        """Validates about once an epoch. A small corpus gets enough steps to learn something."""
        self.steps, self.validate_every = max(epochs * batches.per_epoch, least), 2000
        self.validate_each_epoch(batches.per_epoch)

    def validate_each_epoch(self, epoch_steps: int) -> None:
        """If that is more often, since a small corpus is overfitted within a few."""
        self.epoch_steps = epoch_steps
        self.validate_every = min(self.validate_every, max(epoch_steps, _FEWEST_STEPS_BETWEEN))

    def stop_when_overfitted(self, epoch_steps: int) -> None:
        """Validates at least once an epoch, and ends after two epochs without a gain."""
        self.validate_each_epoch(epoch_steps)
        self.patience = max(2, math.ceil(2 * epoch_steps / self.validate_every))

    def trains(
        self, *networks: Network | None, rate: float, name: str | None = None, lasting: bool = False
    ) -> None:
        """Adds an optimiser for those networks."""
        weights: Weights = {}
        for network in filter(None, networks):
            weights |= network.named_weights(trainable_only=True)
        adam = Adam(name or self.name, weights, rate, self.cluster.clip_norm, lasting)
        self.optimizers.append(adam)

    def takes_turns_with(self, rival: "Stage", settings: AdversarialSettings) -> None:
        self.rival, self._round = rival, (settings.generator_steps, settings.discriminator_steps)

    @property
    def pieces(self) -> list[Drawing | Update]:
        """Its compiled parts, in the order of a step."""
        return [piece for piece in (self.drawing, self.assessing, self.update) if piece]

    @property
    def all_optimizers(self) -> list[Adam]:
        return self.optimizers + (self.rival.optimizers if self.rival else [])

    @property
    def weight_names(self) -> list[str]:
        """With the optimiser state that lasts as they do."""
        lasting = (name for adam in self.all_optimizers if adam.lasting for name in adam.state)
        return [*(name for adam in self.all_optimizers for name in adam.weights), *lasting]

    @property
    def optimizer_state(self) -> dict[str, tf.Variable]:
        return {name: part for adam in self.all_optimizers for name, part in adam.state.items()}

    def begin(self, start: Callable[[], Arrays]) -> None:  # noqa: B027
        """Before its steps, on resuming too. `start()` gives the weights that it began from."""

    def fall_back(self) -> str | None:
        """Sets the weights to a simpler model that its checkpoint must beat, and names that."""
        return None

    def step(self, step: int, fraction: float) -> StepLogs:
        """One update, and then the rival's turn if that ends a round.

        `fraction` runs from 0 to 1 over the stage, and drives its schedules.
        """
        logs = self.own_step(step, fraction)
        if not self.rival:
            return logs
        (own_steps, turns), last = self._round, StepLogs()
        rounds, into_round = divmod(step + 1, own_steps)
        # Far from the rival's own steps, so that it sees other batches and samples.
        first = zlib.crc32(self.name.encode()) + (rounds - 1) * turns
        for rival_step in () if into_round else range(first, first + turns):
            last = self.rival.step(rival_step, fraction)
        return logs.joined(last, "discriminator_")

    def own_step(self, step: int, fraction: float) -> StepLogs:
        columns, specs = self.batch(step, fraction), dict[str, tf.TensorSpec]()
        if self.drawing:
            needed = {name: columns[name] for name in self.draws_from or columns}
            drawn, specs = self.drawing(needed, step), dict(self.drawing.specs)
            columns = self._trimmed(columns | drawn)
            if self.assessing:
                given = {name: columns[name] for name in needed | drawn}
                columns |= self.assessing(given, step, specs)
                specs |= self.assessing.specs
        more = self.on_host(columns, step)
        specs |= {name: spec_of(column, by_word=True) for name, column in more.items()}
        return self.update(columns | more, step, fraction, specs)

    def _trimmed(self, columns: Columns) -> Columns:
        """If either the samples or the real "ids" are wide, both are, so few shapes compile."""
        if len(self.sample_widths) < 2:
            return columns
        (usual, widest), samples = self.sample_widths, np.asarray(columns["samples"])
        real = {name: columns[name] for name in columns.keys() & {"ids"}}
        if samples[:, usual:].any() or any(ids.shape[1] > usual for ids in real.values()):
            return columns | {name: widened(ids, widest) for name, ids in real.items()}
        return columns | {"samples": samples[:, :usual]}

    @abc.abstractmethod
    def batch(self, step: int, fraction: float) -> Columns:
        """The whole batch, which depends on nothing else. Its widths are from a small set."""

    def draw(self, batch: Batch, noise: Noise) -> Columns:
        """More columns for this replica's rows, with no gradient. It is compiled."""
        return {}

    def assess(self, batch: Batch, noise: Noise) -> Columns:
        """Like `draw`, from what that read and drew. Samples may have lost some padding."""
        return {}

    def on_host(self, columns: Columns, step: int) -> Columns:
        """More columns for the whole batch, from Python."""
        return {}

    @abc.abstractmethod
    def loss(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> tuple[Losses, Logs]:
        """This replica's share of the batch's loss, and logs with a `loss`. It is compiled."""

    @abc.abstractmethod
    def validate(self, history: History) -> Validation:
        """`history` has the step and metrics of this stage's earlier validations."""


def lasting_optimizers(stages: Sequence[Stage]) -> list[Adam]:
    found = (adam for stage in stages for adam in stage.all_optimizers if adam.lasting)
    return list(dict.fromkeys(found))
