"""Times the code that the commands run against stock Keras and the usual scorers, in one process.

python -m benchmarks.speed --data_dir=data --json [CASE...]
"""

import functools
import json
import os
import statistics
import sys
from collections.abc import Callable, Sequence

from benchmarks.timing import DataOption, compare, hardware, peak_megabytes, rate
from guider import cli
from guider.errors import UserError
from guider.runs.options import option
from guider.runs.settings import PRECISIONS

TEXT_CASES = (
    "mle_train",
    "gmgan_pretrain",
    "gmgan_policy_step",
    "mle_sample",
    "gmgan_sample",
    "seqgan_policy_step",
    "leakgan_policy_step",
    "bleu",
)
MASKGAN_CASES = ("maskgan_pretrain", "maskgan_policy_step")
CASES = (*TEXT_CASES, "cider", *MASKGAN_CASES)
# These need the pretrained extra and a download, so they run only by name.
PRETRAINED_CASES = ("pretrained_train", "pretrained_sample")
# The others score text, and always on the processor.
COMPILED_CASES = tuple(name for name in CASES if name not in ("bleu", "cider"))


class Settings(DataOption):
    rounds: int = option(3, "Timed turns for each side.", low=1)
    samples: int = option(10_000, "Sentences to sample and to score.", low=2, high=10_000)
    precision: str = option("auto", "Ours; the baselines are float32.", choices=PRECISIONS)
    softmax_samples: int | None = option(None, "Overrides the trainer's default.", low=0)


def check_cases(names: Sequence[str], known: Sequence[str]) -> None:
    if unknown := set(names) - set(known):
        raise UserError(f"Unknown case {unknown.pop()}. Choose from: {', '.join(known)}.")


def _product_rate(precision: str) -> float:
    """Floating-point operations a second in one large matrix product."""
    import tensorflow as tf

    matrix = tf.ones([2048, 2048], precision)

    def work() -> float:
        tf.matmul(matrix, matrix)[0, 0].numpy()
        return 2 * 2048**3

    return statistics.median(rate(work) for _ in range(7))


def _measure(values: cli.Values, *names: str) -> None:
    as_json = values.pop("json", False)
    settings = Settings.create(values)
    check_cases(names, CASES + PRETRAINED_CASES)
    # Before TensorFlow is imported. The package turns oneDNN off, and stock Keras needs it.
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"
    from benchmarks.caption_cases import CaptionCases
    from benchmarks.maskgan_cases import MaskGanCases
    from benchmarks.text_cases import TextCases
    from guider.nn import devices

    options = {key: values[key] for key in ("precision", "softmax_samples") if key in values}
    text = functools.cache(lambda: TextCases(settings.data_dir, settings.samples, **options))
    masked = functools.cache(lambda: MaskGanCases(settings.data_dir, **options))
    captions = functools.cache(lambda: CaptionCases(settings.data_dir, **options))
    homes: dict[str, Callable[[], object]] = {}
    homes |= dict.fromkeys(TEXT_CASES, text) | dict.fromkeys(MASKGAN_CASES, masked)
    if set(names) & set(PRETRAINED_CASES):
        from benchmarks.pretrained_cases import PretrainedCases

        pretrained = functools.cache(lambda: PretrainedCases(settings.data_dir, **options))
        homes |= dict.fromkeys(PRETRAINED_CASES, pretrained)
    devices.set_up()
    precision = devices.resolve_precision(settings.precision)
    peak = _product_rate(precision)
    print(f"{hardware()}, {precision}, {peak / 1e9:.0f} GFLOP/s in products", file=sys.stderr)
    results = {}
    for name in names or CASES:
        case = getattr(homes.get(name, captions)(), name)()
        result = compare(case, settings.rounds)
        if name == "cider":
            result |= captions().gmst_step()
        if case.operations:
            result["share_of_product_rate"] = result["ours"] * case.operations / peak
        result["peak_megabytes"] = peak_megabytes()
        results[name] = {key: round(value, 3) for key, value in result.items()}
        figures = ", ".join(f"{key} {value}" for key, value in results[name].items())
        print(f"{name} ({case.unit}): {figures}", file=sys.stderr if as_json else sys.stdout)
    if as_json:
        print(json.dumps(results))


if __name__ == "__main__":
    cli.run(_measure, __doc__, [Settings], positional=True, prints_json=True)
