"""The models of text generation: a writer whose code is noise, and perhaps a discriminator."""

from collections.abc import Mapping

import tensorflow as tf

from guider.engine.policy import Policy
from guider.engine.step import Batch, Columns
from guider.nn.custom import CustomWriter
from guider.nn.decoding import Decoder, write_freely
from guider.nn.encoder import Encoder, Encoding
from guider.nn.latent import Code, Posterior
from guider.nn.layers import Network
from guider.nn.noise import NO_DROPOUT, Dropout, Noise
from guider.nn.sequences import Tensors
from guider.nn.softmax import Logits
from guider.nn.writer import WordTables, Writer


def no_code(ids: tf.Tensor) -> tf.Tensor:
    return tf.zeros([ids.shape[0] or tf.shape(ids)[0], 0])


class TextModel(Network):
    latent = 0

    def __init__(self, writer: Writer | CustomWriter, discriminator: Network | None = None) -> None:
        super().__init__("text")
        self.writer, self.discriminator, self.words = writer, discriminator, writer.words

    @property
    def generator(self) -> Network:
        return self.writer.generator

    def prior(self, noise: Noise) -> tf.Tensor:
        """The codes [B, latent] that samples start from."""
        return tf.zeros([noise.size, 0])

    def call(
        self, ids: tf.Tensor, *, noise: Noise, dropout: Dropout = NO_DROPOUT
    ) -> tuple[Logits, Code | None]:
        """The logits of real sentences, and the code that was drawn for each."""
        return self.writer(ids, no_code(ids), dropout=dropout).logits, None

    def word_tables(self) -> Tensors:
        return self.writer.word_tables()

    def decoder(self, code: tf.Tensor, width: int, tables: Tensors = ()) -> Decoder:
        return self.writer.decoder(code, width, WordTables(*tables))

    def realness(self, ids: tf.Tensor) -> tf.Tensor:
        """[B]: the discriminator's probability that each is real, the final reward r^f."""
        assert self.discriminator
        return tf.sigmoid(self.discriminator(ids))


class LatentTextModel(TextModel):
    """A VAE, whose posterior reads the guider's encoder."""

    def __init__(self, writer: Writer, posterior: Posterior, discriminator: Network | None) -> None:
        super().__init__(writer, discriminator)
        self.posterior, self.latent = posterior, posterior.size

    @property
    def encoder(self) -> Encoder:
        assert self.writer.predictor
        return self.writer.predictor.encoder

    def prior(self, noise: Noise) -> tf.Tensor:
        return noise.normal("prior", self.latent)

    def infer(self, encoding: Encoding, noise: Noise) -> Code:
        return self.posterior(encoding.sentences, noise.normal("posterior", self.latent))

    def call(
        self, ids: tf.Tensor, *, noise: Noise, dropout: Dropout = NO_DROPOUT
    ) -> tuple[Logits, Code | None]:
        code = self.infer(encoding := self.encoder(ids), noise)
        return self.writer(ids, code.value, dropout=dropout, encoding=encoding).logits, code


class TextPolicy(Policy):
    def __init__(self, model: TextModel, longest: int) -> None:
        self.model, self._longest = model, longest

    def write(self, noise: Noise) -> tuple[tf.Tensor, tf.Tensor]:
        """Sentences, and the codes that they started from."""
        code = self.model.prior(noise)
        return write_freely(self.model.decoder(code, self._longest + 1), self._longest, noise), code

    def sample(self, batch: Batch, noise: Noise) -> Columns:
        ids, code = self.write(noise)
        return {"samples": ids, "code": code} if self.model.writer.predictor else {"samples": ids}

    def predictions(self, batch: Mapping[str, tf.Tensor]) -> Columns:
        if not (predictor := self.model.writer.predictor):
            return {}
        return {"prediction": predictor.plan(batch["samples"], batch["code"]).prediction}

    def logits(self, batch: Mapping[str, tf.Tensor]) -> Logits:
        ids = batch["samples"]
        if "prediction" in batch:
            return self.model.generator(ids, batch["code"], batch["prediction"])
        return self.model.writer(ids, no_code(ids)).logits
