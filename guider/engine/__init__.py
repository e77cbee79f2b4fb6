"""The TensorFlow machinery that every job shares."""

from guider.quiet import import_tensorflow

import_tensorflow()
