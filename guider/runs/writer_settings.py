"""The settings of the generator, encoder and guider, which the guider paper's three jobs share."""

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


class GeneratorSettings(Options):
    embedding_size: int = option(192, "Word embeddings.", low=1, high=8192)
    hidden_size: int = option(384, "The generator's LSTM.", low=1, high=8192)
    tie_embeddings: bool = option(True, "Share the generator's input and output embeddings.")
    epochs: int = length_option(10, "The most passes over the text in pretraining.")
    learning_rate: float = option(7e-3, "Pretraining's peak rate.", low=0, high=1)
    dropout: float = option(0.25, "On the generator's input and output.", low=0, high=0.95)


class EncoderSettings(GeneratorSettings):
    feature_size: int = option(192, "The encoder's filters.", low=1, high=8192)
    window: int = option(3, "Words that an encoder filter reads.", low=2, high=16)


class GuiderSettings(EncoderSettings):
    guider_size: int | None = option(96, "The guider's LSTM.", low=1, high=8192)
    lookahead: int = option(4, "c: how many words ahead the guider predicts.", low=1, high=64)
    gate: str = option(
        "output", "Whether the guider gates the decoder's output vector or the logits.",
        choices=("output", "logits"))
    order_weight: float = option(
        1.0, "The weight of the word-order loss, which keeps the encoder alive.", low=0)


class FeatureRewardSettings(GuiderSettings):
    discount: float = option(0.25, "γ, which discounts feature-matching rewards.", low=0, high=1)
    standardise_rewards: bool = option(
        False, "Spread a batch's feature-matching rewards over 0 to 1; they lie close together.")


class HierarchySettings(GeneratorSettings):
    lookahead: int = option(4, "c: the words that a goal lasts for.", low=1, high=64)
    goal_size: int = option(16, "k: the values that the worker sees of its goals.", low=1, high=256)
    worker_output_size: int = option(
        32, "The values that the worker's matrix is made from; at most --hidden_size, which is the "
        "paper's. Its output layer has this times --goal_size for each word.", low=1, high=8192)
