"""Algorithm 2 of the guider paper: pretrain a captioner, then train it on a text metric."""

from collections.abc import Callable, Sequence

import keras
import numpy as np
import tensorflow as tf

from guider.data.vocabulary import PAD
from guider.engine.advantages import sibling_advantages
from guider.engine.batching import SentenceBatches, sample_widths
from guider.engine.cluster import Cluster
from guider.engine.logs import Logs, sum_and_count
from guider.engine.policy import Inputs, TextRewards
from guider.engine.policy_stage import PolicyStage
from guider.engine.stage import History, Stage, Validation
from guider.engine.step import Batch, Columns, count
from guider.jobs.caption.corpus import CaptionCorpus
from guider.jobs.caption.decoding import Captioner, captioned
from guider.jobs.caption.extractor_stages import EncoderPretraining, TagTraining
from guider.jobs.caption.model import CaptionModel
from guider.jobs.caption.policy import CaptionPolicy, code_of, held_out_inputs
from guider.jobs.caption.rewards import MetricReward
from guider.jobs.caption.settings import CaptionSettings
from guider.metrics.captions import ReferenceSet, score_captions
from guider.nn.decoding import write_freely
from guider.nn.feature_matching import (
    Plan,
    feature_column,
    feature_rewards,
    guider_objective,
    self_critical_q_values,
)
from guider.nn.layers import Network
from guider.nn.noise import Dropout, Noise
from guider.nn.sequences import weights_of
from guider.nn.softmax import sampled_likelihood
from guider.runs.plugins import NO_PLUGINS, Plugins
from guider.runs.samples import SHOWN


class CaptionTraining:
    """A fresh model, and what its stages share."""

    def __init__(
        self,
        settings: CaptionSettings,
        corpus: CaptionCorpus,
        cluster: Cluster,
        plugins: Plugins = NO_PLUGINS,
    ) -> None:
        self.settings, self.corpus, self.cluster, self.plugins = settings, corpus, cluster, plugins
        self.captions, self.longest = corpus.captions, corpus.record["longest_sentence"]
        self.words_in_batch = settings.batch_size * float(self.captions.lengths.mean() + 1)
        self._references = ReferenceSet([i.captions for i in corpus.held_out["valid"].images])
        keras.utils.set_random_seed(settings.seed)
        with cluster.strategy.scope():
            self.model = model = self.build_model(words := len(corpus.vocabulary))
            model.normalise_features.adapt(corpus.features)
            for generator in filter(None, (model.generator, model.reader)):
                generator.bias.assign(self.captions.log_frequencies(words))
            self.captioner = Captioner(model, corpus.vocabulary, self.longest, cluster.precision)
            kinds: dict[str, Callable[[], Stage]] = {
                "tags": lambda: TagTraining(model, settings, corpus, cluster),
                "encoder": lambda: EncoderPretraining(model, settings, corpus, cluster),
                "pretrain": lambda: Pretraining(self),
                "self_critical": lambda: SelfCriticalTraining(self),
            }
            self.stages = [kinds[name]() for name in settings.stage_names]

    def build_model(self, words: int, labels: int = 0) -> CaptionModel:
        return CaptionModel(self.settings, words, self.corpus.features.shape[1])

    def batch(self, batches: SentenceBatches, step: int) -> Columns:
        """Captions, with their images."""
        images = self.corpus.owners[batches.rows(step)].astype(np.int32)
        features = self.corpus.features[images].astype(np.float32)
        return {"ids": batches.ids(step), "images": images, "features": features}

    def teacher_forcing(self, batch: Batch, noise: Noise) -> tuple[tf.Tensor, Plan | None, Logs]:
        """The cross entropy of real captions, summed over their words, and the guider's plan."""
        settings, ids = self.settings, batch["ids"]
        code = code_of(self.model, batch, Dropout(noise, settings.image_dropout))
        logits, plan = self.model(ids, code, dropout=Dropout(noise, settings.dropout))
        total, words = sampled_likelihood(logits, ids, ids != PAD, settings.softmax_samples, noise)
        return -total, plan, {"loss": sum_and_count(-words, ids != PAD)}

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

    def __init__(self, training: CaptionTraining) -> None:
        super().__init__(training.cluster)
        self.training, settings, model = training, training.settings, training.model
        # Not by length: each batch would then pull the length of the captions its own way.
        self.batches = SentenceBatches(
            training.captions, settings.batch_size, settings.seed, self.name
        )
        self.run_for_epochs(settings.epochs, self.batches)
        guider = model.predictor.guider if model.predictor else None
        self.trains(model.generator, guider, rate=settings.learning_rate)

    def batch(self, step: int, fraction: float) -> Columns:
        return self.training.batch(self.batches, step)

    def loss(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> tuple[tf.Tensor, Logs]:
        total, plan, logs = self.training.teacher_forcing(batch, noise)
        if plan:
            matching = guider_objective(plan, self.training.settings.lookahead)
            total -= tf.reduce_sum(tf.where(batch["ids"] != PAD, matching, 0.0))
            logs["guider_objective"] = sum_and_count(matching, batch["ids"] != PAD)
        return total / self.training.words_in_batch, logs

    def validate(self, history: History) -> Validation:
        return self.training.validate("cider")


class SelfCriticalTraining(PolicyStage):
    """Lines 3 to 8. Only the generator learns, so the policy cannot move its own reward."""

    name = "self_critical"
    time_share = 0.45
    validate_every = 150
    handover = 0.1  # a metric, unlike a discriminator, needs no time to keep up
    needs_reward_model = False
    draws_from = ("images", "features")

    def __init__(self, training: CaptionTraining) -> None:
        self.training, self.settings = training, training.settings
        settings, corpus, model = training.settings, training.corpus, training.model
        own = TextRewards.of(training.plugins.rewards, corpus.vocabulary, corpus.tokenizer)
        super().__init__(
            model, lambda: training.build_model(model.words), settings, training.cluster, own
        )
        self.steps, self.words_in_batch = settings.policy_steps, training.words_in_batch
        images = settings.batch_size // settings.samples_per_image
        self.batches = SentenceBatches(training.captions, images, settings.seed, self.name)
        self.sample_widths = sample_widths(training.captions, settings.batch_size)
        self.batches.widths = self.sample_widths  # they are the smaller part of the step
        self.metric: Callable[[np.ndarray, np.ndarray], np.ndarray] = MetricReward(
            settings.reward_metric, corpus.references, corpus.owners
        )
        self.trains(model.generator, rate=settings.policy_learning_rate)

    def as_policy(self, model: Network) -> CaptionPolicy:
        assert isinstance(model, CaptionModel)
        settings = self.settings
        return CaptionPolicy(
            model, self.training.longest, settings.samples_per_image, settings.image_dropout
        )

    def batch(self, step: int, fraction: float) -> Columns:
        return self.training.batch(self.batches, step)

    def rewards(self, batch: Columns, noise: Noise) -> Columns:
        model, settings, found = self.training.model, self.settings, {}
        if settings.model == "gmst":
            assert model.predictor
            plan = Plan.of(model.predictor.encoder(batch["samples"]), batch["prediction"])
            found["feature_reward"] = feature_rewards(plan, settings.lookahead)
        if settings.baseline == "greedy":
            decoder = model.decoder(batch["code"][:: settings.samples_per_image])
            found["greedy"] = write_freely(decoder, self.training.longest)
        return found

    def on_host(self, columns: Columns, step: int) -> Columns:
        if self.user_rewards:
            return super().on_host(columns, step)
        images = np.asarray(columns["images"])
        owners = np.repeat(images, self.settings.samples_per_image)
        found = {"final_reward": self.metric(np.asarray(columns["samples"]), owners)}
        if "greedy" in columns:
            found["baseline"] = self.metric(np.asarray(columns["greedy"]), images)
        return found

    def sources(self, columns: Columns) -> Sequence[str]:
        return [self.training.corpus.names[image] for image in np.asarray(columns["images"])]

    def surplus(self, batch: Columns) -> tf.Tensor:
        """Equation 12, [B, 1]: each sample's reward, less its image's baseline."""
        rewards, siblings = batch["final_reward"][:, None], self.settings.samples_per_image
        if "baseline" in batch:
            return rewards - tf.repeat(batch["baseline"], siblings)[:, None]
        return sibling_advantages(rewards, siblings)

    def advantages(self, batch: Batch) -> tf.Tensor:
        return self.weigh_words(self.surplus(batch.whole), batch)

    def weigh_words(self, advantages: tf.Tensor, batch: Batch) -> tf.Tensor:
        """Equation 13."""
        feature = feature_column(batch.whole, self.settings)
        present = self.policy.chosen(batch.whole)
        return self_critical_q_values(
            feature, advantages, weights_of(present), self.settings.discount
        )

    def likelihood_loss(self, batch: Batch, noise: Noise) -> tuple[tf.Tensor, Logs]:
        total, _, logs = self.training.teacher_forcing(batch, noise)
        return total / count(batch.whole["ids"] != PAD), logs

    def held_out(self) -> Sequence[Inputs]:
        corpus = self.training.corpus
        return held_out_inputs(corpus.held_out["valid"], corpus.vocabulary)

    def quality(self, history: History, selects: bool) -> Validation:
        key = "cider" if self.settings.reward_metric == "cider" else "bleu_4"
        return self.training.validate(key)
