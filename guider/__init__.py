"""Text generation with a guider network. The Python interface is `guider.api`."""
