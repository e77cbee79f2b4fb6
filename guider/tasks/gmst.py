"""Algorithm 2 of the guider paper: pretrain a captioner, then train it on a text metric."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from guider.data.caption_corpus import CaptionCorpus
from guider.data.vocabulary import PAD
from guider.engine.batching import Batches
from guider.engine.cluster import IDS, LABELS, Batch, Cluster, Logs, global_mean, mean_of
from guider.engine.decoding import Decoder, write_freely
from guider.engine.noise import Dropout, Noise
from guider.engine.packing import Packed, pack
from guider.engine.policy import (
    policy_logs,
    policy_loss,
    rl_share,
    sampling_log_probabilities,
    sibling_advantages,
    unit_scale,
)
from guider.engine.softmax import training_log_probabilities
from guider.engine.stage import History, Stage, Validation
from guider.metrics.captions import ReferenceSet, score_captions
from guider.models.caption_model import CaptionModel
from guider.models.rewards import feature_rewards, guider_objective, self_critical_q_values
from guider.models.tags import FOLDS
from guider.models.writer import Reading
from guider.runs.caption_settings import CaptionSettings
from guider.runs.samples import SHOWN
from guider.tasks.caption_extractors import EncoderPretraining, TagTraining
from guider.tasks.caption_rewards import MetricReward
from guider.tasks.captioner import Captioner, captioned

_HANDOVER = 0.1  # of the stage. A metric, unlike a discriminator, needs no time to keep up.


class CaptionJob:
    """A fresh model, and what its stages share."""

    def __init__(self, settings: CaptionSettings, corpus: CaptionCorpus, cluster: Cluster) -> None:
        self.settings, self.corpus, self.cluster = settings, corpus, cluster
        self.captions, self.longest = corpus.captions, corpus.record["longest_sentence"]
        self.words_in_batch = settings.batch_size * float(self.captions.lengths.mean() + 1)
        words, size = len(corpus.vocabulary), corpus.features.shape[1]
        self.signature = {"ids": IDS, "images": LABELS, "features": tf.TensorSpec([None, size])}
        self._references = ReferenceSet([i.captions for i in corpus.held_out["valid"].images])
        keras.utils.set_random_seed(settings.seed)
        with cluster.strategy.scope():
            self.model = model = CaptionModel(settings, words, size)
            model.even_features.adapt(corpus.features)
            for generator in filter(None, (model.generator, model.reader)):
                generator.bias.assign(self.captions.log_frequencies(words))
            self.captioner = Captioner(model, corpus.vocabulary, self.longest, cluster.precision)
            kinds = {
                "tags": lambda: TagTraining(model, settings, corpus, cluster),
                "encoder": lambda: EncoderPretraining(model, settings, corpus, cluster),
                "pretrain": lambda: Pretraining(self),
                "self_critical": lambda: SelfCriticalTraining(self),
            }
            self.stages: list[Stage] = [kinds[name]() for name in settings.stage_names]

    def build_model(self, words: int, labels: int) -> CaptionModel:
        return CaptionModel(self.settings, words, self.corpus.features.shape[1])

    def batch(self, rows: np.ndarray) -> Batch:
        """Those captions, with their images."""
        images = self.corpus.owners[rows].astype(np.int32)
        features = self.corpus.features[images].astype(np.float32)
        return {"ids": self.captions.padded(rows), "images": images, "features": features}

    def code(self, batch: Batch, noise: Noise) -> tf.Tensor:
        dropout = Dropout(noise, self.settings.image_dropout)
        return self.model.code(batch["features"], batch["images"] % FOLDS, dropout)

    def read_real(self, text: Packed, code: tf.Tensor, noise: Noise) -> tuple[Reading, tf.Tensor]:
        """Teacher forcing: the pass over real captions, and each word's cross entropy."""
        reading = self.model.read(text, code, Dropout(noise, self.settings.dropout))
        samples = self.settings.softmax_samples
        return reading, -training_log_probabilities(reading.logits, text.words, samples, noise)

    def validate(self, key: str) -> Validation:
        images, features = self.corpus.held_out["valid"]
        captions = self.captioner(features)
        scores = score_captions(captions, self._references)
        shown = captioned(images[:SHOWN], captions, self.corpus.tokenizer)
        return Validation(scores[key], scores, shown)


class Pretraining(Stage):
    """Line 2: the generator by likelihood, and the guider on equation 9. AE and AE-g end here."""

    name = "pretrain"
    time_share = 0.45
    keeps_own_weights = True

    def __init__(self, job: CaptionJob) -> None:
        self.job, settings, model = job, job.settings, job.model
        # Not by length: each batch would then pull the length of the captions its own way.
        self.batches = Batches(len(job.captions), settings.batch_size, settings.seed, self.name)
        self.run_for_epochs(settings.epochs, self.batches)
        weights = model.generator.weights + (model.guide.guider.weights if model.guide else [])
        self.trains(weights, settings.learning_rate, job.cluster, job.signature)

    def batch(self, step: int, fraction: float) -> Batch:
        return self.job.batch(self.batches.rows(step))

    def learn(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> Logs:
        job, text = self.job, pack(batch["ids"])
        with self.optimizer.tape() as tape:
            reading, cross_entropy = job.read_real(text, job.code(batch, noise), noise)
            total, logs = tf.reduce_sum(cross_entropy), {"loss": mean_of(cross_entropy)}
            if reading.plan:
                matching = guider_objective(reading.plan, text, job.settings.lookahead)
                total -= tf.reduce_sum(matching)
                logs["guider_objective"] = mean_of(matching)
            loss = total / job.words_in_batch
        return logs | {"gradient_norm": mean_of(self.optimizer.minimize(tape, loss, fraction))}

    def validate(self, history: History) -> Validation:
        return self.job.validate("cider")


class SelfCriticalTraining(Stage):
    """Lines 3 to 8. Only the generator learns, so the policy cannot move its own reward."""

    name = "self_critical"
    time_share = 0.45
    validate_every = 150
    validates_start = True

    def __init__(self, job: CaptionJob) -> None:
        self.job, settings, corpus = job, job.settings, job.corpus
        self.steps = settings.policy_steps
        images = settings.batch_size // settings.samples_per_image
        self.batches = Batches(len(job.captions), images, settings.seed, self.name)
        self.reward: Callable[[np.ndarray, np.ndarray], np.ndarray] = MetricReward(
            settings.reward_metric, corpus.references, corpus.owners
        )
        weights, rate = job.model.generator.weights, settings.policy_learning_rate
        self.trains(weights, rate, job.cluster, job.signature, images)

    def batch(self, step: int, fraction: float) -> Batch:
        return self.job.batch(self.batches.rows(step))

    def _final_reward(self, ids: tf.Tensor, images: tf.Tensor) -> tf.Tensor:
        return tf.ensure_shape(tf.numpy_function(self.reward, [ids, images], tf.float32), [None])

    def surplus(self, rewards: tf.Tensor, decoder: Decoder, images: tf.Tensor) -> tf.Tensor:
        """Equation 12: the rewards [B, K] of each image's samples, less their baseline."""
        if self.job.settings.baseline == "samples":
            return sibling_advantages(rewards)
        greedy = self._final_reward(write_freely(decoder, self.job.longest), images)
        return rewards - greedy[:, None]

    def learn(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> Logs:
        job, settings, times = self.job, self.job.settings, self.job.settings.samples_per_image
        code, images = job.code(batch, noise), batch["images"]
        decoder = job.model.decoder(code)
        ids = write_freely(decoder.repeated(times), job.longest, noise.repeated(times))
        final = tf.reshape(self._final_reward(ids, tf.repeat(images, times)), [-1, times])
        surplus = tf.reshape(self.surplus(final, decoder, images), [-1])
        samples, share = pack(ids), rl_share(fraction, settings.rl_weight, _HANDOVER)
        logs = {"final_reward": mean_of(final)}
        with self.optimizer.tape() as tape:
            reading = job.model.read(samples, tf.repeat(code, times, 0))
            feature = None
            if settings.model == "gmst":
                assert reading.plan
                rewards = feature_rewards(reading.plan, samples, settings.lookahead)
                feature = samples.unpack(rewards, job.longest + 1)
                logs["feature_reward"] = mean_of(rewards)
            present = tf.cast(ids != PAD, tf.float32)
            values = self_critical_q_values(feature, surplus, present, settings.discount)
            chosen = sampling_log_probabilities(reading.logits, samples)
            policy = policy_loss(chosen, unit_scale(samples.pack(values))) / job.words_in_batch
            _, cross_entropy = job.read_real(pack(batch["ids"]), code, noise)
            loss = share * policy + (1 - share) * global_mean(cross_entropy)
        logs |= policy_logs(samples, chosen, share) | {"loss": mean_of(cross_entropy)}
        return logs | {"gradient_norm": mean_of(self.optimizer.minimize(tape, loss, fraction))}

    def validate(self, history: History) -> Validation:
        metric = self.job.settings.reward_metric
        return self.job.validate("cider" if metric == "cider" else "bleu_4")
