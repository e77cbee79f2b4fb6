"""The networks and rewards of the guider paper."""

from guider.quiet import import_tensorflow

import_tensorflow()
