"""The settings of text generation: its data, its model, sampling and scoring."""

import dataclasses

from guider.data.catalogue import DATASETS
from guider.data.tokenizers import TOKENIZERS
from guider.runs.options import Options, option
from guider.runs.settings import AdversarialSettings, DataSettings, SamplingSettings
from guider.runs.writer_settings import TASK_HELP, WriterSettings

# fmt: off


@dataclasses.dataclass(frozen=True, kw_only=True)
class TextDataSettings(DataSettings):
    dataset: str | None = option(None, "A named data set.", choices=tuple(DATASETS))
    train_file: str | None = option(None, "Your own text, one sentence a line.", per_call=True)
    max_length: int = option(200, "Sentences of more words are skipped.", low=1, high=2_000)


@dataclasses.dataclass(frozen=True, kw_only=True)
class TextSettings(AdversarialSettings, WriterSettings, TextDataSettings):
    task: str = option("text", TASK_HELP, choices=("text",))
    model: str = option(
        "gmgan", "vae_g is GMGAN without its adversarial stages; mle is a plain LSTM.",
        choices=("gmgan", "vae_g", "mle"))
    reward: str = option(
        "both", "The discriminator's final reward, the feature-matching reward, or their product.",
        choices=("both", "final", "feature"))

    latent_size: int = option(32, "The latent code.", low=1, high=8192)
    free_nats: float = option(2.0, "KL a sentence that is not penalised.", low=0)

    discriminator_size: int = option(256, "The discriminator's filters.", low=4, high=8192)
    discriminator_pretrain_steps: int = option(1000, "The most steps of that stage.", low=1)
    discriminator_learning_rate: float = option(1e-3, "In both its stages.", low=0, high=1)
    adversarial_steps: int = option(3000, "The most policy steps.", low=1)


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
class RunScoringSettings(SelfBleuSettings, SamplingSettings):
    num_samples: int = option(10_000, "How many sentences to score.", low=2)
    split: str = option("test", "The held-out text to score against.", choices=("test", "valid"))
    at_self_bleu: float | None = option(
        None, "Use the temperature that gives this self-BLEU-4 in sets of 500.", low=0, high=1)
    importance_samples: int = option(
        5, "Latent codes a sentence in the likelihood bound; 0 skips likelihood.", low=0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class TextScoringSettings(SelfBleuSettings):
    tokenizer: str = option("nltk", "How to split both texts.", choices=TOKENIZERS)
    lowercase: bool = option(True, "Lower-case both texts.")
