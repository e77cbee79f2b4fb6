"""What a long-tailed corpus compiles, and what a finished run leaves behind."""

import gc
import weakref

import numpy as np
import pytest

from guider.data.sentences import Sentences
from guider.data.vocabulary import END
from guider.engine.batching import SentenceBatches, sample_widths
from guider.engine.checkpoints import snapshot
from tests import toy

pytestmark = pytest.mark.usefixtures("uncompiled")


def test_a_long_tail_takes_few_widths():
    lengths = np.random.default_rng(0).lognormal(2.5, 0.6, 50_000).clip(1, 200).astype(int)
    text = Sentences.from_ids([5] * length for length in [*lengths, 200])
    batches = SentenceBatches(text, 64, 0, "a", by_length=True)
    assert 1 < len({batches.ids(step).shape for step in range(batches.per_epoch)}) <= 5
    usual, widest = sample_widths(text, 64)
    assert widest == 201
    needed = lengths[: 64 * 700].reshape(-1, 64).max(axis=1) + 1
    padded = [np.where(needed <= width, width, widest).mean() for width in range(widest)]
    assert padded[usual] < min(1.02 * min(padded), widest / 2)


@pytest.mark.parametrize(
    "options",
    [
        {"model": "gmgan", "kl_weight": 0.1},
        *toy.thorough([{"model": "seqgan"}, {"reward": toy.share_of_vowels}]),
    ],
    ids=["gmgan", "seqgan", "reward"],
)
def test_trimming_the_samples_changes_no_update(options, tmp_path):
    path = toy.write_corpus(tmp_path / "long.txt")
    path.write_text(path.read_text() + "".join(f"{'a cat ' * n}.\n" for n in (13, 14)))
    weights, widths = [], []
    for trims in (True, False):
        job = toy.text_job(path, **options, batch_size=4)
        stage, trim = job.stages[-1], job.stages[-1]._trimmed
        toy.randomise(job.model, scale=0.3).generator.bias.assign_add(
            2.0 * (np.arange(job.words) == END)
        )
        stage.begin(lambda job=job: snapshot(job.model.named_weights()))

        def recorded(columns, trim=trim):
            widths.append((columns := trim(columns))["samples"].shape[1])
            return columns

        stage._trimmed = recorded if trims else lambda columns: columns
        toy.train(stage, 8)
        weights.append(snapshot(job.model.named_weights()))
    assert set(widths) == set(job.sample_widths) and len(set(widths)) == 2
    for name, expected in weights[1].items():
        np.testing.assert_allclose(weights[0][name], expected, atol=2e-5, err_msg=name)


def test_the_graphs_of_a_training_go_with_it(toy_file):
    job, graphs = toy.text_job(toy_file), []
    for stage in job.stages:
        stage.step(0, 0.5)
        graphs += [weakref.ref(p.function.get_concrete_function().graph) for p in stage.pieces]
    del job, stage
    gc.collect()
    assert [graph() for graph in graphs] == [None] * 6
