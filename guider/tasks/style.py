"""Style transfer: learn to restore each sentence under its own label, then to transfer it."""

import zlib

import keras
import numpy as np
import tensorflow as tf

from guider.data.labelled import Documents, LabelledCorpus
from guider.data.rewriting import Lexicon
from guider.data.sentences import Sentences
from guider.data.style_noise import StyleNoise
from guider.engine.batching import Batches
from guider.engine.cluster import IDS, Batch, Cluster, Logs, global_count, global_mean, mean_of
from guider.engine.layers import Network
from guider.engine.noise import Dropout, Noise
from guider.engine.optimizer import Adam
from guider.engine.packing import pack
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
from guider.judges.sentence_judges import SIGNATURE, JudgeTraining, batch_of
from guider.metrics.transfer import content_scores
from guider.models.encoder import shuffle_words
from guider.models.rewards import guider_objective
from guider.models.style_model import Adversary, Rewriter
from guider.runs.style_run import Sources
from guider.runs.style_settings import StyleSettings
from guider.tasks.style_decoding import NEVER_TRANSFERRED, Transferrer, transfer_batch
from guider.tasks.style_rewards import Critics

_SIGNATURE = SIGNATURE | {"spoiled": IDS}
_VALIDATION_SENTENCES, _SHOWN = 2000, 10
_ADVERSARY_RATE = 2e-3


class StyleModel(Network):
    def __init__(self, settings: StyleSettings, words: int, styles: int) -> None:
        super().__init__("style_model")
        self.rewriter = Rewriter(settings, words, styles)
        self.critics = Critics(settings, words, styles)
        opposed = settings.adversary_weight > 0
        self.adversary = Adversary(settings.latent_size, styles) if opposed else None


class StyleJob:
    """A fresh model, and what its stages share."""

    def __init__(self, settings: StyleSettings, corpus: LabelledCorpus, cluster: Cluster) -> None:
        self.settings, self.cluster, self.train = settings, cluster, corpus.splits["train"]
        words, self.styles = len(corpus.vocabulary), len(corpus.label_names)
        self.style_names, valid = corpus.label_names, corpus.splits["valid"]
        self.spoil = StyleNoise(self.train, words, self.styles)
        rows = np.random.default_rng(0).permutation(len(valid))[:_VALIDATION_SENTENCES]
        sentences = [corpus.held_out["valid"][row] for row in rows]
        self.valid = Sources(sentences, valid.labels[rows], self.styles)
        keras.utils.set_random_seed(settings.seed)
        with cluster.strategy.scope():
            self.model = StyleModel(settings, words, self.styles)
            self.rewriter, critics = self.model.rewriter, self.model.critics
            self.rewriter.generator.bias.assign(self.train.texts.log_frequencies(words))
            lexicon = Lexicon(corpus.vocabulary, corpus.tokenizer)
            self.transferrer = Transferrer(self.rewriter, lexicon, cluster.precision)
            self.stages: list[Stage] = [
                JudgeTraining(critic, self.train, valid, settings.critic_steps, cluster)
                for critic in filter(None, (critics.classifier, critics.language_model))
            ]
            self.stages.append(Pretraining(self))
            if settings.policy_steps:
                self.stages.append(TransferTraining(self))

    def build_model(self, words: int, labels: int) -> StyleModel:
        return StyleModel(self.settings, words, labels)

    def batch(self, name: str, batches: Batches, step: int) -> Batch:
        batch = batch_of(self.train, batches.rows(step))
        if not self.settings.style_noise:
            return batch | {"spoiled": batch["ids"]}
        random = np.random.default_rng([self.settings.seed, zlib.crc32(name.encode()), step, 1])
        return batch | {"spoiled": self.spoil(batch["ids"], batch["labels"], random)}

    def restoration(self, batch: Batch, noise: Noise) -> tuple[tf.Tensor, tf.Tensor, Logs]:
        """The loss of writing each sentence from its spoiled form, and that form's latent code."""
        model, settings, text = self.rewriter, self.settings, pack(batch["ids"])
        encoding = model.guide.encoder(text, shuffle_words(text, noise))
        content = model.content(pack(batch["spoiled"]))
        dropout = Dropout(noise, settings.dropout)
        logits, _, plan, _ = model.read(text, content, batch["labels"], dropout, encoding)
        entropy = -training_log_probabilities(logits, text.words, settings.softmax_samples, noise)
        losses = entropy + model.guide.encoder.own_loss(encoding, settings.order_weight)
        logs = {"loss": mean_of(entropy)}
        if plan:
            matching = guider_objective(plan, text, settings.lookahead)
            losses -= matching
            logs["guider_objective"] = mean_of(matching)
        return global_mean(losses), content.code, logs

    def validate(self) -> Validation:
        """Accuracy counts most: a copy has a perfect BLEU, and the critic flatters its pupil."""
        (sources, _, _), targets = self.valid, self.valid.targets
        outputs, lexicon = self.transferrer(sources, targets), self.transferrer.lexicon
        written = Documents(Sentences.from_ids(map(lexicon.encode, outputs)), targets)
        critics = self.model.critics
        scores = {"accuracy": float(critics.classifier.agrees(written).mean())}
        scores |= content_scores(outputs, sources)
        if critics.language_model:
            scores["perplexity"] = critics.language_model.perplexity(written)
        shown = self.valid.shown(outputs, self.style_names, lexicon.tokenizer)
        return Validation(scores["accuracy"] ** 4 * scores["source_bleu"], scores, shown)


class Pretraining(Stage):
    """Appendix B: an autoencoder, the guider on equations 9 and 15, and the adversary."""

    name = "pretrain"
    time_share = 0.35
    keeps_own_weights, old_checkpoint = True, "rescored"

    def __init__(self, job: StyleJob) -> None:
        self.job, settings, adversary = job, job.settings, job.model.adversary
        self.batches = Batches(
            len(job.train), settings.batch_size, settings.seed, self.name, job.train.texts.lengths
        )
        self.run_for_epochs(settings.epochs, self.batches, settings.least_pretrain_steps)
        self.validate_every = 700
        self.trains(job.rewriter.weights, settings.learning_rate, job.cluster, _SIGNATURE)
        if adversary:
            clip_norm = settings.clip_norm
            self.optimizers.append(Adam("adversary", adversary.weights, _ADVERSARY_RATE, clip_norm))

    def batch(self, step: int, fraction: float) -> Batch:
        return self.job.batch(self.name, self.batches, step)

    def learn(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> Logs:
        adversary, (own, *rival) = self.job.model.adversary, self.optimizers
        with own.tape() as tape:
            loss, code, logs = self.job.restoration(batch, noise)
            if adversary:  # least when its guess is an even one
                loss -= self.job.settings.adversary_weight * global_mean(adversary(code))
        logs["gradient_norm"] = mean_of(own.minimize(tape, loss, fraction))
        if adversary:
            with rival[0].tape() as tape:
                guesses = adversary(code)
                loss = -global_mean(tf.gather(guesses, batch["labels"] - 1, batch_dims=1))
            rival[0].minimize(tape, loss, fraction)
            right = tf.argmax(guesses, 1, tf.int32) + 1 == batch["labels"]
            logs["adversary_accuracy"] = mean_of(right)
        return logs

    def validate(self, history: History) -> Validation:
        return self.job.validate()


def _interleaved(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """Rows a0, b0, a1, b1, .. of two padded batches."""
    width = tf.maximum(tf.shape(a)[1], tf.shape(b)[1])
    padded = [tf.pad(x, [[0, 0], [0, width - tf.shape(x)[1]]]) for x in (a, b)]
    return tf.reshape(tf.stack(padded, 1), [-1, width])


class TransferTraining(Stage):
    """Beyond the paper: a policy gradient on sampled transfers, and back-translation."""

    name = "transfer"
    time_share = 0.5
    validate_every = 200
    validates_start = needs_reward_model = True
    old_checkpoint = "rescored"

    def __init__(self, job: StyleJob) -> None:
        self.job, settings = job, job.settings
        self.steps = settings.policy_steps
        rows = settings.batch_size // settings.samples_per_sentence
        self.batches = Batches(len(job.train), rows, settings.seed, self.name)
        rate = settings.policy_learning_rate
        self.trains(job.rewriter.weights, rate, job.cluster, _SIGNATURE, rows)

    def batch(self, step: int, fraction: float) -> Batch:
        return self.job.batch(self.name, self.batches, step)

    def learn(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> Logs:
        job, model, times = self.job, self.job.rewriter, self.job.settings.samples_per_sentence
        source = pack(batch["ids"])
        steps = tf.cast(noise.uniform("style", 1)[:, 0] * (job.styles - 1), tf.int32)
        targets = tf.repeat((batch["labels"] + steps) % job.styles + 1, times)
        share = rl_share(fraction, job.settings.rl_weight)
        with self.optimizer.tape() as tape:
            content = model.content(source).repeated(times)
            with tape.stop_recording():
                lengths = tf.repeat(source.lengths, times)
                ids = transfer_batch(
                    model.decoder(content, targets), lengths, noise.repeated(times)
                )
                sources = tf.repeat(batch["ids"], times, 0)
                rewards, logs = job.model.critics.rewards(ids, sources, targets)
                rewards = tf.reshape(rewards, [-1, times])
                best = tf.gather(
                    ids, times * tf.range(noise.size) + tf.argmax(rewards, 1, tf.int32)
                )
            samples = pack(ids)
            logits = model.read(samples, content, targets).logits
            chosen = sampling_log_probabilities(logits, samples, NEVER_TRANSFERRED)
            advantages = unit_scale(tf.reshape(sibling_advantages(rewards), [-1]))
            policy = policy_loss(chosen, tf.gather(advantages, samples.rows)) / global_count(chosen)
            # Each sentence is restored from its spoiled form, and from its best transfer.
            twice = {key: tf.repeat(batch[key], 2, 0) for key in ("ids", "labels")}
            twice["spoiled"] = _interleaved(batch["spoiled"], best)
            restoring, _, more = job.restoration(twice, noise.repeated(2))
            loss = share * policy + (1 - share) * restoring
        norm = self.optimizer.minimize(tape, loss, fraction)
        logs |= more | policy_logs(samples, chosen, share)
        return logs | {"gradient_norm": mean_of(norm)}

    def validate(self, history: History) -> Validation:
        return self.job.validate()
