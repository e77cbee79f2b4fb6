"""The paper's four stages: language model, generator, discriminator, adversarial training."""

import numpy as np
import tensorflow as tf

from guider.data.labelled import LabelledCorpus
from guider.data.vocabulary import UNKNOWN
from guider.engine.adversarial import beats_chance, rival_turn, verdict_losses
from guider.engine.batching import WindowBatches
from guider.engine.cluster import (
    IDS,
    Batch,
    Cluster,
    Logs,
    global_count,
    global_mean,
    mean_of,
    over_replicas,
)
from guider.engine.noise import Dropout, Noise
from guider.engine.optimizer import Adam
from guider.engine.packing import pack
from guider.engine.policy import policy_loss, rl_share, unit_scale
from guider.engine.softmax import log_probabilities, training_log_probabilities
from guider.engine.stage import History, Stage, Validation
from guider.runs.samples import SHOWN
from maskgan import losses, masking
from maskgan.gaps import SIGNATURE, Gaps, lay_out
from maskgan.models import Context, MaskGan, Verdicts
from maskgan.settings import MaskGanSettings
from maskgan.workbench import Workbench

CONVINCED, FOOLED = 0.6, 0.5  # the discriminator accuracies of section 4.3's stopping rule


class LanguageModelling(Stage):
    """Section 3.1."""

    name = "lm"
    time_share = 0.45
    validate_every = 500

    def __init__(self, bench: Workbench) -> None:
        self.bench, settings = bench, bench.settings
        self.steps = settings.lm_steps
        self.batches = WindowBatches(
            bench.train, settings.length, settings.batch_size, settings.seed, self.name
        )
        self.trains(bench.model.lm.weights, settings.lm_learning_rate, bench.cluster, {"ids": IDS})

    def batch(self, step: int, fraction: float) -> Batch:
        return {"ids": self.batches(step).ids}

    def learn(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> Logs:
        settings, text = self.bench.settings, pack(batch["ids"])
        with self.optimizer.tape() as tape:
            logits = self.bench.model.lm(text, dropout=Dropout(noise, settings.dropout))
            entropy = -training_log_probabilities(
                logits, text.words, settings.softmax_samples, noise
            )
            loss = global_mean(entropy)
        norm = self.optimizer.minimize(tape, loss, fraction)
        return {"loss": mean_of(entropy), "gradient_norm": mean_of(norm)}

    def validate(self, history: History) -> Validation:
        # Handed on here, so that this stage's checkpoint is a start for any later one.
        if self.bench.hands_over:
            self.bench.model.start_from_language_model()
        perplexity = self.bench.scorer.lm_perplexity(self.bench.valid.ids)
        return Validation(-perplexity, {"perplexity": perplexity})


def _cross_entropy(bench: Workbench, context: Context, gaps: Gaps, noise: Noise) -> tf.Tensor:
    """Teacher forcing, on the hidden words only."""
    settings = bench.settings
    logits = bench.model.generator(
        gaps.real, context, gaps, dropout=Dropout(noise, settings.dropout)
    )
    words = gaps.hidden(gaps.real.words)
    return -training_log_probabilities(logits, words, settings.softmax_samples, noise)


class GeneratorPretraining(Stage):
    """Section 3.2."""

    name = "generator"
    time_share = 0.25
    validate_every = 300

    def __init__(self, bench: Workbench) -> None:
        self.bench, settings = bench, bench.settings
        self.steps = settings.generator_pretrain_steps
        self.batches = bench.masked_batches(self.name, settings.label_dropout)
        self.trains(bench.model.generator.weights, settings.learning_rate, bench.cluster, SIGNATURE)

    def batch(self, step: int, fraction: float) -> Batch:
        return self.batches(step, self.bench.settings.span)

    def learn(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> Logs:
        bench, gaps = self.bench, lay_out(batch)
        with self.optimizer.tape() as tape:
            context = bench.model.generator.encode(gaps, Dropout(noise, bench.settings.dropout))
            entropy = _cross_entropy(bench, context, gaps, noise)
            loss = global_mean(entropy)
        norm = self.optimizer.minimize(tape, loss, fraction)
        return {"loss": mean_of(entropy), "gradient_norm": mean_of(norm)}

    def validate(self, history: History) -> Validation:
        bench = self.bench
        perplexity = bench.scorer.masked_perplexity(bench.valid, bench.valid_mask)
        return Validation(
            -perplexity, {"perplexity": perplexity}, bench.shown(bench.validation_fills(SHOWN))
        )


class Critic:
    """Regresses the discounted return on the discriminator's state."""

    def __init__(self, bench: Workbench, name: str) -> None:
        self.model, self.settings = bench.model, bench.settings
        rate, clip_norm = self.settings.critic_learning_rate, self.settings.clip_norm
        self.optimizer = Adam(f"{name}_critic", self.model.critic.weights, rate, clip_norm)

    def learn(self, verdicts: Verdicts, gaps: Gaps, fraction: tf.Tensor) -> tuple[tf.Tensor, Logs]:
        """Takes one step, and gives the advantages under its values from before that step."""
        rewards = losses.word_rewards(verdicts.logits)
        returned = tf.stop_gradient(losses.returns(rewards, gaps, self.settings.discount))
        with self.optimizer.tape() as tape:
            values = self.model.values(verdicts)
            errors = (returned - values) ** 2
            loss = global_mean(errors)
        self.optimizer.minimize(tape, loss, fraction)
        logs = {"reward": mean_of(rewards), "critic_loss": mean_of(errors)}
        return losses.advantages(returned, values, self.settings.advantage_clip), logs


def _span_at(settings: MaskGanSettings, fraction: float) -> int:
    return masking.curriculum_span(settings.first_span, settings.span, fraction)


class DiscriminatorPretraining(Stage):
    """Section 3.2, and the discriminator's turns in adversarial training."""

    name = "discriminator"
    time_share = 0.1
    validate_every = 150
    keeps_own_weights, old_checkpoint = True, "rescored"

    def __init__(self, bench: Workbench, name: str = name, soft: bool = False) -> None:
        """With `soft`, the fakes are Teacher REINFORCE's, not samples."""
        self.name, self.bench, self.soft, settings = name, bench, soft, bench.settings
        self.steps = settings.discriminator_pretrain_steps
        self.batches = bench.masked_batches(name)
        rate = settings.discriminator_learning_rate
        self.trains(bench.model.discriminator.weights, rate, bench.cluster, SIGNATURE)
        self.critic = Critic(bench, name)
        self.optimizers.append(self.critic.optimizer)

    def batch(self, step: int, fraction: float) -> Batch:
        settings = self.bench.settings
        span = settings.span if self.name == "discriminator" else _span_at(settings, fraction)
        return self.batches(step, span)

    def learn(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> Logs:
        generator, judge = self.bench.model.generator, self.bench.model.discriminator
        gaps, dropout = lay_out(batch), Dropout(noise, self.bench.settings.dropout)
        written = generator.encode(gaps)
        if self.soft:
            logits = generator(gaps.real, written, gaps)
        else:
            fills = gaps.filled(
                losses.sample_fills(generator.decoder_for(written, gaps), gaps, noise)
            )
        with self.optimizer.tape() as tape:
            context = judge.encode(gaps, dropout)
            fakes = (
                losses.soft_fills(logits, judge, gaps)
                if self.soft
                else judge.embedding(fills.words)
            )
            real, fake = (
                judge(embedded, context, gaps, dropout=dropout)
                for embedded in (judge.embedding(gaps.real.words), fakes)
            )
            # No fill holds an unknown word, so a real one would be a giveaway, and is not scored.
            known = gaps.hidden(gaps.real.words) != UNKNOWN
            entropy, right = verdict_losses(real.logits[known], fake.logits[known])
            loss = global_mean(entropy)
        norm = self.optimizer.minimize(tape, loss, fraction)
        logs = {
            "loss": mean_of(entropy),
            "accuracy": mean_of(right),
            "gradient_norm": mean_of(norm),
        }
        return logs | self.critic.learn(fake, gaps, fraction)[1]

    def validate(self, history: History) -> Validation:
        bench = self.bench
        scores = bench.scorer.discriminator_scores(
            bench.valid, bench.validation_fills(), bench.valid_mask
        )
        reliable = beats_chance(scores["discriminator_accuracy"], 2 * int(bench.valid_mask.sum()))
        return Validation(-scores["discriminator_loss"], scores, reliable=reliable)


class AdversarialTraining(Stage):
    """REINFORCE with a critic, alone or with cross entropy, or Teacher REINFORCE."""

    name = "adversarial"
    time_share = 0.2
    validate_every = 125
    validates_start = needs_reward_model = True
    old_checkpoint = "dropped"

    def __init__(self, bench: Workbench) -> None:
        self.bench, settings = bench, bench.settings
        self.steps = settings.adversarial_steps
        self.batches = bench.masked_batches(self.name, settings.label_dropout)
        rate = settings.policy_learning_rate
        self.trains(bench.model.generator.weights, rate, bench.cluster, SIGNATURE)
        self.rival = DiscriminatorPretraining(
            bench, "rival", settings.objective == "teacher_reinforce"
        )
        self.optimizers += self.rival.optimizers

    def step(self, step: int, fraction: float) -> Logs:
        logs = super().step(step, fraction)
        return logs | rival_turn(self.rival, step, fraction, self.bench.settings)

    def batch(self, step: int, fraction: float) -> Batch:
        return self.batches(step, _span_at(self.bench.settings, fraction))

    def learn(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> Logs:
        settings, gaps = self.bench.settings, lay_out(batch)
        generator, judge = self.bench.model.generator, self.bench.model.discriminator
        judged = judge.encode(gaps)
        with self.optimizer.tape() as tape:
            context = generator.encode(gaps)
            if settings.objective == "teacher_reinforce":
                soft = losses.soft_fills(generator(gaps.real, context, gaps), judge, gaps)
                rewards = losses.word_rewards(judge(soft, judged, gaps).logits)
                loss, logs = -global_mean(rewards), {"reward": mean_of(rewards)}
            else:
                with tape.stop_recording():
                    decoder = generator.decoder_for(context, gaps)
                    fills = gaps.filled(losses.sample_fills(decoder, gaps, noise))
                    verdicts = judge(judge.embedding(fills.words), judged, gaps)
                    advantages, logs = self.rival.critic.learn(verdicts, gaps, fraction)
                logits = generator(fills, context, gaps)
                chosen = log_probabilities(logits, gaps.hidden(fills.words), losses.NEVER_FILLED)
                loss = policy_loss(chosen, unit_scale(advantages)) / global_count(chosen)
                logs["sample_entropy"] = mean_of(-chosen)
            if settings.objective != "reinforce":
                share = rl_share(fraction, settings.rl_weight)
                entropy = _cross_entropy(self.bench, context, gaps, noise)
                loss = share * loss + (1 - share) * global_mean(entropy)
                logs |= {"cross_entropy": mean_of(entropy), "rl_share": mean_of(share)}
        norm = self.optimizer.minimize(tape, loss, fraction)
        return logs | {"loss": mean_of(over_replicas(loss)), "gradient_norm": mean_of(norm)}

    def validate(self, history: History) -> Validation:
        bench, scorer = self.bench, self.bench.scorer
        fills = bench.validation_fills()
        metrics = {
            "perplexity": scorer.masked_perplexity(bench.valid, bench.valid_mask),
            **scorer.fill_scores(fills, bench.valid_mask),
            **scorer.discriminator_scores(bench.valid, fills, bench.valid_mask),
        }
        keep, stop = stopping_rule(bench.settings, history, metrics)
        # Perplexity would always pick the start, so of the checkpoints kept the last is the best.
        return Validation(len(history) if keep else None, metrics, bench.shown(fills), stop)


def stopping_rule(
    settings: MaskGanSettings, history: History, now: dict[str, float]
) -> tuple[bool, bool]:
    """Whether these weights may be kept, and whether to stop at once."""
    if settings.stop_on == "discriminator":
        convinced = any(row["discriminator_accuracy"] > CONVINCED for row in history)
        return True, convinced and now["discriminator_accuracy"] <= FOOLED
    best = min(row["perplexity"] for row in [*history, now])
    return now["perplexity"] <= settings.perplexity_tolerance * best, False


class MaskGanJob:
    def __init__(
        self,
        settings: MaskGanSettings,
        corpus: LabelledCorpus,
        cluster: Cluster,
        vectors: np.ndarray | None = None,
        hands_over: bool = True,
    ) -> None:
        kinds = (
            LanguageModelling,
            GeneratorPretraining,
            DiscriminatorPretraining,
            AdversarialTraining,
        )
        with cluster.strategy.scope():
            self.bench = Workbench(settings, corpus, cluster, hands_over)
            self.stages = [kind(self.bench) for kind in kinds if kind.name in settings.stage_names]
        self.bench.start_from(vectors)
        self.model = self.bench.model

    def build_model(self, words: int, labels: int) -> MaskGan:
        return MaskGan(self.bench.settings, words, labels)
