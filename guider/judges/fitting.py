"""The one way to fit a judge."""

import contextlib
import dataclasses
import tempfile
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from guider.data.labelled import Documents
from guider.data.sentences import fingerprint
from guider.data.splits import held_out_rows
from guider.engine.checkpoints import restore
from guider.engine.cluster import Cluster
from guider.engine.loop import Trainer
from guider.engine.stage import Stage
from guider.nn.layers import Network
from guider.runs.folder import RunFolder
from guider.runs.judge_settings import JudgeSettings
from guider.runs.options import changed
from guider.runs.settings import TrainingSettings
from guider.runs.stored import StoredRun

SEED = 1_000_003  # not one that the judged model is likely to have


class JudgeTrainingSettings(TrainingSettings):
    seed: int = changed(TrainingSettings, "seed", SEED)
    batch_size: int = changed(TrainingSettings, "batch_size", 128)
    patience: int = changed(TrainingSettings, "patience", 2)
    judge_steps: int = changed(JudgeSettings, "judge_steps", JudgeSettings.default("judge_steps"))


@dataclasses.dataclass(frozen=True)
class Home:
    """Where judges are kept, and the run whose training text they learn from."""

    folder: RunFolder
    run: StoredRun[Any]

    @classmethod
    def of(cls, run: StoredRun[Any], settings: JudgeSettings) -> "Home":
        return cls(RunFolder(settings.judge_dir or run.folder.path / "judges", "--judge_dir"), run)

    def checked(self, settings: JudgeTrainingSettings) -> JudgeTrainingSettings:
        """The settings of the judges that are there, if those fit the run, or else `settings`."""
        self.folder.check_usable()
        if not self.folder.holds_work():
            return settings
        stored = self.folder.describe("judges")
        own = JudgeTrainingSettings(**stored["settings"])
        self.folder.check_same(stored, self.identity(own.replace(judge_steps=settings.judge_steps)))
        return own

    def identity(self, settings: TrainingSettings) -> dict[str, Any]:
        tokenizer = dataclasses.asdict(self.run.tokenizer)
        return {"settings": settings.lasting(), "tokenizer": tokenizer, "data": self.run.data}


def fit(
    model: Network,
    stages: Callable[[Cluster], Sequence[Stage]],
    settings: JudgeTrainingSettings,
    home: Home | None = None,
) -> None:
    """Leaves `model` with the weights that validate best. With a `home`, it is trained once."""
    with contextlib.ExitStack() as stack:
        if home is None:
            folder = RunFolder(stack.enter_context(tempfile.TemporaryDirectory()))
        else:
            folder, settings = home.folder, home.checked(settings)
            if (progress := folder.surviving_progress()).finished:
                *_, last = progress.stages
                return restore(model.named_weights(), folder.read_checkpoint(last).arrays)
            stack.enter_context(folder.claimed())
            origin: dict[str, object] = {"chosen": [], "parent": None, "inherited": []}
            folder.start("judges", home.identity(settings) | origin)
        cluster = Cluster(settings)
        Trainer(model, stages(cluster), folder, cluster, settings, quiet=home is None).run()


def split_for_fitting(text: Documents) -> tuple[Documents, Documents]:
    """Judges validate on a part of the training text, so their scores on held-out text are fair."""
    marks = [fingerprint([text.texts[row].tobytes().hex()]) for row in range(len(text))]
    held = held_out_rows(np.array(marks, np.uint64), "valid")
    return text.where(~held), text.where(held)
