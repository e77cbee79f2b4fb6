"""What each job trains: its stages and losses, in the paper's order."""

from guider.quiet import import_tensorflow

import_tensorflow()
