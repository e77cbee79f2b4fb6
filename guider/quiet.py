"""Keeps TensorFlow's notices about oneDNN, which ignore its log level, off a command's output."""

import contextlib
import os
import re
import sys
import tempfile
from collections.abc import Iterator

_NOTICE = re.compile(rb"(?m)^(WARNING: All log messages before absl|I0000 .* port\.cc).*\n")


@contextlib.contextmanager
def _filtered_errors() -> Iterator[None]:
    sys.stderr.flush()
    with tempfile.TemporaryFile() as caught, open(os.dup(2), "wb") as real:
        os.dup2(caught.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(real.fileno(), 2)
            caught.seek(0)
            real.write(_NOTICE.sub(b"", caught.read()))


def import_tensorflow() -> None:
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL", "0") != "0" and "tensorflow" not in sys.modules:
        with _filtered_errors():
            import tensorflow  # noqa: F401
