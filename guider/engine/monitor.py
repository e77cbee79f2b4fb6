"""Shows a stage as it runs: a progress bar, log lines and TensorBoard."""

import logging
import sys
from collections.abc import Mapping
from pathlib import Path

import tensorflow as tf
from tqdm import tqdm

from guider.engine.stage import Validation

log = logging.getLogger(__name__)


class Monitor:
    """Without a `folder`, as on every worker but the chief, it shows and writes nothing."""

    def __init__(self, stage: str, step: int, planned: int, folder: Path | None) -> None:
        self._stage, self._silent = stage, folder is None
        self._writer = (
            tf.summary.create_noop_writer()
            if folder is None
            else tf.summary.create_file_writer(str(folder / "tensorboard"))
        )
        self._bar = tqdm(
            desc=stage, initial=step, total=planned, unit="step", smoothing=0.02,
            disable=self._silent, mininterval=0.5 if sys.stderr.isatty() else 30,
        )  # fmt: skip

    def stepped(self, planned: int) -> None:
        self._bar.total = planned
        self._bar.update()

    def trained(self, step: int, logs: Mapping[str, float]) -> None:
        self._scalars(self._stage, step, logs)
        self._bar.set_postfix(loss=f"{logs['loss']:.3f}", refresh=False)

    def validated(self, step: int, validation: Validation) -> None:
        self._scalars(f"{self._stage}_validation", step, validation.metrics)
        if validation.samples:
            # TensorBoard renders Markdown, in which indented lines are left as they are.
            block = "".join(f"    {line}\n" for line in validation.samples)
            with self._writer.as_default():
                tf.summary.text(f"{self._stage}_samples", block, step)
        self._writer.flush()
        if not self._silent:
            figures = ", ".join(f"{key} {value:.4g}" for key, value in validation.metrics.items())
            with tqdm.external_write_mode(sys.stderr):
                log.info("%s, step %d: %s", self._stage, step, figures)

    def close(self) -> None:
        self._bar.close()
        self._writer.close()

    def _scalars(self, group: str, step: int, values: Mapping[str, float]) -> None:
        with self._writer.as_default():
            for key, value in values.items():
                tf.summary.scalar(f"{group}/{key}", value, step)
