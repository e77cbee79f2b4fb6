"""The models of text generation: a writer whose code is noise."""

import tensorflow as tf

from guider.engine.noise import NO_DROPOUT, Dropout, Noise
from guider.engine.packing import Packed
from guider.models.discriminator import Discriminator
from guider.models.encoder import shuffle_words
from guider.models.latent import Posterior
from guider.models.writer import Reading, Writer
from guider.runs.text_settings import TextSettings


class TextModel(Writer):
    """VAE-g, and with its discriminator GMGAN. MLE and SeqGAN have no guider or code."""

    def __init__(self, settings: TextSettings, words: int) -> None:
        guided, judged = settings.guided, settings.judged
        latent = settings.latent_size * guided
        super().__init__(settings, words, latent, guided)
        self.latent = latent
        self.posterior = Posterior(settings.feature_size, latent) if guided else None
        self.discriminator = Discriminator(words, settings.discriminator_size) if judged else None

    def prior(self, noise: Noise) -> tf.Tensor:
        return noise.normal("prior", self.latent) if self.latent else tf.zeros([noise.size, 0])

    def call(
        self,
        text: Packed,
        *,
        noise: Noise,
        code: tf.Tensor | None = None,
        dropout: Dropout = NO_DROPOUT,
        trains_encoder: bool = False,
    ) -> Reading:
        """Starts from `code` if given, and otherwise from a draw of each sentence's own."""
        if self.guide is None or self.posterior is None:
            return self.read(text, self.prior(noise), dropout)
        encoding = self.guide.encoder(text, shuffle_words(text, noise) if trains_encoder else None)
        if code is not None:
            return self.read(text, code, dropout, encoding)
        encoded = self.posterior(encoding.sentences, noise.normal("posterior", self.latent))
        return self.read(text, encoded.value, dropout, encoding)._replace(code=encoded)
