"""The settings of the encoder, guider and generator, which the guider paper's three jobs share."""

import dataclasses

from guider.runs.options import Options, length_option, option

TASK_HELP = "The job to train; a --dataset implies it."
SHAPE_SETTINGS = (
    "embedding_size",
    "hidden_size",
    "guider_size",
    "feature_size",
    "window",
    "lookahead",
    "gate",
    "tie_embeddings",
)
GUIDER_SETTINGS = "guider_size feature_size window lookahead gate order_weight"

# fmt: off


@dataclasses.dataclass(frozen=True, kw_only=True)
class WriterSettings(Options):
    embedding_size: int = option(300, "Word embeddings.", low=1, high=8192)
    hidden_size: int = option(300, "The generator's LSTM.", low=1, high=8192)
    guider_size: int | None = option(
        None, "The guider's LSTM; by default --hidden_size.", low=1, high=8192)
    feature_size: int = option(600, "The encoder's filters.", low=1, high=8192)
    window: int = option(3, "Words that an encoder filter reads.", low=2, high=16)
    lookahead: int = option(4, "c: how many words ahead the guider predicts.", low=1, high=64)
    gate: str = option(
        "output", "Whether the guider gates the decoder's output vector or the logits.",
        choices=("output", "logits"))
    tie_embeddings: bool = option(True, "Share the generator's input and output embeddings.")

    epochs: int = length_option(20, "The most passes over the text in pretraining.")
    learning_rate: float = option(4e-3, "Pretraining's peak rate.", low=0, high=1)
    dropout: float = option(0.3, "On the generator's input and output.", low=0, high=0.95)
    order_weight: float = option(
        1.0, "The weight of the word-order loss, which keeps the encoder alive.", low=0)
    policy_learning_rate: float = option(2e-4, "The peak rate of RL.", low=0, high=1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class FeatureMatchingSettings(WriterSettings):
    discount: float = option(0.25, "γ, which discounts feature-matching rewards.", low=0, high=1)
