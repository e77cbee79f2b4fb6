"""A quiet start: no notices from TensorFlow, and no traceback for Ctrl-C during the imports."""

import contextlib
import os
import signal
import sys
from collections.abc import Iterator

INTERRUPTED = 130  # the exit status that shells give it


def _exit_at_once(*_: object) -> None:
    os._exit(INTERRUPTED)


def guard_command() -> None:
    """Does nothing unless Python is starting one of our commands, with -m."""
    if sys.argv[:1] == ["-m"] and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        module = sys.orig_argv[-len(sys.argv)].removeprefix("-m")
        if module.startswith(("guider.", "maskgan.")):
            signal.signal(signal.SIGINT, _exit_at_once)


@contextlib.contextmanager
def orderly_interrupts() -> Iterator[None]:
    """Lets a guarded command's work clean up after Ctrl-C, whatever error that becomes."""
    if signal.getsignal(signal.SIGINT) is not _exit_at_once:
        yield
        return
    pressed = False

    def interrupt(*_: object) -> None:
        nonlocal pressed
        pressed = True
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, _exit_at_once)
        if pressed:
            raise KeyboardInterrupt


def quieten_tensorflow() -> None:
    """Unless the user has chosen otherwise. It must come before TensorFlow is imported."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # oneDNN announces itself at any log level, and XLA does not use it.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
