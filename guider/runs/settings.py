"""The settings that every trainer shares."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

from guider.data.examples import MISSING_LABELS, Example, read_examples, read_texts
from guider.data.layout import LAYOUTS
from guider.data.tokenizers import TOKENIZERS, Tokenizer, lacks_spaces
from guider.errors import UserError
from guider.runs.folder import RunFolder
from guider.runs.options import Options, data_option, option, path_option
from guider.runs.small_corpora import BySize, fitted

log = logging.getLogger(__name__)

USER_KL_WEIGHT = 0.5
MAX_SEED = 2**31 - 1
PRECISIONS = ("auto", "float32", "bfloat16")
_PRECISION_HELP = "Of matrix products; auto is bfloat16 where the hardware has it."


class DataSettings(Options):
    dataset: str | None = option(None, "A named data set.")
    train_file: str | None = data_option("Your own text.")
    valid_file: str | None = data_option("Validation text; by default held out of --train_file.")
    test_file: str | None = data_option("Test text; by default held out of --train_file.")
    data_dir: str = path_option(
        "data", "A data set is kept in <data_dir>/<dataset>, and downloaded if absent.",
        per_call=True,
    )  # fmt: skip
    encoding: str | None = option(None, "The files' encoding; by default detected.")
    tokenizer: str | None = option(
        None, "By default the data set's own, or one that suits your files.", choices=TOKENIZERS
    )
    lowercase: bool | None = option(
        None, "Lower-case the text; by default as the data set says, and not for your files."
    )
    vocab_size: int = option(20_000, "The most words in the vocabulary.", low=1, high=500_000)
    min_count: int = option(2, "Rarer words are unknown to the model.", low=1)

    def check(self) -> None:
        super().check()
        if self.dataset and self.own_files():
            raise UserError("Give either --dataset or your own files, not both.")

    def training_files(self) -> list[Path]:
        return [Path(self.train_file)] if self.train_file else []

    def own_files(self) -> dict[str, Path]:
        given = {"train": self.train_file, "valid": self.valid_file, "test": self.test_file}
        return {split: Path(path) for split, path in given.items() if path}

    def chosen_tokenizer(
        self, usual: Tokenizer, earlier: str | None = None, sample: Sequence[str] = ()
    ) -> Tokenizer:
        """For your own files, the kind is that of an `earlier` run, or else suits a `sample`."""
        kind = self.tokenizer or (usual.kind if self.dataset else earlier)
        if not kind and lacks_spaces(sample):
            log.info("This script has no spaces, so it is read by character.")
            kind = "characters"
        lowercase = usual.lowercase if self.lowercase is None else self.lowercase
        return Tokenizer(kind or usual.kind, lowercase)

    def reading(self) -> dict[str, Any]:
        """Those that decide which words and labels are read from the files."""
        names = {"dataset", "tokenizer", "lowercase", "encoding", *Columns.names()}
        return {name: value for name, value in self if name in names}

    @property
    def data_name(self) -> str:
        return self.dataset or Path(self.train_file or "").stem


class TextColumn(Options):
    text_column: str = option("text", "In a table, the name or the number of the text's column.")
    encoding: str | None = option(None, "The files' encoding; by default detected.")
    layout: str = option(
        "auto", "One text a line or row; paragraphs; prose that is wrapped to a width; or plain, "
        "which takes each line as it is, even a table's.", choices=LAYOUTS,
    )  # fmt: skip

    def texts(self, path: str | Path) -> Iterator[str]:
        return read_texts(path, self.text_column, self.encoding, self.layout)


class Columns(TextColumn):
    label_column: str | None = option(None, "That of the labels; by default label, if present.")
    missing_labels: str = option(",".join(MISSING_LABELS), "Labels that mean none.", kind="list")

    def examples(self, path: Path, sentences: bool = False) -> Iterator[Example]:
        columns, missing = (self.text_column, self.label_column), self.missing_labels.split(",")
        return read_examples(path, *columns, self.encoding, self.layout, missing, sentences)


class TrainingSettings(Options):
    run_dir: str | None = path_option(
        None, "The run folder; by default runs/<data>-<model>. An existing run resumes.",
        per_call=True,
    )  # fmt: skip
    init_from: str | None = path_option(
        None, "A run to start from, as RUN or RUN:CHECKPOINT. With the same data this run takes "
        "over its stages; with other data it is fine-tuned.", per_call=True,
    )  # fmt: skip
    seed: int = option(0, "Seeds the weights, the batches and every draw.", low=0, high=MAX_SEED)
    max_steps: int | None = option(None, "A cap on the steps of each stage.", low=1, per_call=True)
    max_minutes: float | None = option(
        None, "A time budget for the whole run, shared out over its stages.", low=0.001,
        per_call=True,
    )  # fmt: skip
    batch_size: int = option(64, "Examples in a step, over all replicas.", low=2, high=65_536)
    clip_norm: float = option(1.0, "The largest global gradient norm.", low=1e-6)
    softmax_samples: int = option(
        1000, "Words that a likelihood step compares its targets with; 0 is the full softmax.",
        low=0,
    )  # fmt: skip
    validate_every: int | None = option(
        None, "Steps between validations; by default each stage chooses.", low=1
    )
    keep_validated: bool = option(
        False, "Keep the weights of every validation, as the checkpoints STAGE_STEP.", per_call=True
    )
    patience: int = option(4, "Validations without a gain that end a stage.", low=1)
    strategy: str = option(
        "one_device", "How to distribute training; multi_worker reads TF_CONFIG.",
        choices=("one_device", "mirrored", "multi_worker"), per_call=True,
    )  # fmt: skip
    precision: str = option("auto", _PRECISION_HELP, choices=PRECISIONS, per_call=True)

    def most_steps(self, length: int) -> int:
        return min(length, self.max_steps or length)

    def limits(self) -> dict[str, float | None]:
        """What decides how long the run trains. None is no limit."""
        return {"max_steps": self.max_steps, "max_minutes": self.max_minutes, **self.lengths()}


class RunSettings(DataSettings, TrainingSettings):
    """Those of a job's run."""

    small_corpora: ClassVar[BySize]

    model: str = option("", "The method.")

    @property
    def stage_names(self) -> list[str]:
        raise NotImplementedError

    @property
    def policy_stage(self) -> str | None:
        """The RL stage, which a child always runs for itself."""
        return None

    def implied(self) -> dict[str, Any]:
        """Other defaults that these settings call for."""
        return {}

    def for_corpus(self, words: int, examples: int = 0) -> dict[str, Any]:
        """Other defaults that a corpus of so few training words and examples calls for."""
        usual = {name: self.default(name) for name in self.names()}
        return fitted(
            self.small_corpora, usual, words, dict(self)["hidden_size"] / usual["hidden_size"]
        )

    def folder(self) -> RunFolder:
        folder = RunFolder(self.run_dir or Path("runs", f"{self.data_name}-{self.model}"))
        folder.check_usable()
        return folder


class PolicySettings(RunSettings):
    policy_learning_rate: float = option(2e-4, "The peak rate of RL.", low=0, high=1)
    rl_weight: float = option(
        0.5, "The reward's final share of the generator's loss; the rest is likelihood.",
        low=0, high=1,
    )  # fmt: skip
    kl_weight: float = option(
        0.0, "The penalty for a nat of KL from the pretrained policy, in standard deviations of "
        f"the reward. With your own --reward it is {USER_KL_WEIGHT} by default.", low=0, high=1e6,
    )  # fmt: skip


class OwnRewardSettings(Options):
    reward: str | None = option(
        None, "Your own: file.py:name or module:name. Several are written a.py:f,0.5*a.py:g.",
        per_call=True, kind="plugin",
    )  # fmt: skip
    user_reward: str | None = option(None, "Their names and weights.", kind="derived")

    def check(self) -> None:
        super().check()
        if self.reward in ("final", "feature") and self.rules("reward").per_call:
            raise UserError(f"--reward={self.reward} is for gmgan. Yours is written file.py:name.")


class RewardSettings(PolicySettings, OwnRewardSettings):
    select_by: str = option(
        "metric", "What chooses RL's checkpoint: the job's own metric; your reward less the KL "
        "penalty, which is the default with one; held-out NLL; or the last step.",
        choices=("metric", "reward", "nll", "last"),
    )  # fmt: skip

    def check(self) -> None:
        super().check()
        if self.select_by == "reward" and not self.user_reward:
            raise UserError("--select_by=reward needs a --reward of your own.")

    def implied(self) -> dict[str, Any]:
        if not self.user_reward:
            return super().implied()
        rates = {"policy_learning_rate": 4e-4, "rl_weight": 1.0, "kl_weight": USER_KL_WEIGHT}
        return super().implied() | rates | {"select_by": "reward"}


class AdversarialSettings(PolicySettings):
    generator_steps: int = option(4, "Generator steps in an adversarial round.", low=1)
    discriminator_steps: int = option(1, "Discriminator steps in a round.", low=0)


class LoadingSettings(Options):
    run_dir: str | None = path_option(None, "The folder of a trained run.")
    checkpoint: str | None = option(
        None, "A stage's name for its best weights, or latest; by default the run's best."
    )
    precision: str = option("auto", _PRECISION_HELP, choices=PRECISIONS)

    def folder(self) -> RunFolder:
        if not self.run_dir:
            raise UserError("Give the --run_dir of a trained run.")
        return RunFolder(self.run_dir)


class OwnCodeSettings(Options):
    """A run names the user's classes and never runs code, so they are given again to open it."""

    model: str | None = option(None, "A run's method, if it is your own.", kind="plugin")
    generator: str | None = option(
        None, "Its generator, if it is your own or in a folder.", kind="plugin"
    )
    discriminator: str | None = option(None, "Likewise its discriminator.", kind="plugin")


class InputSettings(Options):
    encoding: str | None = option(None, "That of standard input; by default detected.")


class SamplingSettings(Options):
    seed: int = option(0, "The same seed gives the same text.", low=0, high=MAX_SEED)
    temperature: float = option(
        1.0, "Below 1 is safer and less varied; 0 is the likeliest word.", low=0, high=100
    )
    top_p: float = option(
        1.0, "Draw from the fewest likeliest words that hold this probability.", low=0, high=1
    )
