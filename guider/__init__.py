"""Text generation with a guider network. The Python interface is `guider.api`."""

from guider.startup import guard_command, quieten_tensorflow

__version__ = "0.1.0"

guard_command()
quieten_tensorflow()
