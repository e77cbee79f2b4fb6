"""The models of text generation: a writer whose code is noise, and perhaps a discriminator."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from guider.data.vocabulary import END
from guider.engine.policy import Inputs, Policy
from guider.engine.step import Columns
from guider.nn.custom import CustomDiscriminator, CustomWriter
from guider.nn.decoding import NEVER_SHOWN_TO_A_DISCRIMINATOR, NEVER_WRITTEN, Decoder, write_freely
from guider.nn.discriminator import Discriminator
from guider.nn.encoder import Encoder, Encoding
from guider.nn.hierarchy import HierarchicalWriter
from guider.nn.latent import Code, Posterior
from guider.nn.layers import Network
from guider.nn.noise import NO_DROPOUT, Dropout, Noise
from guider.nn.sequences import Tensors
from guider.nn.softmax import Bars, Logits
from guider.nn.writer import WordTables, Writer

CHUNK = 1024


def no_code(ids: tf.Tensor) -> tf.Tensor:
    return tf.zeros([ids.shape[0] or tf.shape(ids)[0], 0])


class TextModel(Network):
    """Its `discriminator` is whatever trains against the generator, such as a ranker."""

    latent = 0
    own_encoder: Encoder | None = None
    ends = True  # or else every sentence is of one length, and has no end token
    trains_greedily = False  # so that in training only the code varies its samples

    def __init__(
        self,
        writer: Writer | CustomWriter | HierarchicalWriter,
        discriminator: Network | None = None,
    ) -> None:
        super().__init__("text")
        self.writer, self.discriminator, self.words = writer, discriminator, writer.words
        # A large generator samples fewer at a time, and is validated on fewer.
        self.sentences_at_once: int = getattr(writer, "sentences_at_once", None) or CHUNK

    @property
    def generator(self) -> Network:
        return self.writer.generator

    @property
    def encoder(self) -> Encoder:
        guided = isinstance(self.writer, Writer | CustomWriter) and self.writer.predictor
        found = guided.encoder if guided else self.own_encoder
        assert found
        return found

    @property
    def gives_verdicts(self) -> bool:
        return isinstance(self.discriminator, Discriminator | CustomDiscriminator)

    def bars(self, usual: Bars = NEVER_WRITTEN) -> Bars:
        return usual if self.ends else Bars((*usual.ids, END))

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
    """A VAE. Its posterior reads the guider's encoder, or without a guider its own."""

    def __init__(
        self,
        writer: Writer,
        posterior: Posterior,
        discriminator: Network | None,
        own_encoder: Encoder | None = None,
    ) -> None:
        super().__init__(writer, discriminator)
        self.posterior, self.latent, self.own_encoder = posterior, posterior.size, own_encoder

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
        self.model, self.width = model, longest + model.ends
        self.measured_samples = min(self.measured_samples, 4 * model.sentences_at_once)
        self.bars = model.bars(
            NEVER_SHOWN_TO_A_DISCRIMINATOR if model.discriminator else NEVER_WRITTEN
        )

    def held_out(self) -> list[Inputs]:
        """Sentences come from noise alone, so the input is only their number."""
        return [Inputs({"rows": np.arange(min(512, self.model.sentences_at_once), dtype=np.int32)})]

    def sample(self, batch: Mapping[str, tf.Tensor], noise: Noise) -> Columns:
        """With the codes that they started from, if any."""
        model, code = self.model, self.model.prior(noise)
        draws = None if model.trains_greedily else noise
        ids = write_freely(model.decoder(code, self.width), self.width - 1, draws, self.bars)
        return {"samples": ids, "code": code} if model.latent else {"samples": ids}

    def predictions(self, batch: Mapping[str, tf.Tensor]) -> Columns:
        if not (predictor := self.model.writer.predictor):
            return {}
        ids = batch["samples"]
        return {"prediction": predictor.plan(ids, batch.get("code", no_code(ids))).prediction}

    def logits(self, batch: Mapping[str, tf.Tensor]) -> Logits:
        ids = batch["samples"]
        code = batch.get("code", no_code(ids))
        if "prediction" in batch:
            return self.model.generator(ids, code, batch["prediction"])
        return self.model.writer(ids, code).logits
