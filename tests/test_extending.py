"""Networks and methods from outside the package: those of examples/, and a few of our own."""

import ast
import re

import keras
import numpy as np
import pytest
import tensorflow as tf

from examples import unlikelihood
from examples.transformer import Transformer
from guider import api, generate, kit, train
from guider.runs.folder import RunFolder
from tests import toy

EXAMPLES = toy.ROOT / "examples"
GENERATOR = f"{EXAMPLES}/transformer.py:Transformer"
METHOD = f"{EXAMPLES}/unlikelihood.py:Unlikelihood"
# Of one length, so that each step is compiled for one shape.
TEXT = [sentence for sentence in toy.SENTENCES if sentence.endswith("today .")]
PLAIN = {"train_file": TEXT, "tokenizer": "spaces", "batch_size": 16, "precision": "float32"}
LSTM = PLAIN | {"embedding_size": 12, "hidden_size": 16}


class Recurrent(keras.Layer):
    """With a `stepper`, so sampling does not read the sentence again at each word."""

    def __init__(self, words, positions):
        super().__init__()
        self.words, self.logits = keras.layers.Embedding(words, 8), keras.layers.Dense(words)
        self.gru = keras.layers.GRU(24, return_sequences=True)

    def call(self, ids):
        return self.logits(self.gru(self.words(ids)))

    def stepper(self, batch, width):
        def step(words, state):
            output, _ = self.gru.cell(self.words(words), [state])
            return self.logits(output), output

        return step, keras.ops.zeros((batch, 24))


class BagOfWords(keras.Layer):
    def __init__(self, words, positions):
        super().__init__()
        self.words = keras.layers.Embedding(words, 8)
        self.hidden, self.verdict = keras.layers.Dense(8, "relu"), keras.layers.Dense(1)

    def call(self, ids):
        present = keras.ops.cast(ids != kit.PAD, "float32")[:, :, None]
        return self.verdict(self.hidden(keras.ops.sum(self.words(ids) * present, 1)))


def weights(run_dir, name="latest"):
    return RunFolder(run_dir).read_checkpoint(name).arrays


def stages(run_dir):
    return RunFolder(run_dir).read_progress().stages


@pytest.fixture(scope="module")
def transformer_options():
    return PLAIN | {"model": "mle", "generator": Transformer, "max_steps": 60}


@pytest.fixture(scope="module")
def transformer_run(transformer_options, tmp_path_factory):
    return api.train(**transformer_options, run_dir=tmp_path_factory.mktemp("runs") / "own")


@pytest.fixture(scope="module")
def method_options():
    return LSTM | {"model": unlikelihood.Unlikelihood, "penalty": 5, "max_steps": 40}


@pytest.fixture(scope="module")
def method_run(method_options, tmp_path_factory):
    """Through the command, where the method's own flags must be known."""
    folder = tmp_path_factory.mktemp("runs")
    (folder / "text.txt").write_text("\n".join(TEXT) + "\n")
    given = {"model": METHOD, "train_file": folder / "text.txt", "run_dir": folder / "own"}
    train.main(toy.as_flags(method_options | given))
    return folder / "own"


def test_the_transformer_learns_the_grammar(transformer_run):
    samples = api.load(transformer_run, generator=Transformer).generate(100)
    assert np.mean([sample in toy.VALID for sample in samples]) > 0.7
    assert len(set(samples)) > 50


def test_the_transformer_resumes_to_the_same_weights(
    transformer_run, transformer_options, tmp_path, monkeypatch
):
    def run():
        api.train(**transformer_options, run_dir=tmp_path)

    toy.train_with_breaks(run, {kit.Pretraining: 25}, monkeypatch)
    np.testing.assert_equal(weights(tmp_path, "pretrain"), weights(transformer_run, "pretrain"))


def test_the_transformer_scores_exactly_and_has_no_latent_code(transformer_run):
    run = api.load(transformer_run, generator=Transformer)
    assert 0.6 < sum(np.exp(score.log_likelihood) for score in run.score(TEXT)) <= 1
    with pytest.raises(api.UserError, match="run of mle has no latent code"):
        run.encode(TEXT)


def test_an_exported_transformer_needs_no_class(transformer_run, tmp_path):
    path = api.load(transformer_run, generator=GENERATOR).export(tmp_path / "exported")
    model = tf.saved_model.load(str(path))
    samples = model.sample(num_samples=50, seed=0, temperature=1.0, top_p=1.0)
    assert np.mean([sample.decode() in toy.VALID for sample in samples.numpy()]) > 0.7


def test_a_method_trains_with_its_own_flag_stage_and_logs(method_run):
    run = api.load(method_run, model=unlikelihood.Unlikelihood)
    assert (run.stage, run.settings.penalty) == ("unlikelihood", 5)
    first, *_, last = stages(method_run)["unlikelihood"].training
    assert last["repeat_chance"] < first["repeat_chance"]
    events = b"".join(path.read_bytes() for path in method_run.glob("tensorboard/events*"))
    assert b"unlikelihood/repeat_chance" in events
    assert all(run.generate(3))


def test_a_method_resumes_inside_its_own_stage(method_run, method_options, tmp_path, monkeypatch):
    def run():
        api.train(**method_options, run_dir=tmp_path)

    toy.train_with_breaks(run, {unlikelihood.UnlikelihoodStage: 15}, monkeypatch)
    ours, theirs = (weights(path, "unlikelihood") for path in (tmp_path, method_run))
    np.testing.assert_equal(ours, theirs)


def test_a_methods_flags_are_its_own(tmp_path, capsys):
    train.main([f"--model={METHOD}", "--help"])
    shown = capsys.readouterr().out
    assert "--penalty" in shown and "--guider_size" not in shown
    with pytest.raises(api.UserError, match="no setting penalty"):
        api.train(**LSTM, model="mle", penalty=2, run_dir=tmp_path)
    with pytest.raises(api.UserError, match="--rollouts would have no effect"):
        api.train(**LSTM, model=METHOD, rollouts=2, run_dir=tmp_path)


def test_the_example_method_needs_only_the_kit():
    nodes = ast.walk(ast.parse((EXAMPLES / "unlikelihood.py").read_text()))
    lines = [ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    assert [line for line in lines if "guider" in line] == ["from guider import kit"]


def test_every_name_of_the_kit_exists_and_is_in_the_manual():
    page = (toy.ROOT / "docs/extending.md").read_text()
    assert all(getattr(kit, name) is not None for name in kit.__all__)
    assert [name for name in kit.__all__ if not re.search(rf"`(kit\.)?{name}\b", page)] == []


def test_forgetting_a_class_says_how_to_give_it(transformer_run, method_run, capsys):
    message = toy.refusal(generate.main, [f"--run_dir={transformer_run}"], capsys)
    assert "--generator=FILE.py:Transformer" in message
    message = toy.refusal(generate.main, [f"--run_dir={method_run}"], capsys)
    assert "--model=FILE.py:Unlikelihood" in message
    with pytest.raises(api.UserError, match="generator=Transformer in Python"):
        api.load(transformer_run, generator=Recurrent)


def test_a_run_holds_the_name_of_a_class_and_not_its_file(method_run):
    description = (method_run / "run.json").read_text()
    assert "Unlikelihood" in description and "unlikelihood.py" not in description


def test_the_report_needs_no_class(transformer_run, method_run, tmp_path):
    page = api.report(transformer_run, method_run, output=tmp_path / "page.html")
    assert "Unlikelihood" in page.read_text()


def test_seqgan_takes_a_stepping_generator_and_a_discriminator(tmp_path):
    own = {"generator": Recurrent, "discriminator": BagOfWords}
    quick = {"rollouts": 1, "max_steps": 40, "discriminator_learning_rate": 0.03}
    api.train(**PLAIN, **own, **quick, model="seqgan", run_dir=tmp_path)
    assert stages(tmp_path)["adversarial"].steps == 40
    before, after = weights(tmp_path, "pretrain"), weights(tmp_path)
    for part, count in (("discriminator", 5), ("generator", 6)):
        names = [name for name in before if name.startswith(part) and "seed" not in name]
        assert len(names) == count
        assert not any(np.array_equal(before[name], after[name]) for name in names)
    with pytest.raises(api.UserError, match="discriminator=BagOfWords"):
        api.load(tmp_path, generator=Recurrent)
    run = api.load(tmp_path, checkpoint="latest", **own)
    real, fake = (
        [s.discriminator for s in run.score(texts)] for texts in (TEXT, run.generate(200))
    )
    assert np.mean(real) > np.mean(fake) + 0.1


class Peeking(Recurrent):
    def call(self, ids):
        return super().call(ids) + self.logits(self.gru(self.words(ids))[:, -1:])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "mle", "generator": Peeking}, "Peeking reads later words"),
        ({"model": "mle", "generator": BagOfWords}, "BagOfWords must return logits"),
        ({"model": "seqgan", "discriminator": Recurrent}, "Recurrent must return one logit"),
        ({"model": "vae", "generator": GENERATOR}, "--generator would have no effect"),
        ({"model": "mle", "generator": GENERATOR, "hidden_size": 8}, "--hidden_size would have"),
        ({"model": "mle", "generator": "absent.py:Net"}, "Cannot load --generator=absent.py:Net"),
        ({"model": GENERATOR}, "must be a subclass of guider.kit.Method"),
    ],
)
def test_a_class_that_does_not_fit_is_refused(options, message, tmp_path):
    with pytest.raises(api.UserError, match=message):
        api.train(**PLAIN, **options, run_dir=tmp_path / "run")
