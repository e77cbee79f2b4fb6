"""The compiled pieces that the benchmarks export, and the check of a GPU."""

import re

from benchmarks import programs
from guider.nn import devices
from tests import toy


def test_a_case_is_written_with_fixed_shapes_for_a_gpu_beside_stock_keras(
    toy_file, tmp_path, monkeypatch
):
    small = toy.TINY | {"dataset": None, "train_file": toy_file}
    monkeypatch.setattr("benchmarks.text_cases.TEXT_SIZES", small)
    monkeypatch.setattr(devices, "PROCESSOR", None)  # so that any use of it fails
    programs.main([f"--output={tmp_path}", "mle_train"])
    stock, ours = sorted(tmp_path.iterdir())
    assert (stock.name, ours.name) == ("mle_train.stock.mlir", "mle_train.update_9.mlir")
    for path in (stock, ours):
        signature = re.search(r"@main\((.*?)\) ->", text := path.read_text(), re.DOTALL)[1]
        assert "tensor<16x9xi32>" in signature
        assert "?" not in signature
        assert "stablehlo.while" in text
        assert "custom_call" not in text  # which only TensorFlow could run
        assert "= mhlo." not in text


def test_the_gpu_check_says_so_when_there_is_no_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    ended = toy.command("benchmarks.gpu_check")
    assert (ended.returncode, ended.stdout) == (1, "")
    assert ended.stderr.endswith("error: TensorFlow sees no GPU here, so nothing was checked.\n")
