"""The settings of style transfer: its data, its model, its judges and scoring."""

from pathlib import Path
from typing import ClassVar

from guider.data.files import user_path
from guider.data.tables import folded
from guider.errors import UserError
from guider.jobs.style.datasets import STYLE_SETS, StyleFiles
from guider.runs.judge_settings import FluencySettings, JudgeSettings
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
    Columns,
    DataSettings,
    OwnRewardSettings,
    PolicySettings,
    RewardSettings,
)
from guider.runs.small_corpora import BySize
from guider.runs.writer_settings import TASK_HELP, FeatureRewardSettings, GuiderSettings

_KEEP_FACTS = "Keep numbers, names and words that mark no style"

# fmt: off


class StyleDataSettings(Columns, DataSettings):
    task: str = option("style", TASK_HELP, choices=("style",))
    dataset: str | None = option(None, "A named data set.", choices=tuple(STYLE_SETS))
    train_file: str | None = data_option(
        "Your own table of sentences and their styles.")
    style_files: str | None = option(
        None, "Or a file of sentences for each style: formal=a.txt,casual=b.txt.", per_call=True,
        kind="list")
    min_count: int = changed(DataSettings, "min_count", 3)
    max_length: int = option(60, "Training sentences of more words are skipped.", low=1, high=500)

    def check(self) -> None:
        super().check()
        if self.style_files and (self.dataset or self.train_file):
            raise UserError("--style_files does not go with --dataset or --train_file.")

    def unused(self) -> dict[str, str]:
        return idle_if(self.dataset, "with --dataset", "text_column layout") | idle_if(
            not self.own_files(), "without a table of labels", "label_column missing_labels")

    def files_by_style(self) -> StyleFiles:
        """A style without a name is called after its file."""
        pairs = [entry.partition("=") for entry in (self.style_files or "").split(",") if entry]
        files = {
            folded(name if path else Path(name).stem): user_path((path or name).strip())
            for name, _, path in pairs
        }
        if len(files) < len(pairs):
            raise UserError("--style_files names a style twice. Write formal=a.txt,casual=b.txt.")
        return files

    def training_files(self) -> list[Path]:
        return super().training_files() or list(self.files_by_style().values())

    @property
    def data_name(self) -> str:
        return super().data_name or "-".join(self.files_by_style())


class StyleSettings(StyleDataSettings, RewardSettings, FeatureRewardSettings):
    small_corpora: ClassVar[BySize] = {
        10_000: {"dropout": 0.45, "least_pretrain_steps": 200},
        50_000: {"dropout": 0.3, "least_pretrain_steps": 600},
        250_000: {"dropout": 0.15},
        750_000: {},
    }

    model: str = option(
        "guider", "no_guider is the ablation, in which the generator is given the label itself. "
        "vae, cross_align and cvae are the paper's baselines.",
        choices=("guider", "no_guider", "vae", "cross_align", "cvae"))
    label_shortcut: bool = option(
        True, "Let the label reach the gate directly, and not only through an LSTM.")
    content_encoder: str = option(
        "cnn", "What reads the source into the latent code.", choices=("cnn", "gru"))
    code_at_every_word: bool = option(
        False, "Give the generator that code at every word, and not only in its first state.")
    shuffle_distance: int = option(
        0, "The most places that a word of the input is moved by.", low=0, high=100)
    attention: bool = option(True, "Let the generator attend to the source, and copy from it.")
    style_noise: bool = option(True, "Spoil the style of the input, which is to be restored.")
    keep_facts: bool = option(True, f"{_KEEP_FACTS}, in validation and by default afterwards.")
    adversary_weight: float = option(
        0.0, "The weight of the adversary that strips the style from the latent code.", low=0)

    hidden_size: int = changed(GuiderSettings, "hidden_size", 256)
    guider_size: int | None = option(128, "The guider's LSTM.", low=1, high=8192)
    latent_size: int = option(128, "The latent code of the content.", low=1, high=8192)
    critic_size: int = option(
        256, "The classifier and the language model that give rewards.", low=4, high=8192)

    batch_size: int = changed(PolicySettings, "batch_size", 128)
    softmax_samples: int = changed(PolicySettings, "softmax_samples", 0)
    critic_steps: int = length_option(1500, "The most steps of each of those two.")
    epochs: int = changed(GuiderSettings, "epochs", 1)
    learning_rate: float = changed(GuiderSettings, "learning_rate", 4e-3)
    least_pretrain_steps: int = length_option(1400, "More epochs are added to reach this.")
    dropout: float = changed(GuiderSettings, "dropout", 0.1)
    soft_steps: int = length_option(
        0, "The most steps on a classifier's loss on soft transfers; 0 leaves it out.", low=0)
    classifier_weight: float = option(0.1, "That loss's, beside restoration's a word.", low=0)
    gumbel_temperature: float = option(1.0, "τ, which softens those transfers.", low=0.01)
    tuning_learning_rate: float = option(
        1e-3, "The peak rate of a stage between pretraining and RL.", low=0, high=1)
    policy_steps: int = length_option(1200, "The most steps of RL; 0 leaves it out.", low=0)
    policy_learning_rate: float = changed(PolicySettings, "policy_learning_rate", 7e-4)
    samples_per_sentence: int = option(
        4, "RL samples --batch_size transfers a step, this many of each sentence.", low=2, high=64)
    content_weight: float = option(
        0.3, "The power of the content reward: more keeps more words, and changes style less.",
        low=0, high=10)
    rl_weight: float = changed(PolicySettings, "rl_weight", 0.7)
    fluency_weight: float = option(0.1, "The reward for a nat a word of likelihood.", low=0)
    surprise_weight: float = option(
        0.0, "The share of the reward lost for each nat by which an edit surprises the language "
        "model.", low=0, high=10)
    back_translation: bool = option(True, "In RL, also restore each sentence from its transfer.")
    feature_reward: bool = option(False, "Share the reward out by feature matching: equation 13.")

    def check(self) -> None:
        super().check()
        if self.soft_steps and self.gate == "logits":
            raise UserError("--soft_steps does not go with --gate=logits.")
        if self.policy_steps and self.batch_size % self.samples_per_sentence:
            raise UserError("--batch_size must be a multiple of --samples_per_sentence.")

    def unused(self) -> dict[str, str]:
        critics = "content_weight fluency_weight surprise_weight"
        matching = "discount standardise_rewards"
        policy = (
            f"policy_learning_rate samples_per_sentence rl_weight kl_weight select_by {critics} "
            "reward user_reward back_translation feature_reward")
        model = f"with --model={self.model}"
        unread = not self.guided and self.content_encoder == "gru"
        tuned = {"soft_transfer", "alignment"} & set(self.stage_names)
        return (
            super().unused()
            | idle_if(self.user_reward, "with your own --reward", critics)
            | idle_if(not self.feature_reward, "without --feature_reward", matching)
            | idle_if(not self.policy_steps, "with --policy_steps=0", policy)
            | idle_if(not self.soft_steps, "without --soft_steps",
                      "classifier_weight gumbel_temperature")
            | idle_if(not tuned, "without --soft_steps", "tuning_learning_rate")
            | idle_if(not self.guided, model, "guider_size lookahead feature_reward")
            | idle_if(unread, model, "window order_weight")
            | idle_if(unread and not self.label_shortcut, model, "feature_size")
            | idle_if(not (self.guided or self.label_shortcut), model, "gate")
        )

    @property
    def guided(self) -> bool:
        return self.model == "guider"

    @property
    def policy_stage(self) -> str:
        return "transfer"

    @property
    def stage_names(self) -> list[str]:
        lengths = {
            "classifier": True,
            "language_model": self.policy_steps,
            "pretrain": True,
            "soft_transfer": self.soft_steps,
            "transfer": self.policy_steps,
        }
        return [name for name, wanted in lengths.items() if wanted]


class KeepSettings(Options):
    keep_facts: bool | None = option(None, f"{_KEEP_FACTS}; by default as the run says.")
    keep: str = option("", "More words to keep, with commas between them.", kind="list")


class TransferSettings(KeepSettings):
    to: str | None = option(None, "The style to write in.")


class StyleScoringSettings(OwnRewardSettings, JudgeSettings, KeepSettings, FluencySettings):
    split: str = option("test", "The held-out data to score on.", choices=("test", "valid"))
    sources: str | None = data_option("Your own sentences to transfer --to a style, in its place.")
    to: str | None = option(None, "The style to write --sources in.")
    samples: str | None = option(
        None, "Score another system: a file for --sources, or one for each source style with "
        "commas between them.", kind="list")
    references: str | None = option(
        None, "People's rewritings: files as for --samples, for each writer in turn.", kind="list")
    export: str | None = path_option(
        None, "Write the transfers to new files, <export>.<source style>, or with --sources to "
        "that one file.")
    encoding: str | None = option(None, "The files' encoding; by default detected.")
    style_judge: str = option(
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        "The DistilBERT classifier of --outside, whose labels name the styles: a hub name or a "
        "folder.")

    def unused(self) -> dict[str, str]:
        files, own = self.samples or self.sources or self.references, "reward user_reward"
        return (
            super().unused()
            | idle_if(not self.outside, "without --outside", "style_judge")
            | idle_if(not files, "without --samples", "encoding")
            | idle_if(not self.sources, "without --sources", "to")
            | idle_if(self.sources, "with --sources", f"split {own}")
            | idle_if(self.samples, "with --samples", f"{own} keep keep_facts")
        )

    def files(self, flag: str) -> list[Path]:
        names = (getattr(self, flag) or "").split(",")
        return [user_path(name.strip()) for name in names if name.strip()]
