"""What a method of text generation supplies. See docs/extending.md."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from guider import kit
from guider.data.subwords import Subwords
from guider.data.vocabulary import Vocabulary
from guider.jobs.text.settings import DiscriminatorSettings, TextSettings
from guider.runs.plugins import Plugins

if TYPE_CHECKING:
    from guider.jobs.text.training import TextTraining


class Method:
    """Its flags are its `Settings`, its networks come from `build`, and its losses are in `stages`.

    As it stands, it trains a plain generator by likelihood.
    """

    Settings: ClassVar[type[TextSettings]] = TextSettings
    tokens: Vocabulary  # what the ids stand for

    def __init__(self, settings: Any, plugins: Plugins) -> None:
        self.settings, self.plugins = settings, plugins

    def build(self, words: int) -> kit.TextModel:
        """With fresh weights, for a vocabulary of that size."""
        return kit.TextModel(self.plain_writer(words))

    def new_model(self, words: int) -> kit.TextModel:
        """What `build` makes, fitted to the data set."""
        model = self.build(words)
        model.ends = self.settings.sentences_end
        return model

    def stages(self, training: TextTraining) -> list[kit.Stage]:
        """Named as its settings' `stage_names`."""
        return [kit.Pretraining(training)]

    def plain_writer(self, words: int) -> kit.Writer | kit.CustomWriter:
        """The LSTM, or the --generator."""
        return (
            self.custom_writer(words)
            if self.settings.generator
            else kit.Writer(self.settings, words)
        )

    def custom_writer(
        self, words: int, predictor: kit.FeaturePredictor | None = None, joint: bool = False
    ) -> kit.CustomWriter:
        settings = self.settings
        build = (
            self._pretrained
            if settings.pretrained
            else self.plugins.given("generator", settings.generator)
        )
        return kit.CustomWriter(build, words, self._positions, predictor, joint)

    def _pretrained(self, words: int, positions: int) -> kit.AdaptedGPT2:
        assert isinstance(self.tokens, Subwords)
        return kit.AdaptedGPT2(self.tokens, self.settings.adapter_rank)

    def discriminator(self, words: int) -> kit.Network:
        """The CNN, or the user's --discriminator."""
        settings: DiscriminatorSettings = self.settings
        if name := settings.discriminator:
            build = self.plugins.given("discriminator", name)
            return kit.CustomDiscriminator(build, words, self._positions)
        return kit.Discriminator(words, settings.discriminator_size)

    @property
    def _positions(self) -> int:
        """Enough for the longest prefix and then the longest sentence, with padding."""
        return 2 * self.settings.max_length + 32
