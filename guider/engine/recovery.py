"""Finds where a run stands, from whichever of its files are whole."""

import logging
from collections.abc import Mapping

from guider.runs.folder import LATEST, Checkpoint, RunFolder
from guider.runs.progress import Progress, StageRecord

log = logging.getLogger(__name__)


def recover(folder: RunFolder, most_steps: Mapping[str, int]) -> tuple[Progress, Checkpoint | None]:
    """The progress, and the latest checkpoint if a stage can go on from it.

    `most_steps` has an entry for each stage, in order.
    """
    progress, latest = folder.surviving_progress(), None
    if not progress.finished and (latest := folder.whole_checkpoint(LATEST)):
        progress = latest.progress or progress
    elif not progress.finished and folder.holds_work():
        log.warning(
            "%s is missing or damaged. Going on from the newest whole checkpoint.",
            folder.path / f"checkpoints/{LATEST}.npz",
        )
    recorded = bool(progress.stages)
    progress.stages = {name: progress.stages.get(name) or StageRecord() for name in most_steps}
    later_is_whole = False
    for name, record in reversed(progress.stages.items()):
        at_hand = latest if latest and latest.stage == name else None
        best = folder.whole_checkpoint(name)
        if best is None and record.best_step is not None and not later_is_whole:
            log.warning(
                "The checkpoint of the %s stage is missing or damaged, and is made again.", name
            )
            record.forget_best()
            record.rewind(at_hand.step if at_hand else 0)
            record.validation = [row for row in record.validation if row["step"] != record.steps]
            record.stale = not at_hand
        elif best and not latest and best.step != record.best_step:
            record.forget_best()  # it is scored again before any step
            record.best_step = best.step
        if later_is_whole and not recorded:
            record.finished, record.step_limit = True, most_steps[name]
            record.steps = record.best_step or 0
        later_is_whole |= bool(best or (at_hand and not record.finished))
    return progress, latest
