"""Joins a cluster before anything else can use TensorFlow, as reading some data sets does."""

from guider.runs.settings import TrainingSettings
from guider.runs.workers import is_chief


def join_cluster(settings: TrainingSettings) -> None:
    if settings.strategy == "multi_worker":
        is_chief(settings.strategy)  # refuses a bad TF_CONFIG before the wait for TensorFlow
        from guider.engine.cluster import multi_worker_strategy

        multi_worker_strategy()
