"""A fresh style model, and what its stages share."""

import zlib
from collections.abc import Callable, Mapping

import keras
import numpy as np
import tensorflow as tf

from guider.data.labelled import Documents, LabelledCorpus
from guider.data.sentences import Sentences
from guider.data.vocabulary import END, PAD
from guider.engine.batching import SentenceBatches, scoring_batches, widened
from guider.engine.cluster import Cluster
from guider.engine.logs import Logs, sum_and_count
from guider.engine.stage import Stage, Validation
from guider.engine.step import IDS, LABELS, Columns
from guider.jobs.style.baselines import VaeSettings
from guider.jobs.style.decoding import Transferrer
from guider.jobs.style.facts import Facts
from guider.jobs.style.markers import Markers
from guider.jobs.style.model import StyleModel
from guider.jobs.style.noise import StyleNoise, shuffled_locally
from guider.jobs.style.rewriting import Lexicon
from guider.jobs.style.run import Sources
from guider.jobs.style.settings import StyleSettings
from guider.jobs.style.soft_stages import CrossAlignment, SoftTransfer
from guider.jobs.style.stages import Pretraining, TransferTraining
from guider.judges.sentence_judges import JudgeTraining
from guider.metrics.transfer import content_scores
from guider.nn.encoder import shuffled_order
from guider.nn.feature_matching import guider_objective
from guider.nn.noise import Dropout, Noise
from guider.nn.softmax import log_probabilities, sampled_likelihood
from guider.runs.plugins import NO_PLUGINS, Plugins

_VALIDATION_SENTENCES = 2000


def _with_room(width: int) -> int:
    """For the words that the noise inserts."""
    return width + 2 + width // 8


class StyleTraining:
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
        self._style_noise = StyleNoise(markers)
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
            kinds: dict[str, Callable[[StyleTraining], Stage]] = {
                kind.name: kind
                for kind in (Pretraining, CrossAlignment, SoftTransfer, TransferTraining)
            }
            self.stages += [kinds[name](self) for name in settings.stage_names if name in kinds]

    def build_model(self, words: int, labels: int) -> StyleModel:
        return StyleModel(self.settings, words, labels)

    def spoil(self, ids: np.ndarray, labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """What the model reads of the sentences that it is to restore."""
        if self.settings.style_noise:
            ids = self._style_noise(ids, labels, random)
        distance = self.settings.shuffle_distance
        return shuffled_locally(ids, distance, random) if distance else ids

    def batch(self, name: str, batches: SentenceBatches, step: int) -> Columns:
        ids, labels = batches.ids(step), self.train.labels[batches.rows(step)].astype(np.int32)
        random = np.random.default_rng([self.settings.seed, zlib.crc32(name.encode()), step, 1])
        longest = int(np.count_nonzero(ids, axis=1).max())
        spoiled = self.spoil(ids[:, :longest], labels, random)
        if not self.settings.style_noise:
            return {"ids": ids, "labels": labels, "spoiled": widened(spoiled, ids.shape[1])}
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
        present, encoder = ids != PAD, model.predictor and model.predictor.encoder
        encoding = encoder(ids, shuffled_order(ids, noise)) if encoder else None
        content, dropout = model.content(batch["spoiled"], noise), Dropout(noise, settings.dropout)
        logits, plan = model.read(ids, content, batch["labels"], dropout, encoding)
        total, words = sampled_likelihood(logits, ids, present, settings.softmax_samples, noise)
        others = encoder.own_loss(encoding, settings.order_weight) if encoder and encoding else 0.0
        logs = {"loss": sum_and_count(-words, present)}
        if plan:
            matching = guider_objective(plan, settings.lookahead)
            others -= matching
            logs["guider_objective"] = sum_and_count(matching, present)
        if isinstance(settings, VaeSettings):
            total -= tf.reduce_sum(tf.maximum(content.kl, settings.free_nats))
            logs["kl"] = sum_and_count(content.kl)
        return tf.reduce_sum(tf.where(present, others, 0.0)) - total, content.code, logs

    def _restoration_logs(self, ids: tf.Tensor, spoiled: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        logits, _ = self.rewriter.read(ids, self.rewriter.content(spoiled), labels)
        return log_probabilities(logits, ids, ids != PAD)[ids != PAD]

    def restoration_perplexity(self) -> float:
        """Of the validation sentences, each given one fixed spoiled form."""
        text, random, words = self._valid_text, np.random.default_rng(0), []
        for rows in scoring_batches(text.texts.lengths):
            ids, labels = text.texts.padded(rows), text.labels[rows].astype(np.int32)
            words.append(self._restored(ids, self.spoil(ids, labels, random), labels))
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
