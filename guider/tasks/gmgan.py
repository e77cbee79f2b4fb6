"""Algorithm 1 of the guider paper: pretrain, then alternate policy and discriminator steps."""

import keras
import numpy as np
import tensorflow as tf

from guider.data.corpus import Corpus
from guider.data.vocabulary import PAD
from guider.engine.adversarial import beats_chance, rival_turn, verdict_losses
from guider.engine.batching import Batches
from guider.engine.cluster import IDS, Batch, Cluster, Logs, mean_of
from guider.engine.noise import Dropout, Noise
from guider.engine.packing import Packed, pack
from guider.engine.policy import (
    leave_one_out_advantages,
    policy_logs,
    policy_loss,
    rl_share,
    sampling_log_probabilities,
    unit_scale,
)
from guider.engine.softmax import training_log_probabilities
from guider.engine.stage import History, Stage, Validation
from guider.models.rewards import feature_rewards, guider_objective, q_values
from guider.models.text_model import TextModel
from guider.models.writer import Reading
from guider.runs.text_settings import TextSettings
from guider.tasks.rollouts import rollout_values
from guider.tasks.text_sampler import open_template, sample_batch
from guider.tasks.text_validation import TextValidator

_DISCRIMINATOR_DROPOUT = 0.25


class TextJob:
    """A fresh model, and what its stages share."""

    def __init__(self, settings: TextSettings, corpus: Corpus, cluster: Cluster) -> None:
        self.settings, self.corpus, self.cluster = settings, corpus, cluster
        # A constant, so that a word weighs the same in a batch of short sentences as of long ones.
        self.words_in_batch = settings.batch_size * float(corpus.train.lengths.mean() + 1)
        self.template = open_template(corpus.record["longest_sentence"])
        keras.utils.set_random_seed(settings.seed)
        with cluster.strategy.scope():
            self.model = TextModel(settings, len(corpus.vocabulary))
            self.model.generator.bias.assign(corpus.train.log_frequencies(len(corpus.vocabulary)))
            self.validator = TextValidator(self.model, corpus, settings, cluster.precision)
            self.stages: list[Stage] = [Pretraining(self)]
            if settings.judged:
                self.stages.append(DiscriminatorPretraining(self))
            if settings.reinforced:
                self.stages.append(AdversarialTraining(self))

    def build_model(self, words: int, labels: int) -> TextModel:
        return TextModel(self.settings, words)

    def batches(self, name: str, by_length: bool) -> Batches:
        train, settings = self.corpus.train, self.settings
        lengths = train.lengths if by_length else None
        return Batches(len(train), settings.batch_size, settings.seed, name, lengths)

    def real(self, batches: Batches, step: int) -> Batch:
        return {"ids": self.corpus.train.padded(batches.rows(step))}

    def read_real(
        self, text: Packed, noise: Noise, trains_encoder: bool = False
    ) -> tuple[Reading, tf.Tensor]:
        """Teacher forcing: the pass over real sentences, and each word's cross entropy."""
        dropout = Dropout(noise, self.settings.dropout)
        reading = self.model(text, noise=noise, dropout=dropout, trains_encoder=trains_encoder)
        samples = self.settings.softmax_samples
        return reading, -training_log_probabilities(reading.logits, text.words, samples, noise)


class Pretraining(Stage):
    """Line 2: the generator and encoder as a VAE, and the guider on equation 9, together."""

    name = "pretrain"
    time_share = 0.7

    def __init__(self, job: TextJob) -> None:
        self.job, settings = job, job.settings
        self.batches = job.batches(self.name, by_length=True)
        self.run_for_epochs(settings.epochs, self.batches)
        weights = [w for w in job.model.weights if not w.name.startswith("discriminator")]
        self.trains(weights, settings.learning_rate, job.cluster, {"ids": IDS})

    def batch(self, step: int, fraction: float) -> Batch:
        return self.job.real(self.batches, step)

    def learn(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> Logs:
        model, settings = self.job.model, self.job.settings
        text = pack(batch["ids"])
        with self.optimizer.tape() as tape:
            reading, cross_entropy = self.job.read_real(text, noise, trains_encoder=True)
            total = tf.reduce_sum(cross_entropy)
            logs = {"loss": mean_of(cross_entropy)}
            if model.guide is not None:
                assert reading.code and reading.plan and reading.encoding
                order: tf.Tensor = reading.encoding.order_loss
                matching = guider_objective(reading.plan, text, settings.lookahead)
                total += tf.reduce_sum(tf.maximum(reading.code.kl, settings.free_nats))
                own = model.guide.encoder.own_loss(reading.encoding, settings.order_weight)
                total += tf.reduce_sum(own - matching)
                logs |= {
                    "kl": mean_of(reading.code.kl),
                    "order_loss": mean_of(order),
                    "guider_objective": mean_of(matching),
                }
            loss = total / self.job.words_in_batch
        return logs | {"gradient_norm": mean_of(self.optimizer.minimize(tape, loss, fraction))}

    def validate(self, history: History) -> Validation:
        return self.job.validator.by_likelihood()


class DiscriminatorPretraining(Stage):
    """Line 2, and lines 8 to 11: real sentences against fresh samples."""

    name = "discriminator"
    time_share = 0.12
    validate_every = 200
    keeps_own_weights, old_checkpoint = True, "rescored"

    def __init__(self, job: TextJob, name: str = name) -> None:
        self.name, self.job, settings = name, job, job.settings
        self.steps = settings.discriminator_pretrain_steps
        # Not by length: the samples are of mixed length, so that would give the real ones away.
        self.batches = job.batches(name, by_length=False)
        assert job.model.discriminator is not None
        self.discriminator = job.model.discriminator
        rate = settings.discriminator_learning_rate
        self.trains(self.discriminator.weights, rate, job.cluster, {"ids": IDS})
        self._judge = tf.function(
            lambda ids: self.discriminator(pack(ids)), input_signature=[IDS], autograph=False
        )

    def batch(self, step: int, fraction: float) -> Batch:
        return self.job.real(self.batches, step)

    def learn(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> Logs:
        samples, _ = sample_batch(self.job.model, noise, self.job.template)
        with self.optimizer.tape() as tape:
            real, fake = (
                self.discriminator(
                    pack(ids), dropout=Dropout(noise.named(side), _DISCRIMINATOR_DROPOUT)
                )
                for side, ids in (("real", batch["ids"]), ("fake", samples))
            )
            losses, right = verdict_losses(real, fake)
            loss = tf.reduce_sum(losses) / (2 * self.job.settings.batch_size)
        norm = self.optimizer.minimize(tape, loss, fraction)
        return {"loss": mean_of(losses), "accuracy": mean_of(right), "gradient_norm": mean_of(norm)}

    def validate(self, history: History) -> Validation:
        validator = self.job.validator
        count = min(len(validator.text), 500)
        real = self._judge(validator.text.padded(np.arange(count)))
        fake = self._judge(np.array(list(validator.sampler.sample(count)), np.int32))
        loss, accuracy = (float(np.mean(values)) for values in verdict_losses(real, fake))
        reliable = beats_chance(accuracy, 2 * count)
        return Validation(-loss, {"loss": loss, "accuracy": accuracy}, reliable=reliable)


def baselined(values: tf.Tensor, samples: Packed) -> tf.Tensor:
    """[B, T] to [N], less the other samples' mean at each position."""
    present = samples.unpack(tf.ones_like(samples.words, tf.float32), tf.shape(values)[1])
    return samples.pack(leave_one_out_advantages(values, present))


class AdversarialTraining(Stage):
    """Lines 3 to 12. Only the generator and the discriminator learn, so the policy cannot move
    the features or the predictions that reward it."""

    name = "adversarial"
    time_share = 0.18
    validate_every = 150
    validates_start = needs_reward_model = True

    def __init__(self, job: TextJob) -> None:
        self.job, settings = job, job.settings
        self.steps = settings.adversarial_steps
        self.batches = job.batches(self.name, by_length=True)
        weights, rate = job.model.generator.weights, settings.policy_learning_rate
        self.trains(weights, rate, job.cluster, {"ids": IDS})
        self.rival = DiscriminatorPretraining(job, "rival") if settings.judged else None
        self.optimizers += self.rival.optimizers if self.rival else []

    def step(self, step: int, fraction: float) -> Logs:
        logs = super().step(step, fraction)
        return logs | rival_turn(self.rival, step, fraction, self.job.settings)

    def batch(self, step: int, fraction: float) -> Batch:
        return self.job.real(self.batches, step)

    def learn(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> Logs:
        """Lines 5 and 6: sample, reward each word, and follow equation 14."""
        job, settings = self.job, self.job.settings
        ids, code = sample_batch(job.model, noise, job.template)
        samples, real = pack(ids), pack(batch["ids"])
        share = rl_share(fraction, settings.rl_weight)
        with self.optimizer.tape() as tape:
            reading = job.model(samples, noise=noise, code=code)
            chosen = sampling_log_probabilities(reading.logits, samples)
            with tape.stop_recording():
                values, logs = self.values(ids, samples, reading, noise)
                advantages = unit_scale(baselined(values, samples))
            _, cross_entropy = job.read_real(real, noise)
            mixed = (1 - share) * tf.reduce_sum(cross_entropy)
            mixed += share * policy_loss(chosen, advantages)
            loss = mixed / job.words_in_batch
        logs |= policy_logs(samples, chosen, share) | {"loss": mean_of(cross_entropy)}
        return logs | {"gradient_norm": mean_of(self.optimizer.minimize(tape, loss, fraction))}

    def values(
        self, ids: tf.Tensor, samples: Packed, reading: Reading, noise: Noise
    ) -> tuple[tf.Tensor, Logs]:
        """Q [B, T]: equations 10 and 11, or for SeqGAN the mean verdict on its rollouts."""
        settings, logs = self.job.settings, {}
        if settings.model == "seqgan":
            values = rollout_values(self.job.model, ids, settings.rollouts, noise)
            at_end = tf.gather(values, samples.lengths - 1, batch_dims=1)
            return values, {"final_reward": mean_of(at_end)}
        feature = final = None
        if settings.reward != "final":
            assert reading.plan
            rewards = feature_rewards(reading.plan, samples, settings.lookahead)
            feature = samples.unpack(rewards, tf.shape(ids)[1])
            logs["feature_reward"] = mean_of(rewards)
        if self.rival:
            final = tf.sigmoid(self.rival.discriminator(samples))
            logs["final_reward"] = mean_of(final)
        present = tf.cast(ids != PAD, tf.float32)
        return q_values(feature, final, present, settings.discount, settings.average_rewards), logs

    def validate(self, history: History) -> Validation:
        return self.job.validator.by_bleu()
