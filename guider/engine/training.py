"""Takes a job from its settings to a finished run folder."""

import contextlib
import logging
from collections.abc import Callable, Sequence
from typing import Protocol

from guider.engine.checkpoints import restore
from guider.engine.cluster import Cluster
from guider.engine.inheritance import inherit
from guider.engine.loop import Trainer
from guider.engine.stage import Stage, lasting_optimizers
from guider.errors import UserError
from guider.nn.layers import Network
from guider.runs.folder import START, Checkpoint
from guider.runs.setup import Setup

log = logging.getLogger(__name__)

_FEWEST_STEPS_BETWEEN = 10  # validations


class Training(Protocol):
    """A job's fresh model and its stages."""

    @property
    def model(self) -> Network: ...

    @property
    def stages(self) -> Sequence[Stage]: ...

    def build_model(self, words: int, labels: int) -> Network: ...


def _starting_weights(setup: Setup, job: Training) -> Checkpoint | None:
    if setup.start is None:
        return setup.folder.read_checkpoint(START) if setup.parent else None
    words, (parent, stage, step, _) = setup.corpus.vocabulary.words, setup.start.checkpoint
    arrays = inherit(job.model, job.build_model, setup.start, words, setup.labels)
    how = f"It takes over: {', '.join(setup.inherited)}" if setup.inherited else "Fine-tuning"
    for adam in lasting_optimizers([x for x in job.stages if x.name in setup.inherited]):
        arrays |= {key: parent[key] for key in adam.state.keys() & parent.keys()}
    new = len(words) - len(setup.start.words)
    log.info(
        "Starting from %s, %s step %d. %s. New words: %d.",
        setup.start.record["name"],
        stage,
        step,
        how,
        new,
    )
    return Checkpoint(arrays, stage, step)


def train_job(setup: Setup, build: Callable[..., Training]) -> None:
    """Starts the run, or goes on with it. Only the chief writes, and all return when it has.

    `build` takes the settings, the corpus, the cluster and the plugins.
    """
    folder, cluster = setup.folder, Cluster(setup.settings)
    with folder.claimed() if cluster.is_chief else contextlib.nullcontext():
        job = build(setup.settings, setup.corpus, cluster, setup.plugins, **setup.extras)
        if start := _starting_weights(setup, job):
            restore(job.model.named_weights(), start.arrays)
            for adam in lasting_optimizers(job.stages):
                adam.restore(start.arrays)
        stages = [stage for stage in job.stages if stage.name not in setup.inherited]
        if start and not setup.inherited:
            for stage in stages:
                stage.validates_start = True
                # A trained model overfits a small text within a few epochs.
                each_epoch = max(stage.epoch_steps or stage.validate_every, _FEWEST_STEPS_BETWEEN)
                stage.validate_every = min(stage.validate_every, each_epoch)
        if cluster.is_chief and folder.holds_work():
            setup.needs_training()  # another command may have begun a run here in the meantime
        elif cluster.is_chief:
            folder.clear()
            setup.store()
            if start:
                folder.write_checkpoint(START, start)
            setup.describe()
        cluster.agree([0])
        trainer = Trainer(job.model, stages, folder, cluster, setup.settings)
        if setup.inherited and not start and not trainer.has_weights_to_go_on_from():
            raise UserError(
                f"{folder.path} does not hold the weights that it started from, so it cannot go "
                "on. Give the same --init_from with another --run_dir."
            )
        trainer.run(before_training=setup.describe)
    cluster.agree([0])
