"""Sets the hardware up, and says what it is, and in which precision and blocks it is fast."""

import ctypes
import functools
import logging
import os
import platform
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import tensorflow as tf

log = logging.getLogger(__name__)

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


class Tiling(NamedTuple):
    """How a loop cuts up its work. It changes the speed, and no result."""

    decoding_rows: int | None  # sentences written side by side; None is all
    decoding_words: int  # written between two looks at which sentences have ended
    block_rows: int  # words whose logits are held at once
    block_logits: int  # unless they would be more than this

    def softmax_rows(self, words: int, batch: int | None) -> int:
        few = 16 * batch if batch else self.block_rows
        return max(64, min(self.block_rows, self.block_logits // words, few))


# A processor gains by skipping finished sentences. A GPU waits for the host at each look.
PROCESSOR = Tiling(decoding_rows=64, decoding_words=4, block_rows=256, block_logits=2**23)
GPU = Tiling(decoding_rows=None, decoding_words=8, block_rows=2048, block_logits=2**26)


def tiling() -> Tiling:
    return GPU if tf.config.get_visible_devices("GPU") else PROCESSOR


def describe() -> str:
    """The device that computes. Warns of an NVIDIA card that TensorFlow cannot use."""
    if gpus := tf.config.get_visible_devices("GPU"):
        return tf.config.experimental.get_device_details(gpus[0]).get("device_name", "GPU")
    if _has_nvidia_card():
        log.warning(
            "This machine has an NVIDIA card that TensorFlow cannot use, so training on the "
            'processor will be far slower. Install the gpu extra: pip install ".[gpu]"'
        )
    return "CPU"


def _has_nvidia_card() -> bool:
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if hidden or tf.config.list_physical_devices("GPU") or not shutil.which("nvidia-smi"):
        return False
    return subprocess.run(["nvidia-smi", "-L"], capture_output=True).stdout.startswith(b"GPU")


@functools.cache
def set_up() -> None:
    """Call before the first tensor is made."""
    # TensorFlow counts the traces of all models together, and takes a fifth model for a mistake.
    tf.get_logger().addFilter(lambda record: "tf.function retracing" not in record.getMessage())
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
