"""The settings of text generation: its data, its model, sampling and scoring."""

import dataclasses

from guider.data.catalogue import DATASETS
from guider.data.tokenizers import TOKENIZERS
from guider.errors import UserError
from guider.runs.judge_settings import JudgeSettings
from guider.runs.options import Options, changed, idle_if, length_option, option, path_option
from guider.runs.settings import AdversarialSettings, DataSettings, SamplingSettings
from guider.runs.writer_settings import (
    GUIDER_SETTINGS,
    TASK_HELP,
    FeatureMatchingSettings,
    WriterSettings,
)

# fmt: off


@dataclasses.dataclass(frozen=True, kw_only=True)
class TextDataSettings(DataSettings):
    task: str = option("text", TASK_HELP, choices=("text",))
    dataset: str | None = option(None, "A named data set.", choices=tuple(DATASETS))
    train_file: str | None = path_option(None, "Your own text, one sentence a line.", per_call=True)
    max_length: int = option(200, "Sentences of more words are skipped.", low=1, high=2_000)


@dataclasses.dataclass(frozen=True, kw_only=True)
class TextSettings(TextDataSettings, AdversarialSettings, FeatureMatchingSettings):
    model: str = option(
        "gmgan", "vae_g is GMGAN before RL; mle is a plain LSTM; seqgan is mle with rollouts.",
        choices=("gmgan", "vae_g", "seqgan", "mle"))
    reward: str = option(
        "both", "The discriminator's final reward, the feature-matching reward, or their product.",
        choices=("both", "final", "feature"))

    embedding_size: int = changed(WriterSettings, "embedding_size", 192)
    hidden_size: int = changed(WriterSettings, "hidden_size", 384)
    guider_size: int | None = option(96, "The guider's LSTM.", low=1, high=8192)
    feature_size: int = changed(WriterSettings, "feature_size", 192)
    latent_size: int = option(12, "The latent code.", low=1, high=8192)

    batch_size: int = changed(AdversarialSettings, "batch_size", 128)
    epochs: int = changed(WriterSettings, "epochs", 10)
    learning_rate: float = changed(WriterSettings, "learning_rate", 7e-3)
    dropout: float = changed(WriterSettings, "dropout", 0.25)
    free_nats: float = option(2.0, "KL a sentence that is not penalised.", low=0)

    discriminator_size: int = option(256, "The discriminator's filters.", low=4, high=8192)
    discriminator_pretrain_steps: int = length_option(1000, "The most steps of that stage.")
    discriminator_learning_rate: float = option(3e-3, "In both its stages.", low=0, high=1)
    adversarial_steps: int = length_option(1000, "The most policy steps.")
    average_rewards: bool = option(
        True, "Take the discounted mean of feature rewards. Their sum makes sentences grow.")
    rollouts: int = option(4, "SeqGAN's completions of each prefix.", low=1, high=256)

    def unused(self) -> dict[str, str]:
        model, reward = f"with --model={self.model}", f"with --reward={self.reward}"
        adversary = (
            "discriminator_size discriminator_pretrain_steps discriminator_learning_rate "
            "generator_steps discriminator_steps")
        policy = f"adversarial_steps policy_learning_rate rl_weight {adversary}"
        return (
            idle_if(self.reward == "final", reward, "discount average_rewards")
            | idle_if(self.reward == "feature", reward, adversary)
            | idle_if(not self.reinforced, model, policy)
            | idle_if(not self.guided, model, f"{GUIDER_SETTINGS} latent_size free_nats")
            | idle_if(self.model != "gmgan", model, "reward discount average_rewards")
            | idle_if(self.model != "seqgan", model, "rollouts")
        )

    @property
    def stage_names(self) -> list[str]:
        runs = {"pretrain": True, "discriminator": self.judged, "adversarial": self.reinforced}
        return [name for name, wanted in runs.items() if wanted]

    @property
    def guided(self) -> bool:
        return self.model in ("gmgan", "vae_g")

    @property
    def reinforced(self) -> bool:
        return self.model in ("gmgan", "seqgan")

    @property
    def judged(self) -> bool:
        """Whether it has a discriminator."""
        return self.reinforced and self.reward != "feature"


@dataclasses.dataclass(frozen=True, kw_only=True)
class GenerationSettings(SamplingSettings):
    num_samples: int = option(10, "How many sentences to write.", low=1)
    prefix: str = option("", "Words that every sentence starts with.")
    tokens: bool = option(False, "Write the model's tokens with a space between them.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class SelfBleuSettings(Options):
    self_bleu_samples: int | None = option(
        None, "Self-BLEU is the mean over sets of this size; by default one set of all.", low=2)


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunScoringSettings(JudgeSettings, SelfBleuSettings, SamplingSettings):
    num_samples: int = option(10_000, "How many sentences to score.", low=2)
    split: str = option("test", "The held-out text to score against.", choices=("test", "valid"))
    at_self_bleu: float | None = option(
        None, "Use the temperature that gives this self-BLEU-4 in sets of 500.", low=0, high=1)
    importance_samples: int = option(
        5, "Latent codes a sentence in the likelihood bound; 0 skips likelihood.", low=0)
    sweep: bool = option(
        False, "Add the language-model scores, and a row for real text and for each temperature.")
    temperatures: str = option(
        "0.6,0.7,0.8,0.9,1,1.1", "Those of --sweep. With none, it adds only the two scores.")
    judge_steps: int = changed(JudgeSettings, "judge_steps", 1500)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.swept()

    def unused(self) -> dict[str, str]:
        swept = idle_if(not self.sweep, "without --sweep", "temperatures judge_dir judge_steps")
        return swept | idle_if(self.at_self_bleu is not None, "with --at_self_bleu", "temperature")

    def swept(self) -> list[float]:
        try:
            listed = map(float, self.temperatures.replace(",", " ").split())
            return [SamplingSettings(temperature=value).temperature for value in listed]
        except ValueError as error:
            raise UserError("--temperatures is written like 0.8,0.9,1.") from error


@dataclasses.dataclass(frozen=True, kw_only=True)
class TextScoringSettings(SelfBleuSettings):
    tokenizer: str = option("nltk", "How to split both texts.", choices=TOKENIZERS)
    lowercase: bool = option(True, "Lower-case both texts.")
