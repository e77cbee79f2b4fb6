"""The settings of MaskGAN's training, filling, scoring and augmentation."""

from typing import Any, ClassVar

from guider.errors import UserError
from guider.runs.judge_settings import CLASSIFIER_DESIGN, ClassifierSettings
from guider.runs.options import changed, data_option, idle_if, length_option, option, path_option
from guider.runs.settings import (
    MAX_SEED,
    AdversarialSettings,
    Columns,
    SamplingSettings,
)
from guider.runs.small_corpora import BySize

STAGES = ("lm", "generator", "discriminator", "adversarial")
_USUAL_WINDOW = 34  # words, for which the steps of `small_corpora` are given

# fmt: off


class MaskGanSettings(AdversarialSettings, Columns):
    # The language model has all but overfitted a small text, so the generator goes on gently.
    small_corpora: ClassVar[BySize] = {
        35_000: {"dropout": 0.65, "lm_steps": 300, "generator_pretrain_steps": 75,
                 "learning_rate": 2e-4},
        170_000: {"dropout": 0.55, "lm_steps": 1100, "generator_pretrain_steps": 240,
                  "learning_rate": 2e-4},
        850_000: {"dropout": 0.3, "lm_steps": 4000, "generator_pretrain_steps": 1200,
                  "learning_rate": 4e-4},
        3_000_000: {},
    }

    dataset: str | None = option(None, "A named data set.", choices=("imdb",))
    train_file: str | None = data_option("Your own table of texts and labels, or plain text.")
    vocab_size: int = option(10_000, "The most words in the vocabulary.", low=1, high=500_000)
    labelled_examples: int | None = option(
        None, "Hide all training and validation labels but this many, drawn by --seed.", low=10)

    model: str = option(
        "conditional", "Whether the networks are told the label.",
        choices=("conditional", "unconditional"))
    objective: str = option(
        "mixer", "The generator's adversarial loss.",
        choices=("mixer", "teacher_reinforce", "reinforce"))
    stages: str = option(
        ",".join(STAGES), "The stages to run, with commas between them.", kind="list")

    length: int = option(40, "Words in a window.", low=2, high=512)
    span: int = option(20, "Masked words in a window.", low=1)
    first_span: int = option(
        10, "The adversarial curriculum starts here, and reaches --span half way.", low=1)
    varied_masks: float = option(
        0.3, "The share of masks with several gaps, a leading gap, or all words but the first.",
        low=0, high=1)

    embedding_size: int = option(192, "Word embeddings, unless GloVe sets them.", low=1, high=8192)
    glove_file: str | None = path_option(
        None, "Start from these vectors (.txt or .gz).", per_call=True)
    hidden_size: int = option(384, "The GRUs.", low=1, high=8192)
    layers: int = option(1, "GRU layers in each encoder and decoder.", low=1, high=8)
    attention: str = option(
        "multiplicative", "intra_temporal also discounts words attended to before.",
        choices=("multiplicative", "intra_temporal"))
    relative_attention: bool = option(True, "Let attention prefer words by their distance.")
    label_in_decoder: bool = option(True, "Give the decoders the label too, at every word.")
    label_dropout: float = option(
        0.1, "The share of labels hidden in pretraining, so that fills can do without one.",
        low=0, high=1)
    dropout: float = option(0.1, "On each GRU's input and on the output.", low=0, high=0.95)

    lm_steps: int = length_option(12_000, "The most steps of the language model.")
    generator_pretrain_steps: int = length_option(4000, "The most steps of that stage.")
    discriminator_pretrain_steps: int = length_option(600, "The most steps of that stage.")
    adversarial_steps: int = length_option(250, "The most generator steps of that stage.")
    lm_learning_rate: float = option(3e-3, "The language model's peak rate.", low=0, high=1)
    learning_rate: float = option(1e-3, "The generator's, in pretraining.", low=0, high=1)
    least_label_rate: float = option(1e-3, "Its label embeddings', if that is more.", low=0, high=1)
    policy_learning_rate: float = changed(AdversarialSettings, "policy_learning_rate", 3e-4)
    discriminator_learning_rate: float = option(2e-3, "In both its stages.", low=0, high=1)
    critic_learning_rate: float = option(5e-3, "In both its stages.", low=0, high=1)
    discount: float = option(0.7, "γ, which discounts later rewards.", low=0, high=1)
    generator_steps: int = changed(AdversarialSettings, "generator_steps", 10)
    rl_weight: float = changed(AdversarialSettings, "rl_weight", 0.85)
    advantage_clip: float = option(5.0, "The largest size of an advantage.", low=0)
    stop_on: str = option(
        "perplexity", "What ends adversarial training: validation perplexity, or the "
        "discriminator's accuracy falling from 60% to 50%.",
        choices=("perplexity", "discriminator"))
    perplexity_tolerance: float = option(
        1.08, "Keep the last weights within this factor of the best validation perplexity.", low=1)

    def check(self) -> None:
        super().check()
        if self.stage_names != [name for name in STAGES if name in self.stage_names]:
            raise UserError(f"--stages takes some of {','.join(STAGES)}, in that order.")
        if self.span >= self.length:
            raise UserError(f"--span must be less than --length={self.length}.")

    def unused(self) -> dict[str, str]:
        objective = f"with --objective={self.objective}"
        return (
            idle_if(self.dataset, "with --dataset", " ".join(Columns.names()))
            | idle_if(self.model == "unconditional", "with --model=unconditional", "label_dropout")
            | idle_if(self.objective == "reinforce", objective, "rl_weight")
            | idle_if(self.soft_fills, objective, "advantage_clip kl_weight")
            | idle_if(self.stop_on != "perplexity", "without --stop_on=perplexity",
                      "perplexity_tolerance")
        )

    def for_corpus(self, words: int, examples: int = 0) -> dict[str, Any]:
        """Short texts leave their windows part empty, so they take more steps."""
        found, stretch = super().for_corpus(words), max(_USUAL_WINDOW * examples / words, 1)
        steps = found.keys() & self.lengths().keys()
        return found | {key: min(round(found[key] * stretch), self.default(key)) for key in steps}

    @property
    def soft_fills(self) -> bool:
        return self.objective == "teacher_reinforce"

    @property
    def policy_stage(self) -> str:
        return "adversarial"

    @property
    def stage_names(self) -> list[str]:
        return [name.strip() for name in self.stages.split(",")]


class GuidedSampling(SamplingSettings):
    guidance: float = option(
        3.0, "How hard the label steers: 1 is the model as trained, 0 ignores the label.",
        low=0, high=20)


class WeighedSampling(GuidedSampling):
    candidates: int = option(
        32, "Fills drawn for a gap, and weighed by how well the next words follow each. 1 is the "
        "paper's plain sampling.", low=1, high=1024)

    def unused(self) -> dict[str, str]:
        return super().unused() | idle_if(not self.temperature, "at --temperature=0", "candidates")


class FillSettings(WeighedSampling):
    label: str | None = option(None, "The label to write for; by default none.")
    num_samples: int = option(1, "Fills of each text.", low=1, high=100_000)
    tokens: bool = option(False, "Let a gap take any token: a comma, or the n't of don't.")

    def unused(self) -> dict[str, str]:
        return super().unused() | idle_if(not self.label, "without a --label", "guidance")


class ScoringSettings(ClassifierSettings):
    split: str = option("test", "The held-out text to score on.", choices=("test", "valid"))
    num_windows: int = option(3000, "Windows to score, each from another text.", low=1)
    span: int | None = option(None, "Masked words in a window; by default the run's.", low=1)
    guidance: float = changed(GuidedSampling, "guidance", GuidedSampling.default("guidance"))
    seed: int = option(0, "Seeds the fills and the classifiers.", low=0, high=MAX_SEED)

    def unused(self) -> dict[str, str]:
        return idle_if(not self.classifier_steps, "with --classifier_steps=0", CLASSIFIER_DESIGN)


class AugmentSettings(ClassifierSettings, Columns, WeighedSampling):
    input: str | None = data_option("A table of labelled examples.")
    output: str | None = path_option(
        None, "A new file for the new examples, as .csv, .tsv or .jsonl.")
    text_column: str = option("text", "The text's column; by default the run's, or else text.")
    label_column: str | None = option(None, "The labels'; by default the run's, or else label.")
    span: int | None = option(None, "New words in a window; by default the run's.", low=1)
    copies: int = option(1, "New examples from each real one.", low=1, high=10_000)
    candidates: int = changed(WeighedSampling, "candidates", 8)
    filter: bool = option(
        False, "Keep only those whose label a classifier trained on --input agrees with.")

    def unused(self) -> dict[str, str]:
        classifier = f"classifier_steps {CLASSIFIER_DESIGN}"
        return super().unused() | idle_if(not self.filter, "without --filter", classifier)
