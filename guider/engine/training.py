"""Takes a job from its settings to a finished run folder."""

import contextlib
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import keras

from guider.engine.cluster import Cluster
from guider.engine.loop import Trainer
from guider.engine.stage import Stage
from guider.runs.folder import RunFolder
from guider.runs.settings import TrainingSettings

log = logging.getLogger(__name__)


class Job(Protocol):
    @property
    def model(self) -> keras.Model: ...

    @property
    def stages(self) -> Sequence[Stage]: ...


def train_job(
    name: str,
    settings: TrainingSettings,
    folder: RunFolder,
    description: Mapping[str, Any],
    store_data: Callable[[], None],
    build: Callable[[Cluster], Job],
) -> None:
    """Starts the run, or resumes it. Only the chief writes, and all return when it has."""
    cluster = Cluster(settings)
    with folder.claimed() if cluster.is_chief else contextlib.nullcontext():
        if cluster.is_chief and not folder.started:
            store_data()
            folder.start(name, description)
        job = build(cluster)
        log.info(
            "Training in %s: %s, replicas: %d.", folder.path, cluster.precision, cluster.replicas
        )
        Trainer(job.model, job.stages, folder, cluster, settings).run()
    cluster.agree([0])
