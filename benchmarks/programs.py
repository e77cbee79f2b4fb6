"""Writes the compiled pieces of each speed case, as they are for a GPU, in StableHLO.

They are DIR/CASE.PIECE.mlir, and any XLA runtime can time them. Beside them, CASE.stock*.mlir is
stock Keras's step under XLA. On a GPU Keras would use cuDNN instead, which may be faster.

  python -m benchmarks.programs --output=DIR [CASE...]
"""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.speed import COMPILED_CASES, MASKGAN_CASES, check_cases
from benchmarks.timing import DataOption
from guider import cli
from guider.data.saving import write_text
from guider.errors import UserError
from guider.runs.options import option, path_option


class Settings(DataOption):
    output: str | None = path_option(None, "A folder. Files of the same names are replaced.")
    precision: str = option(
        "float32", "Ours; bfloat16 is for cards from the A100 on.", choices=("float32", "bfloat16")
    )


def _programs(settings: Settings, cases: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each file's name and text. Weights are a program's inputs, so nothing is trained."""
    from benchmarks import stablehlo
    from benchmarks.maskgan_cases import MaskGanCases
    from benchmarks.text_cases import TextCases

    data_dir, precision = settings.data_dir, settings.precision
    text = functools.cache(lambda: TextCases(data_dir, 0, precision=precision))
    masked = functools.cache(lambda: MaskGanCases(data_dir, precision=precision))

    def pieces(case: str) -> stablehlo.Pieces:
        model, _, work = case.partition("_")
        stage = -1 if work == "policy_step" else 0
        if case in MASKGAN_CASES:
            training, seq2seq = masked().training, masked().stock
            yield from stablehlo.stage_pieces(training.stages[stage])
            given = training.stages[0].batch(0, 0)
            masked_batch = seq2seq.batch(given["ids"], given["mask"])
            yield from stablehlo.stock_training_pieces(seq2seq.model, masked_batch)
        elif work == "sample":
            yield from stablehlo.sampler_pieces(text().fresh(model).validator.sampler)
            yield from stablehlo.stock_sampling_pieces(text().stock())
        else:
            yield from stablehlo.stage_pieces(text().fresh(model).stages[stage])
            lstm, rows = text().stock(), np.arange(text().settings.batch_size)
            batch = lstm.batch(text().corpus.train.padded(rows))
            yield from stablehlo.stock_training_pieces(lstm.model, batch)

    with stablehlo.gpu_tiling():
        for case in cases:
            yield from ((f"{case}.{name}.mlir", program) for name, program in pieces(case))


def _write(values: cli.Values, *names: str) -> None:
    settings = Settings.create(values)
    check_cases(names, COMPILED_CASES)
    if not settings.output:
        raise UserError("Give an --output folder.")
    (folder := Path(settings.output)).mkdir(parents=True, exist_ok=True)
    for name, program in _programs(settings, names or COMPILED_CASES):
        write_text(folder / name, program)
        print(folder / name, flush=True)


def main(arguments: Sequence[str] | None = None) -> None:
    cli.run(_write, __doc__, [Settings], arguments, positional=True)


if __name__ == "__main__":
    main()
