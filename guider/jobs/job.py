"""What the commands need to know of a job. Its TensorFlow parts are named, and imported late."""

import dataclasses
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from guider.errors import UserError
from guider.reporting.summaries import Presentation
from guider.runs.folder import RunFolder
from guider.runs.options import Options
from guider.runs.plugins import take_plugins
from guider.runs.settings import DataSettings, LoadingSettings, OwnCodeSettings
from guider.runs.setup import Corpus, Request, Setup
from guider.runs.stored import StoredRun
from guider.runs.workers import is_chief


@dataclasses.dataclass(frozen=True, kw_only=True)
class Job:
    stored: type[StoredRun[Any]]
    data_settings: type[DataSettings]
    scoring_settings: type[Options]
    load_corpus: Callable[[Any], Corpus]
    set_up: Callable[[Request[Any]], Setup]
    training: str  # module:class
    trained: str
    presentation: Presentation
    columns: Sequence[str] = ()  # of its examples, where a file of them is a table
    telling_flags: Sequence[str] = ()  # which no other job has
    # For scoring any system's files, with no run.
    file_settings: Sequence[type[Options]] = ()
    score_files: Callable[..., Mapping[str, Any]] | None = None

    @property
    def name(self) -> str:
        return self.stored.job

    def request(self, options: Mapping[str, Any]) -> Request[Any]:
        request = Request(self.stored, options)
        if request.settings.strategy == "multi_worker":
            is_chief("multi_worker")  # refuses a bad TF_CONFIG before the wait for TensorFlow
            # Before anything else uses TensorFlow, as reading some data sets does.
            from guider.engine.cluster import multi_worker_strategy

            multi_worker_strategy()
        return request

    def train(self, setup: Setup) -> Path:
        if setup.needs_training():
            from guider.engine.training import train_job

            train_job(setup, pkgutil.resolve_name(self.training))
        return setup.folder.path

    def open(self, folder: RunFolder, options: Mapping[str, Any]) -> StoredRun[Any]:
        """With the user's own classes among `options`."""
        names, plugins = take_plugins(OwnCodeSettings.own(options))
        stored = self.stored(folder, plugins)
        for flag in OwnCodeSettings.names():
            own = getattr(stored.settings, flag, None)
            if flag == "generator" and getattr(stored.settings, "pretrained", False):
                continue  # any copy will do, and its weights are checked when they are needed
            if own and flag != "model":
                plugins.given(flag, own)
            elif names.get(flag) not in (None, own):
                raise UserError(f"{folder.path} was not trained with --{flag}={names[flag]}.")
        return stored

    def load(self, options: Mapping[str, Any]) -> Any:
        rest = {k: v for k, v in options.items() if k not in OwnCodeSettings.names()}
        settings = LoadingSettings.create(rest)
        stored = self.open(settings.folder(), options)
        checkpoint = stored.checkpoint(settings.checkpoint)
        return pkgutil.resolve_name(self.trained)(stored, checkpoint, settings.precision)
