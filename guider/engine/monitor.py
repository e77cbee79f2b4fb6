"""Shows a stage as it runs: a progress bar, log lines and TensorBoard."""

import contextlib
import logging
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import tensorflow as tf
from tensorboard.plugins.hparams.summary_v2 import hparams
from tqdm import tqdm

from guider.engine.stage import Validation
from guider.errors import UserError
from guider.runs.samples import as_line

log = logging.getLogger(__name__)

_IN_THE_BAR = ("loss", "reward", "policy_kl", "policy_loss")
# A validation's line shows the first few of these that it has. The rest are in TensorBoard.
_HEADLINES = (
    "reward", "policy_kl", "cider", "accuracy", "nll", "nll_oracle", "bleu_4", "self_bleu_4",
    "source_bleu", "discriminator_accuracy", "perplexity", "sample_perplexity", "lm_perplexity",
    "kl", "loss",
)  # fmt: skip
_MOST_FIGURES = 4


def headline(metrics: Mapping[str, float]) -> str:
    keys = [key for key in _HEADLINES if key in metrics] or list(metrics)
    return ", ".join(f"{key} {metrics[key]:.4g}" for key in keys[:_MOST_FIGURES])


def write_hparams(
    folder: Path, settings: Mapping[str, object], scores: Mapping[str, float]
) -> None:
    """A row of TensorBoard's HParams tab."""
    writer = tf.summary.create_file_writer(str(folder))
    with contextlib.closing(writer), writer.as_default():
        hparams({name: value for name, value in settings.items() if value is not None})
        for name, value in scores.items():
            tf.summary.scalar(f"final/{name}", value, 0)


class Monitor:
    """Without a `folder`, it writes nothing, and shows only a passing bar on a terminal."""

    def __init__(self, stage: str, step: int, planned: int, folder: Path | None) -> None:
        self._stage, self._logs = stage, folder
        with self._writing():
            self._writer = tf.summary.create_file_writer(str(folder)) if folder else None
        self._bar = tqdm(
            desc=stage, initial=step, total=planned, unit="step", smoothing=0.02,
            disable=False if folder else None, leave=bool(folder),
            mininterval=0.5 if sys.stderr.isatty() else 30,
        )  # fmt: skip

    def stepped(self, planned: int) -> None:
        self._bar.total = planned
        self._bar.update()

    def trained(self, step: int, logs: Mapping[str, float]) -> None:
        self._scalars(self._stage, step, logs)
        shown = {name: f"{logs[name]:.3g}" for name in _IN_THE_BAR if name in logs}
        self._bar.set_postfix(shown, refresh=False)

    def validated(self, step: int, validation: Validation) -> None:
        if self._writer is None:
            return
        self._scalars(f"{self._stage}_validation", step, validation.metrics)
        # TensorBoard renders Markdown, in which indented lines are left as they are.
        lines = (line for sample in validation.samples for line in as_line(sample).splitlines())
        with self._writing(), self._writer.as_default():
            if block := "".join(f"    {line}\n" for line in lines):
                tf.summary.text(f"{self._stage}_samples", block, step)
        with tqdm.external_write_mode(sys.stderr):
            log.info("%s, step %d: %s", self._stage, step, headline(validation.metrics))

    def close(self) -> None:
        self._bar.close()
        if self._writer is not None:
            with self._writing():
                self._writer.close()

    def _scalars(self, group: str, step: int, values: Mapping[str, float]) -> None:
        # TensorFlow's no-op writer would pass them on to the caller's own default one.
        if self._writer is not None:
            with self._writing(), self._writer.as_default():
                for key, value in values.items():
                    tf.summary.scalar(f"{group}/{key}", value, step)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except tf.errors.OpError as error:
            raise UserError(
                f"Cannot write {self._logs}: is the disk full? The checkpoints are whole, and the "
                "same command resumes."
            ) from error
