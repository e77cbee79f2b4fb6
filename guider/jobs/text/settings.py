"""The settings of text generation: its data, its model, sampling and scoring."""

from typing import Any, ClassVar

from guider.data.tokenizers import TOKENIZERS
from guider.errors import UserError
from guider.jobs.text.datasets import DATASETS
from guider.runs.judge_settings import JudgeSettings, OutsideSettings
from guider.runs.options import (
    Options,
    changed,
    data_option,
    idle_if,
    length_option,
    option,
    path_option,
)
from guider.runs.settings import (
    AdversarialSettings,
    DataSettings,
    OwnRewardSettings,
    RunSettings,
    SamplingSettings,
    TextColumn,
)
from guider.runs.small_corpora import BySize
from guider.runs.writer_settings import TASK_HELP, GeneratorSettings

# fmt: off

# A guider's and a discriminator's embeddings have a row for each of some 50,000 tokens.
_FOR_PRETRAINED = {
    "batch_size": 32, "epochs": 2, "learning_rate": 1e-3, "policy_learning_rate": 2e-4,
    "softmax_samples": 4000, "embedding_size": 64,
}


class TextDataSettings(TextColumn, DataSettings):
    task: str = option("text", TASK_HELP, choices=("text",))
    dataset: str | None = option(None, "A named data set.", choices=tuple(DATASETS))
    train_file: str | None = data_option("Your own text: sentences, prose or a table.")
    max_length: int = option(200, "Sentences of more words are skipped.", low=1, high=2_000)

    def unused(self) -> dict[str, str]:
        return (
            super().unused()
            | idle_if(self.dataset, "with --dataset", "text_column layout")
            | idle_if(self.dataset == "oracle", "with --dataset=oracle",
                      "tokenizer lowercase vocab_size min_count")
        )

    @property
    def sentences_end(self) -> bool:
        return self.dataset != "oracle"


class TextSettings(TextDataSettings, RunSettings, GeneratorSettings):
    """What every method has. Each adds its own."""

    # Methods of one kind can take over each other's generator, or each other's discriminator.
    generator_kind: ClassVar[str] = "plain"
    discriminator_kind: ClassVar[str] = "classifier"
    small_corpora: ClassVar[BySize] = {
        20_000: {"dropout": 0.7, "epochs": 20, "learning_rate": 0.004},
        100_000: {"dropout": 0.6, "epochs": 20, "learning_rate": 0.005},
        500_000: {"dropout": 0.4, "epochs": 15},
        1_200_000: {},
    }

    model: str = option(
        "gmgan", "gmgan; vae_g, which is GMGAN before RL; mle, a plain LSTM; the baselines vae, "
        "seqgan, leakgan, rankgan, maligan, gsgan, textgan and cot; reinforce, for your own "
        "--reward; or your own method, as file.py:Class.", kind="plugin")
    generator: str | None = option(
        None, "In place of the LSTM: a pretrained GPT-2, as a hub name or a folder; or your own, "
        "as file.py:Class.", kind="plugin")
    generator_sha256: str | None = option(None, "Of a pretrained one's weights.", kind="derived")
    adapter_rank: int = option(16, "Of the adapters that train a pretrained one.", low=1, high=1024)
    batch_size: int = changed(RunSettings, "batch_size", 128)

    @property
    def pretrained(self) -> bool:
        return bool(self.generator_sha256)

    def implied(self) -> dict[str, Any]:
        return super().implied() | (_FOR_PRETRAINED if self.pretrained else {})

    def for_corpus(self, words: int, examples: int = 0) -> dict[str, Any]:
        return {} if self.pretrained else super().for_corpus(words, examples)

    def unused(self) -> dict[str, str]:
        lstm = "embedding_size hidden_size tie_embeddings dropout"
        lstm_only = self.generator_kind not in ("plain", "guided")
        return (
            super().unused()
            | idle_if(self.generator, "with a --generator", lstm)
            | idle_if(not self.pretrained, "without a pretrained --generator",
                      "adapter_rank generator_sha256")
            | idle_if(self.pretrained and not self.sentences_end, "on the oracle", "generator")
            | idle_if(lstm_only, f"with --model={self.model}", "generator")
        )

    @property
    def stage_names(self) -> list[str]:
        return ["pretrain"]


class DiscriminatorSettings(TextSettings, AdversarialSettings):
    discriminator: str | None = option(
        None, "Your own, in place of the CNN: file.py:Class.", kind="plugin")
    discriminator_size: int = option(256, "The discriminator's filters.", low=4, high=8192)
    discriminator_pretrain_steps: int = length_option(1000, "The most steps of that stage.")
    discriminator_learning_rate: float = option(3e-3, "In both its stages.", low=0, high=1)
    adversarial_steps: int = length_option(1000, "The most policy steps.")

    def unused(self) -> dict[str, str]:
        own = idle_if(self.discriminator, "with your own --discriminator", "discriminator_size")
        return super().unused() | own

    @property
    def policy_stage(self) -> str:
        return "adversarial"

    @property
    def stage_names(self) -> list[str]:
        return ["pretrain", "discriminator", "adversarial"]


class RolloutSettings(DiscriminatorSettings):
    rollouts: int = option(4, "Completions of each prefix.", low=1, high=256)


class LatentSettings(TextSettings):
    generator_kind: ClassVar[str] = "latent"

    latent_size: int = option(12, "The latent code.", low=1, high=8192)
    free_nats: float = option(2.0, "KL a sentence that is not penalised.", low=0)


class GenerationSettings(SamplingSettings):
    num_samples: int = option(10, "How many sentences to write.", low=1)
    prefix: str = option("", "Words that every sentence starts with.")
    tokens: bool = option(False, "Write the model's tokens with a space between them.")


class SelfBleuSettings(Options):
    self_bleu_samples: int | None = option(
        None, "Self-BLEU is the mean over sets of this size; by default one set of all.", low=2)


class SentenceScoringSettings(OwnRewardSettings):
    importance_samples: int = option(20, "Latent codes in each sentence's likelihood bound.", low=1)


class RunScoringSettings(
    OwnRewardSettings, OutsideSettings, JudgeSettings, SelfBleuSettings, SamplingSettings
):
    num_samples: int = option(10_000, "How many sentences to score.", low=2)
    split: str = option("test", "The held-out text to score against.", choices=("test", "valid"))
    at_self_bleu: float | None = option(
        None, "Use the temperature that gives this self-BLEU-4 in sets of 500.", low=0, high=1)
    importance_samples: int = option(
        5, "Latent codes a sentence in the likelihood bound; 0 skips likelihood.", low=0)
    summary: bool = option(False, "Print only a few scores, beside real text's.")
    sweep: bool = option(
        False, "Add the language-model scores, and a row for real text and for each temperature.")
    temperatures: str = option(
        "0.6,0.7,0.8,0.9,1,1.1", "Those of --sweep. With none, it adds only the two scores.",
        kind="list")
    judge_steps: int = changed(JudgeSettings, "judge_steps", 1500)

    def check(self) -> None:
        super().check()
        self.swept()

    def unused(self) -> dict[str, str]:
        swept = idle_if(not self.sweep, "without --sweep", "temperatures judge_dir judge_steps")
        searched = idle_if(self.at_self_bleu is not None, "with --at_self_bleu", "temperature")
        return super().unused() | swept | searched

    def swept(self) -> list[float]:
        try:
            listed = map(float, self.temperatures.replace(",", " ").split())
            return [SamplingSettings(temperature=value).temperature for value in listed]
        except ValueError as error:
            raise UserError("--temperatures is written like 0.8,0.9,1.") from error


class TextScoringSettings(OutsideSettings, SelfBleuSettings):
    tokenizer: str = option(
        "words", "How to split both texts; nltk is as in Texygen.", choices=TOKENIZERS)
    lowercase: bool = option(True, "Lower-case both texts.")
    keep_blanks: bool = option(False, "Score blank lines as empty samples, which get 0.")


class TextFiles(TextColumn):
    samples: str | None = path_option(None, "Sentences to score, one a line, in place of a run.")
    references: str | None = path_option(None, "Real text. All of it is used.")
    train_file: str | None = path_option(None, "Training text, for the share of --samples copied.")
