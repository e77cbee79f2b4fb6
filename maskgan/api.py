"""The Python interface: train, load and augment. Keywords are the commands' flags."""

from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from guider import keywords
from guider.data.in_memory import as_files
from guider.data.labelled import LabelledCorpus
from guider.data.saving import new_file
from guider.data.table_writer import table_format, write_table
from guider.errors import UserError
from guider.runs.documented import with_keywords
from guider.runs.settings import LoadingSettings
from maskgan import run
from maskgan.augment_input import InputRows
from maskgan.job import JOB
from maskgan.settings import AugmentSettings, MaskGanSettings

if TYPE_CHECKING:
    from maskgan.trained import TrainedMaskGan

__all__ = ["UserError", "augment", "load", "train"]


@with_keywords(MaskGanSettings)
def train(
    corpus: LabelledCorpus | None = None, /, **options: Unpack[keywords.TrainMaskGan]
) -> Path:
    """Trains through every stage, or goes on, and returns the run folder.

    A `corpus` from `maskgan.run.load_corpus` saves reading the same data for each of many runs.
    """
    with as_files(options, JOB.columns) as flags:
        setup = run.set_up(JOB.request(flags), corpus)
    return JOB.train(setup)


@with_keywords(LoadingSettings)
def load(run_dir: str | Path, **options: Unpack[keywords.Load]) -> "TrainedMaskGan":
    """Opens a run, for its `fill` and `evaluate`."""
    return JOB.load({"run_dir": run_dir, **options})


@with_keywords(AugmentSettings)
def augment(
    run_dir: str | Path,
    checkpoint: str | None = None,
    precision: str = "auto",
    **options: Unpack[keywords.Augment],
) -> int:
    """Writes new examples like those of `input` to `output`, and returns their number."""
    with as_files(options, JOB.columns) as flags:
        settings = AugmentSettings.create(flags)
        stored = run.StoredMaskGanRun(LoadingSettings.create({"run_dir": run_dir}).folder())
        if not (settings.input and settings.output):
            raise UserError("Give both --input and --output.")
        source, target = Path(settings.input), new_file(settings.output, "--output")
        table_format(target)
        real = InputRows(source, settings, stored)
    for label in {example.label for example in real.examples}:
        stored.label_id(label)
    if (settings.span or 0) >= stored.settings.length:
        raise UserError(f"--span must be less than this run's length of {stored.settings.length}.")
    trained = load(run_dir, checkpoint=checkpoint, precision=precision)
    from maskgan import augmentation

    texts = augmentation.augment(trained, real.examples, settings)
    return write_table(target, real.new_rows(texts), real.header)
