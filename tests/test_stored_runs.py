"""Run folders that a release has written must open, whole, in every later one.

Never write these tiny runs again: add a folder for each new format.
"""

import pytest

from guider import api
from maskgan import api as maskgan_api


def test_a_text_run_of_format_1(stored_runs):
    run = api.load(stored_runs / "text", precision="float32")
    assert run.generate(1, temperature=0) == ["my tiny bird follows us ."]
    scores = run.evaluate(num_samples=10)
    assert (scores["stage"], scores["num_references"]) == ("adversarial", 5)
    assert scores["nll"] == pytest.approx(1.09402, abs=1e-3)
    assert scores["reward_real"] == pytest.approx(0.59613, abs=1e-3)
    for checkpoint in ("pretrain", "latest"):
        assert api.load(stored_runs / "text", checkpoint=checkpoint).step > 0


def test_a_maskgan_run_of_format_1(stored_runs):
    run = maskgan_api.load(stored_runs / "maskgan", precision="float32")
    fills = run.fill(
        "the plot was ___ and the ___ was ___ .", label="bad", temperature=0, guidance=2
    )
    assert fills == ["the plot was awful and the ending was awful ."]
    scores = run.evaluate(classifier_steps=0)
    assert scores["lm_perplexity"] == pytest.approx(2.29463, abs=1e-3)
    assert scores["infill_perplexity"] == pytest.approx(1.57731, abs=1e-3)
    assert len(run.stored.documents("train")) == 105
    for checkpoint in ("lm", "generator", "discriminator", "latest"):
        assert maskgan_api.load(stored_runs / "maskgan", checkpoint=checkpoint).step > 0


def test_a_caption_run_of_format_1(stored_runs):
    run = api.load(stored_runs / "caption", precision="float32")
    captions = run.captioner(run.stored.gallery("test").features)
    assert list(map(" ".join, captions[:2])) == [
        "a red box on the grass",
        "a green ball on the grass",
    ]
    scores = run.evaluate(beam_size=2)
    assert (scores["stage"], scores["cider"]) == ("self_critical", pytest.approx(6.3579, abs=1e-3))
    for checkpoint in ("pretrain", "latest"):
        assert api.load(stored_runs / "caption", checkpoint=checkpoint).step > 0


def test_a_style_run_of_format_1(stored_runs):
    run = api.load(stored_runs / "style", precision="float32")
    assert run.transfer(["The tea is vile today."], to="glad") == ["The tea is super today."]
    scores = run.evaluate(judge_steps=1)
    assert (scores["stage"], scores["source_bleu"]) == (
        "transfer",
        pytest.approx(30.9391, abs=1e-3),
    )
    for checkpoint in ("pretrain", "latest"):
        assert api.load(stored_runs / "style", checkpoint=checkpoint).step > 0
