"""The settings that every trainer shares."""

import dataclasses

from guider.runs.options import Options, option

MAX_SEED = 2**31 - 1
PRECISIONS = ("auto", "float32", "bfloat16")
_PRECISION_HELP = "Of matrix products; auto is bfloat16 where the hardware has it."


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainingSettings(Options):
    run_dir: str | None = option(
        None, "The run folder; by default runs/<data>-<model>. An existing run resumes.",
        per_call=True,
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
    patience: int = option(4, "Validations without a gain that end a stage.", low=1)
    strategy: str = option(
        "one_device", "How to distribute training; multi_worker reads TF_CONFIG.",
        choices=("one_device", "mirrored", "multi_worker"), per_call=True,
    )  # fmt: skip
    precision: str = option("auto", _PRECISION_HELP, choices=PRECISIONS, per_call=True)


@dataclasses.dataclass(frozen=True, kw_only=True)
class LoadingSettings(Options):
    run_dir: str | None = option(None, "The folder of a trained run.")
    checkpoint: str | None = option(
        None, "A stage's name for its best weights, or latest; by default the last stage's best."
    )
    precision: str = option("auto", _PRECISION_HELP, choices=PRECISIONS)


@dataclasses.dataclass(frozen=True, kw_only=True)
class SamplingSettings(Options):
    seed: int = option(0, "The same seed gives the same text.", low=0, high=MAX_SEED)
    temperature: float = option(
        1.0, "Below 1 is safer and less varied; 0 is the likeliest word.", low=0, high=100
    )
    top_p: float = option(
        1.0, "Draw from the fewest likeliest words that hold this probability.", low=0, high=1
    )
