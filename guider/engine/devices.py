"""Sets the hardware up, and says which precision it is fast in."""

import ctypes
import functools
import platform
from pathlib import Path

import tensorflow as tf

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


@functools.cache
def set_up() -> None:
    """Call before the first tensor is made."""
    for gpu in tf.config.list_physical_devices("GPU"):
        try:
            tf.config.experimental.set_memory_growth(gpu, True)
        except RuntimeError:
            break  # the calling program has already started the GPUs its own way
    if platform.libc_ver()[0] == "glibc":
        # By default each large tensor gets fresh pages from the kernel, and faulting them in
        # takes as long as the product that fills them. Keep freed memory, in one pool.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 2**30)
        mallopt(_M_TRIM_THRESHOLD, 2**30)
        mallopt(_M_ARENA_MAX, 1)


def resolve_precision(precision: str) -> str:
    if precision != "auto":
        return precision
    if gpus := tf.config.get_visible_devices("GPU"):
        details = map(tf.config.experimental.get_device_details, gpus)
        native = all(card.get("compute_capability", (0, 0)) >= (8, 0) for card in details)
    else:
        native = not {"avx512_bf16", "amx_bf16"}.isdisjoint(_processor_flags())
    return "bfloat16" if native else "float32"


def _processor_flags() -> list[str]:
    return Path("/proc/cpuinfo").read_text().split() if platform.system() == "Linux" else []
