"""A sentence VAE (Bowman et al. 2016), which is VAE-g without its guider."""

from __future__ import annotations

import functools

from guider import kit
from guider.jobs.text.method import Method
from guider.jobs.text.settings import LatentSettings
from guider.runs.writer_settings import EncoderSettings


class VaeSettings(LatentSettings, EncoderSettings):
    pass


class VAE(Method):
    Settings = VaeSettings

    def build(self, words: int) -> kit.TextModel:
        return self.autoencoder(words)

    def autoencoder(self, words: int, discriminator: kit.Network | None = None) -> kit.TextModel:
        sizes = self.settings
        return kit.LatentTextModel(
            kit.Writer(sizes, words, sizes.latent_size),
            kit.Posterior(sizes.feature_size, sizes.latent_size),
            discriminator,
            kit.Encoder(words, sizes.embedding_size, sizes.feature_size, sizes.window),
        )

    def stages(self, training: kit.TextTraining) -> list[kit.Stage]:
        return [kit.Pretraining(training, functools.partial(self.pretraining_loss, training))]

    def pretraining_loss(
        self, training: kit.TextTraining, ids: kit.Tensor, noise: kit.Noise
    ) -> tuple[kit.Tensor, kit.Logs]:
        import tensorflow as tf

        dropout = kit.Dropout(noise, self.settings.dropout)
        logits, code = training.model(ids, noise=noise, dropout=dropout)
        cross_entropy, logs = training.cross_entropy(logits, ids, noise)
        kl = tf.reduce_sum(tf.maximum(code.kl, self.settings.free_nats))
        return cross_entropy + kl, logs | {"kl": kit.sum_and_count(code.kl)}
