"""Takes a job from its settings to a finished run folder."""

import contextlib
import logging
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import keras

from guider.engine.checkpoints import named_weights, restore
from guider.engine.cluster import Cluster
from guider.engine.loop import Trainer
from guider.engine.stage import Stage
from guider.runs.stored import Setup

log = logging.getLogger(__name__)


class Job(Protocol):
    @property
    def model(self) -> keras.Model: ...

    @property
    def stages(self) -> Sequence[Stage]: ...


def train_job(setup: Setup, build: Callable[[Any, Any, Cluster], Job]) -> None:
    """Starts the run, or resumes it. Only the chief writes, and all return when it has.

    `build` takes the settings, the corpus and the cluster.
    """
    folder, cluster = setup.folder, Cluster(setup.settings)
    with folder.claimed() if cluster.is_chief else contextlib.nullcontext():
        if cluster.is_chief and not folder.started:
            setup.start()
        job = build(setup.settings, setup.corpus, cluster)
        if setup.weights is not None:
            own = named_weights(job.model).items()
            restore({name: part for name, part in own if name in setup.weights}, setup.weights)
        log.info(
            "Training in %s: %s, replicas: %d.", folder.path, cluster.precision, cluster.replicas
        )
        stages = [stage for stage in job.stages if stage.name not in setup.inherited]
        Trainer(job.model, stages, folder, cluster, setup.settings).run()
    cluster.agree([0])
