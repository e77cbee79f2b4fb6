"""The settings of image captioning: its data, its model, decoding and scoring."""

from typing import ClassVar

from guider.data.tokenizers import TOKENIZERS
from guider.errors import UserError
from guider.jobs.caption.datasets import CAPTION_SETS
from guider.jobs.caption.features import DEFAULT_EXTRACTOR, EXTRACTORS
from guider.metrics.meteor import check_meteor
from guider.runs.judge_settings import FluencySettings
from guider.runs.options import (
    Options,
    changed,
    data_option,
    idle_if,
    length_option,
    option,
    path_option,
)
from guider.runs.settings import DataSettings, OwnRewardSettings, PolicySettings, RewardSettings
from guider.runs.small_corpora import BySize
from guider.runs.writer_settings import (
    GUIDER_SETTINGS,
    TASK_HELP,
    FeatureRewardSettings,
    GuiderSettings,
)

# fmt: off


class CaptionDataSettings(DataSettings):
    task: str = option("caption", TASK_HELP, choices=("caption",))
    dataset: str | None = option(None, "A named data set.", choices=tuple(CAPTION_SETS))
    train_file: str | None = data_option(
        "Your own captions: COCO's or Karpathy's .json, or a table of file names and captions.")
    file_splits: bool = option(True, "Use the splits that --train_file names, if it does.")
    images: str | None = path_option(None, "The folder of those captions' pictures.", per_call=True)
    features_file: str | None = path_option(
        None, "Their features, from guider.features, in place of --images.", per_call=True)
    extractor: str | None = option(
        None, f"The ResNet; by default that of the features at hand, or else {DEFAULT_EXTRACTOR}.",
        choices=tuple(EXTRACTORS), per_call=True)
    min_count: int = changed(DataSettings, "min_count", 4)
    max_length: int = option(60, "Captions of more words are skipped.", low=1, high=2_000)

    def check(self) -> None:
        super().check()
        if self.images and (self.features_file or self.dataset):
            raise UserError("--images does not go with --features_file or --dataset.")


class CaptionSettings(CaptionDataSettings, RewardSettings, FeatureRewardSettings):
    small_corpora: ClassVar[BySize] = {50_000: {"dropout": 0.5, "epochs": 12}, 300_000: {}}

    model: str = option(
        "gmst", "ae is a plain LSTM and ae_g adds the guider. scst and gmst then add RL, "
        "without and with the feature-matching reward.", choices=("gmst", "scst", "ae_g", "ae"))
    reward_metric: str = option("cider", "The final reward.", choices=("cider", "bleu4"))
    features: str = option(
        "resnet", "What the captioner sees: the features, or tags detected from them.",
        choices=("resnet", "tags"))
    scst_base: str = option("ae_g", "The model that scst trains further.", choices=("ae_g", "ae"))

    embedding_size: int = changed(GuiderSettings, "embedding_size", 300)
    hidden_size: int = changed(GuiderSettings, "hidden_size", 512)
    guider_size: int | None = option(256, "The guider's LSTM.", low=1, high=8192)
    feature_size: int = changed(GuiderSettings, "feature_size", 300)
    image_at_every_word: bool = option(
        True, "Give the generator the image at every word, and not only in its first state.")
    tags: int = option(1000, "The commonest caption words that are tags.", low=1, high=100_000)
    tag_size: int = option(256, "The tag detector's hidden layer.", low=1, high=8192)

    batch_size: int = changed(PolicySettings, "batch_size", 128)
    encoder_steps: int = length_option(400, "The most steps of the text encoder's pretraining.")
    epochs: int = changed(GuiderSettings, "epochs", 6)
    learning_rate: float = changed(GuiderSettings, "learning_rate", 1.5e-3)
    image_dropout: float = option(0.2, "On the features or tags.", low=0, high=0.95)
    policy_steps: int = length_option(1500, "The most steps of RL.")
    baseline: str = option(
        "samples", "What a sample's reward is compared with: the image's other samples, or as in "
        "equation 12 the greedy caption.", choices=("samples", "greedy"))
    samples_per_image: int = option(
        4, "RL samples --batch_size captions a step, this many for each image.", low=1, high=64)
    rl_weight: float = changed(PolicySettings, "rl_weight", 1.0)

    def check(self) -> None:
        super().check()
        if self.reinforced and self.batch_size % self.samples_per_image:
            raise UserError("--batch_size must be a multiple of --samples_per_image.")
        if self.reinforced and self.baseline == "samples" and self.samples_per_image < 2:
            raise UserError("--samples_per_image=1 needs --baseline=greedy.")

    def unused(self) -> dict[str, str]:
        model = f"with --model={self.model}"
        policy = (
            "reward_metric policy_steps policy_learning_rate baseline samples_per_image rl_weight "
            "kl_weight select_by reward user_reward")
        return (
            idle_if(self.features != "tags", "without --features=tags", "tags tag_size")
            | idle_if(not self.guided, "without a guider", f"{GUIDER_SETTINGS} encoder_steps")
            | idle_if(self.user_reward, "with your own --reward", "baseline")
            | idle_if(not self.reinforced, model, policy)
            | idle_if(self.model != "gmst", model, "discount standardise_rewards")
            | idle_if(self.model != "scst", model, "scst_base")
        )

    @property
    def policy_stage(self) -> str:
        return "self_critical"

    @property
    def stage_names(self) -> list[str]:
        runs = {
            "tags": self.features == "tags",
            "encoder": self.guided,
            "pretrain": True,
            "self_critical": self.reinforced,
        }
        return [name for name, wanted in runs.items() if wanted]

    @property
    def reinforced(self) -> bool:
        return self.model in ("gmst", "scst")

    @property
    def guided(self) -> bool:
        return (self.scst_base if self.model == "scst" else self.model) != "ae"


class ExtractionSettings(Options):
    images: str | None = path_option(None, "A folder of pictures; its subfolders are read too.")
    output: str | None = path_option(None, "A new .npz file.")
    extractor: str = option(DEFAULT_EXTRACTOR, "The ResNet.", choices=tuple(EXTRACTORS))


class BeamSettings(Options):
    beam_size: int = option(1, "1 is greedy decoding, as in the paper.", low=1, high=64)


class MeteorSettings(Options):
    meteor: bool = option(False, "Add METEOR 1.5, which needs the meteor extra and Java.")

    def check(self) -> None:
        super().check()
        if self.meteor:
            check_meteor()


class CaptionTextSettings(MeteorSettings):
    tokenizer: str = option("coco", "How to split captions and references.", choices=TOKENIZERS)


class CaptionScoringSettings(OwnRewardSettings, MeteorSettings, BeamSettings, FluencySettings):
    split: str = option("test", "The held-out data to score on.", choices=("test", "valid"))
    export: str | None = path_option(None, "A new file for the captions, in COCO's results format.")


class CaptionFiles(Options):
    samples: str | None = path_option(None, "Captions in COCO's results format, in place of a run.")
    references: str | None = path_option(None, "Their references, in any format of --train_file.")
    encoding: str | None = option(None, "The files' encoding; by default detected.")
