"""This process's place among several machines, as TF_CONFIG gives it."""

import json
import os

from guider.errors import UserError


def is_chief(strategy: str) -> bool:
    """The chief alone writes. It is the `chief` task, or without one the first `worker`."""
    if strategy != "multi_worker":
        return True
    if "TF_CONFIG" not in os.environ:
        raise UserError("--strategy=multi_worker needs the TF_CONFIG environment variable.")
    try:
        config = json.loads(os.environ["TF_CONFIG"])
        kind, index = config["task"]["type"], int(config["task"]["index"])
        has_chief = "chief" in config["cluster"]
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"TF_CONFIG does not describe a cluster: {error!r}") from error
    if kind not in ("chief", "worker"):
        raise UserError(
            f"TF_CONFIG makes this a task of type {kind!r}, which takes no part in training. "
            "Start only the chief and the workers: each validates for itself."
        )
    return kind == "chief" or (index == 0 and not has_chief)
