"""Style transfer: learn to restore each sentence under its own label, then to transfer it."""

import zlib
from collections.abc import Mapping, Sequence

import keras
import numpy as np
import tensorflow as tf

from guider.data.labelled import Documents, LabelledCorpus
from guider.data.sentences import Sentences
from guider.data.vocabulary import END, PAD
from guider.engine.advantages import sibling_advantages
from guider.engine.batching import SentenceBatches, scoring_batches, widened
from guider.engine.cluster import Cluster
from guider.engine.logs import Logs, sum_and_count
from guider.engine.policy import Inputs, TextRewards
from guider.engine.policy_stage import PolicyStage
from guider.engine.stage import History, Stage, Validation
from guider.engine.step import IDS, LABELS, Batch, Columns, Losses, count
from guider.jobs.style.decoding import Transferrer
from guider.jobs.style.facts import Facts
from guider.jobs.style.markers import Markers
from guider.jobs.style.model import StyleModel
from guider.jobs.style.noise import StyleNoise
from guider.jobs.style.policy import TransferPolicy, held_out_inputs
from guider.jobs.style.rewriting import Lexicon
from guider.jobs.style.run import Sources
from guider.jobs.style.settings import StyleSettings
from guider.judges.sentence_judges import JudgeTraining
from guider.metrics.transfer import content_scores
from guider.nn.encoder import shuffled_order
from guider.nn.feature_matching import guider_objective
from guider.nn.layers import Network
from guider.nn.noise import Dropout, Noise
from guider.nn.sequences import padded_to
from guider.nn.softmax import log_probabilities, sampled_likelihood
from guider.runs.plugins import NO_PLUGINS, Plugins

_VALIDATION_SENTENCES = 2000
_ADVERSARY_RATE = 2e-3
_FEWEST_STEPS_BETWEEN = 100  # validations, each of which transfers that many sentences


def _with_room(width: int) -> int:
    """For the words that the noise inserts."""
    return width + 2 + width // 8


class StyleTraining:
    """A fresh model, and what its stages share."""

    def __init__(
        self,
        settings: StyleSettings,
        corpus: LabelledCorpus,
        cluster: Cluster,
        plugins: Plugins = NO_PLUGINS,
    ) -> None:
        self.settings, self.corpus, self.cluster, self.plugins = settings, corpus, cluster, plugins
        self.words, self.styles = len(corpus.vocabulary), len(corpus.label_names)
        self.train, valid = corpus.splits["train"], corpus.splits["valid"]
        markers = Markers(self.train, self.words, self.styles)
        self.spoil = StyleNoise(markers)
        rows = np.random.default_rng(0).permutation(len(valid))[:_VALIDATION_SENTENCES]
        sentences = [corpus.held_out["valid"][row] for row in rows]
        self.valid = Sources(sentences, valid.labels[rows], self.styles)
        self._valid_text = valid.where(np.isin(np.arange(len(valid)), rows))
        keras.utils.set_random_seed(settings.seed)
        with cluster.strategy.scope():
            self.model = self.build_model(self.words, self.styles)
            self.rewriter, critics = self.model.rewriter, self.model.critics
            self.rewriter.generator.bias.assign(self.train.texts.log_frequencies(self.words))
            self.lexicon = Lexicon(corpus.vocabulary, corpus.tokenizer)
            facts = Facts(self.lexicon, markers)
            self.transferrer = Transferrer(
                self.rewriter, facts, settings.keep_facts, cluster.precision
            )
            self._restored = tf.function(
                self._restoration_logs, input_signature=[IDS, IDS, LABELS], autograph=False
            )
            self.stages: list[Stage] = [
                JudgeTraining(critic, self.train, valid, settings.critic_steps, cluster)
                for critic in filter(None, (critics.classifier, critics.language_model))
            ]
            self.stages.append(Pretraining(self))
            if settings.policy_steps:
                self.stages.append(TransferTraining(self))

    def build_model(self, words: int, labels: int) -> StyleModel:
        return StyleModel(self.settings, words, labels)

    def batch(self, name: str, batches: SentenceBatches, step: int) -> Columns:
        ids, labels = batches.ids(step), self.train.labels[batches.rows(step)].astype(np.int32)
        if not self.settings.style_noise:
            return {"ids": ids, "labels": labels, "spoiled": ids}
        random = np.random.default_rng([self.settings.seed, zlib.crc32(name.encode()), step, 1])
        longest = int(np.count_nonzero(ids, axis=1).max())
        spoiled = self.spoil(ids[:, :longest], labels, random)
        # The rare sentence that insertions take past this room loses its last words.
        spoiled = spoiled[:, : _with_room(longest)]
        spoiled[spoiled[:, -1] != PAD, -1] = END
        return {"ids": ids, "labels": labels, "spoiled": widened(spoiled, _with_room(ids.shape[1]))}

    def restoration(
        self, batch: Mapping[str, tf.Tensor], noise: Noise
    ) -> tuple[tf.Tensor, tf.Tensor, Logs]:
        """The loss of writing each sentence from its spoiled form, summed over the words, and that
        form's latent code."""
        model, settings, ids = self.rewriter, self.settings, batch["ids"]
        present = ids != PAD
        encoding = model.predictor.encoder(ids, shuffled_order(ids, noise))
        content, dropout = model.content(batch["spoiled"]), Dropout(noise, settings.dropout)
        logits, plan = model.read(ids, content, batch["labels"], dropout, encoding)
        total, words = sampled_likelihood(logits, ids, present, settings.softmax_samples, noise)
        others = model.predictor.encoder.own_loss(encoding, settings.order_weight)
        logs = {"loss": sum_and_count(-words, present)}
        if plan:
            matching = guider_objective(plan, settings.lookahead)
            others -= matching
            logs["guider_objective"] = sum_and_count(matching, present)
        return tf.reduce_sum(tf.where(present, others, 0.0)) - total, content.code, logs

    def _restoration_logs(self, ids: tf.Tensor, spoiled: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        logits, _ = self.rewriter.read(ids, self.rewriter.content(spoiled), labels)
        return log_probabilities(logits, ids, ids != PAD)[ids != PAD]

    def restoration_perplexity(self) -> float:
        """Of the validation sentences, each given one fixed spoiled form."""
        text, random, words = self._valid_text, np.random.default_rng(0), []
        for rows in scoring_batches(text.texts.lengths):
            ids, labels = text.texts.padded(rows), text.labels[rows].astype(np.int32)
            spoiled = self.spoil(ids, labels, random) if self.settings.style_noise else ids
            words.append(self._restored(ids, spoiled, labels))
        return float(np.exp(-np.concatenate(words).mean(dtype=float)))

    def validate(self) -> Validation:
        """Accuracy counts most: a copy has a perfect BLEU, and the critic flatters its pupil."""
        (sources, _, _), targets = self.valid, self.valid.targets
        outputs, critics = self.transferrer(sources, targets), self.model.critics
        written = Documents(Sentences.from_ids(map(self.lexicon.encode, outputs)), targets)
        scores = {"accuracy": float(critics.classifier.agrees(written).mean())}
        scores |= content_scores(outputs, sources)
        scores["restoration_perplexity"] = self.restoration_perplexity()
        if critics.language_model:
            scores["perplexity"] = critics.language_model.perplexity(written)
        shown = self.valid.shown(outputs, self.corpus.label_names, self.corpus.tokenizer)
        return Validation(scores["accuracy"] ** 4 * scores["source_bleu"], scores, shown)


class Pretraining(Stage):
    """Appendix B: an autoencoder, the guider on equations 9 and 15, and the adversary."""

    name = "pretrain"
    time_share = 0.35
    keeps_own_weights, old_checkpoint = True, "rescored"

    def __init__(self, training: StyleTraining) -> None:
        super().__init__(training.cluster)
        self.training, settings = training, training.settings
        self.batches = SentenceBatches(
            training.train.texts, settings.batch_size, settings.seed, self.name, by_length=True
        )
        self.run_for_epochs(settings.epochs, self.batches, settings.least_pretrain_steps)
        self.validate_every = min(max(self.batches.per_epoch, _FEWEST_STEPS_BETWEEN), 700)
        self.trains(training.rewriter, rate=settings.learning_rate)
        if training.model.adversary:
            self.trains(training.model.adversary, rate=_ADVERSARY_RATE, name="adversary")

    def batch(self, step: int, fraction: float) -> Columns:
        return self.training.batch(self.name, self.batches, step)

    def loss(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> tuple[Losses, Logs]:
        total, code, logs = self.training.restoration(batch, noise)
        loss, adversary = total / count(batch.whole["ids"] != PAD), self.training.model.adversary
        if adversary is None:
            return loss, logs
        guesses, labels = adversary(code), batch["labels"] - 1
        logs["adversary_accuracy"] = sum_and_count(tf.argmax(guesses, 1, tf.int32) == labels)
        # The rewriter's loss is least when the adversary's guess is an even one.
        loss -= self.training.settings.adversary_weight * batch.mean(guesses)
        return (loss, -batch.mean(tf.gather(guesses, labels, batch_dims=1))), logs

    def validate(self, history: History) -> Validation:
        return self.training.validate()


def _interleaved(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """Rows a0, b0, a1, b1, .. of two padded batches."""
    width = tf.maximum(tf.shape(a)[1], tf.shape(b)[1])
    pairs = tf.stack([padded_to(a, width), padded_to(b, width)], 1)
    return tf.reshape(pairs, [2 * a.shape[0], width])


class TransferTraining(PolicyStage):
    """Beyond the paper: a policy gradient on sampled transfers, and back-translation."""

    name = "transfer"
    time_share = 0.5
    validate_every = 200
    old_checkpoint = "rescored"
    draws_from = ("ids", "labels")

    def __init__(self, training: StyleTraining) -> None:
        self.training, settings, corpus = training, training.settings, training.corpus
        self.steps, self.siblings = settings.policy_steps, settings.samples_per_sentence
        own = TextRewards.of(training.plugins.rewards, corpus.vocabulary, corpus.tokenizer)
        sizes = training.words, training.styles
        super().__init__(
            training.model, lambda: training.build_model(*sizes), settings, training.cluster, own
        )
        rows = settings.batch_size // self.siblings
        self.batches = SentenceBatches(training.train.texts, rows, settings.seed, self.name)
        self.trains(training.rewriter, rate=settings.policy_learning_rate)

    def as_policy(self, model: Network) -> TransferPolicy:
        assert isinstance(model, StyleModel)
        return TransferPolicy(model.rewriter, self.siblings)

    def batch(self, step: int, fraction: float) -> Columns:
        return self.training.batch(self.name, self.batches, step)

    def rewards(self, batch: Columns, noise: Noise) -> Columns:
        if self.user_rewards:
            return {}
        sources = tf.repeat(batch["ids"], self.siblings, 0)
        return self.training.model.critics.rewards(batch["samples"], sources, batch["targets"])

    def sources(self, columns: Columns) -> Sequence[str]:
        corpus = self.training.corpus
        return [
            corpus.tokenizer.join(corpus.vocabulary.decode(row))
            for row in np.asarray(columns["ids"]).tolist()
        ]

    def advantages(self, batch: Batch) -> tf.Tensor:
        advantages = sibling_advantages(batch.whole["reward"][:, None], self.siblings)
        return tf.where(self.policy.chosen(batch.whole), advantages, 0.0)

    def likelihood_loss(self, batch: Batch, noise: Noise) -> tuple[tf.Tensor, Logs]:
        """Each sentence is restored from its spoiled form, and from its best transfer."""
        rewards = tf.reshape(batch["reward"], [noise.size, self.siblings])
        favourites = tf.argmax(rewards, 1, tf.int32)
        best = tf.gather(batch["samples"], self.siblings * tf.range(noise.size) + favourites)
        twice = {key: tf.repeat(batch[key], 2, 0) for key in ("ids", "labels")}
        twice["spoiled"] = _interleaved(batch["spoiled"], best)
        total, _, logs = self.training.restoration(twice, noise.repeated(2))
        return total / (2 * count(batch.whole["ids"] != PAD)), logs

    def held_out(self) -> Sequence[Inputs]:
        longest = self.training.corpus.record["longest_sentence"]
        return held_out_inputs(self.training.valid, self.training.lexicon, longest)

    def quality(self, history: History, selects: bool) -> Validation:
        return self.training.validate()
