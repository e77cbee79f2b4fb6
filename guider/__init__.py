"""Text generation with a guider network. The Python interface is `guider.api`."""

from guider.startup import guard_command

guard_command()
