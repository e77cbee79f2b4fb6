"""Maximum likelihood: the generator alone."""

from guider.jobs.text.method import Method
from guider.jobs.text.settings import TextSettings


class MLE(Method):
    Settings = TextSettings
