"""A pretrained language model as the generator."""

import json
import os
import shutil

import numpy as np
import pytest
import tensorflow as tf

from guider import api, kit
from guider.data.subwords import Subwords
from guider.data.tokenizers import RAW
from guider.data.vocabulary import END, FIRST_WORD, PAD, Vocabulary
from guider.jobs.text.likelihood import spelling_nats
from guider.runs.folder import RunFolder
from guider.runs.plugins import pretrained_generator
from guider.runs.writer_settings import GuiderSettings
from tests import oracle, tiny_gpt2, toy

TEXT = [sentence for sentence in toy.SENTENCES if sentence.endswith("today .")]
PLAIN = {"train_file": TEXT, "tokenizer": "spaces", "batch_size": 16, "precision": "float32"}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return tiny_gpt2.write(tmp_path_factory.mktemp("private") / "tiny")


@pytest.fixture(scope="module")
def tokens(base):
    return Subwords(pretrained_generator(str(base)), RAW)


@pytest.fixture(scope="module")
def options(base):
    return PLAIN | {"model": "mle", "generator": base, "learning_rate": 0.005, "max_steps": 300}


@pytest.fixture(scope="module")
def tuned(options, tmp_path_factory):
    return api.train(**options, validate_every=150, run_dir=tmp_path_factory.mktemp("runs") / "a")


def writer(tokens, guided=False):
    sizes = GuiderSettings(embedding_size=4, feature_size=6, guider_size=5)
    predictor = kit.FeaturePredictor(sizes, len(tokens), 0) if guided else None
    return kit.CustomWriter(lambda *_: kit.AdaptedGPT2(tokens, 2), len(tokens), 0, predictor)


def padded(tokens, *texts):
    rows = [[*tokens.ids_of(text), END] for text in texts]
    return np.int32([row + [PAD] * (max(map(len, rows)) - len(row)) for row in rows])


@pytest.mark.parametrize("guided", [False, True])
def test_it_starts_as_kerashubs_model(tokens, guided):
    ids, backbone = padded(tokens, "the red cat"), tokens.model.backbone("GPT2Backbone", "")
    read = np.append(len(tokens.words) - 1, ids[0, :-1] - FIRST_WORD)[None]
    hidden = backbone({"token_ids": read, "padding_mask": np.ones_like(read)})
    theirs = backbone.token_embedding(hidden, reverse=True).numpy()[0]
    ours = writer(tokens, guided)(ids, kit.no_code(ids)).logits.dense().numpy()[0]
    allowed = np.setdiff1d(np.arange(FIRST_WORD, len(tokens)), tokens.unwritable)
    expected = theirs[:, np.append(tokens.ids_of("\n"), allowed) - FIRST_WORD]
    found = tf.nn.log_softmax(ours).numpy()[:, [END, *allowed]]
    np.testing.assert_allclose(found, tf.nn.log_softmax(expected), atol=1e-3)


@pytest.mark.parametrize("guided", [False, True])
def test_the_cache_gives_what_one_pass_gives(tokens, guided):
    model = toy.randomise(writer(tokens, guided), scale=0.2)
    ids = padded(tokens, "my old hen follows us .", "a fox")
    code, present = kit.no_code(ids), ids != PAD
    at_once = kit.log_probabilities(model(ids, code).logits, ids, present).numpy()
    steps = oracle.stepped(model.decoder(code, ids.shape[1]), ids)
    chosen = np.take_along_axis(steps, ids[:, :, None], 2)[:, :, 0]
    np.testing.assert_allclose(chosen[present], at_once[present], atol=1e-3)


@pytest.mark.parametrize("text", ["Zoë’s café — 5€ 😀!", "<|endoftext|> is text", "the (red) cat"])
def test_any_words_come_back_from_their_tokens(tokens, text):
    ids = tokens.encode(words := RAW.split(text))
    assert tokens.decode([*ids, END, PAD]) == words
    assert not set(ids) & set(tokens.unwritable)


def test_a_words_reward_goes_to_the_token_that_completes_it(tokens):
    ids = tokens.ids_of("a cat follows us")
    names = tokens.spelled([], ids)
    assert names == ["a", "cat", "fo", "l", "l", "o", "w", "s", "us"]
    assert tokens.by_id(np.array([1.0, 2, 3, 4]), [*ids, END]).tolist() == [1, 2, *[0] * 5, 3, 4]


def test_an_unknown_word_is_charged_for_its_spelling():
    known = Vocabulary(["ab", "a"])  # 256 bytes once each, and then a, a, b and two spaces
    assert spelling_nats(["ba", "z"], known) == pytest.approx(-np.log(2 * 3 * 3 * 1 * 3 / 261**5))


def test_it_learns_the_grammar_and_keeps_only_its_adapters(tuned, base):
    run = api.load(tuned, generator=base)
    samples = run.generate(100)
    assert np.mean([sample in toy.VALID for sample in samples]) > 0.6 and len(set(samples)) > 50
    assert all(line.startswith("my old") for line in run.generate(3, prefix="my old"))
    (score,) = run.score(["a red hen follows us today ."])
    assert len(score.token_log_likelihoods) == len(score.tokens) + 1 > 8
    arrays = RunFolder(tuned).read_checkpoint("pretrain").arrays
    assert {name.rpartition(".")[2] for name in arrays} == {"up", "down"}
    assert "private" not in (tuned / "run.json").read_text()


def test_it_resumes_to_the_same_weights(tuned, options, tmp_path, monkeypatch):
    def run():
        api.train(**options, validate_every=150, run_dir=tmp_path)

    toy.train_with_breaks(run, {kit.Pretraining: 25}, monkeypatch)
    np.testing.assert_equal(
        *(RunFolder(x).read_checkpoint("pretrain")[0] for x in (tmp_path, tuned))
    )


def test_a_run_takes_a_copy_of_its_base_and_no_other(tuned, options, base, tmp_path):
    other = tiny_gpt2.write(tmp_path / "tiny", seed=1)
    assert api.load(tuned, generator=shutil.copytree(base, tmp_path / "copy")).generate(1)
    with pytest.raises(api.UserError, match="trained on other weights"):
        api.load(tuned, generator=other)
    with pytest.raises(api.UserError, match="Give its folder as --generator"):
        api.load(tuned)
    with pytest.raises(api.UserError, match="generator_sha256"):
        api.train(**options | {"generator": other}, validate_every=150, run_dir=tuned)


@pytest.mark.usefixtures("uncompiled")
def test_it_is_compared_with_an_lstm_by_the_character(tuned, base, tmp_path):
    own = shutil.copytree(tuned, tmp_path / "tuned")
    lstm = api.train(**PLAIN, model="mle", hidden_size=8, max_steps=1, run_dir=tmp_path / "lstm")
    run = api.load(own, generator=base)
    found = run.evaluate(num_samples=20)
    texts = list(map(" ".join, run.stored.sentences("test")))
    assert run.stored.sentences("test") == api.load(lstm).stored.sentences("test")
    nats = -sum(score.log_likelihood for score in run.score(texts))
    assert found["nll_per_character"] == pytest.approx(nats / len("\n".join(texts) + "\n"), 1e-4)
    assert api.load(lstm).evaluate(num_samples=20)["nll_per_character"] > found["nll_per_character"]
    assert "nll" not in (keys := api.compare(own, lstm).keys) and "nll_per_character" in keys
    with pytest.raises(api.UserError, match="cannot be compared"):
        api.compare(own, lstm, scores="nll")
    api.report(own, lstm, output=tmp_path / "report.html")


def likes_hens(texts):
    return [[float(word == "hen") for word in text.split()] for text in texts]


def test_a_reward_steers_it(tuned, base, tmp_path):
    steering = {"model": "reinforce", "reward": likes_hens, "policy_learning_rate": 0.003}
    child = api.train(
        **PLAIN, **steering, generator=base, init_from=tuned, policy_steps=100, run_dir=tmp_path
    )
    before, after = (api.load(x, generator=base).generate(200) for x in (tuned, child))
    assert (
        np.mean([" hen " in x for x in before]) < 0.3 < 0.5 < np.mean([" hen " in x for x in after])
    )


@pytest.mark.parametrize("model", toy.thorough(["gmgan", "seqgan"], but=["gmgan"]))
def test_adversarial_methods_train_it(options, tmp_path, model):
    own = {"model": model, "max_steps": 2, "discriminator_size": 8, "run_dir": tmp_path}
    folder = RunFolder(api.train(**options | own))
    first, last = (folder.read_checkpoint(name).arrays for name in ("pretrain", "latest"))
    assert any((first[name] != last[name]).any() for name in first if name.endswith(".up"))
    assert (model == "gmgan") == bool(np.any(first.get("generator.phi.kernel", 0)))


def test_an_unreachable_hub_gets_one_line(toy_file, tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    flags = f"--train_file={toy_file}", "--generator=nobody/nothing", f"--run_dir={tmp_path}/run"
    done = toy.command("guider.train", *flags, env=offline)
    assert done.returncode == 1 and not (tmp_path / "run").exists()
    assert (
        done.stderr.count("\n") == 1 and "Could not load --generator=nobody/nothing" in done.stderr
    )


@pytest.mark.parametrize(
    "name",
    toy.thorough(["distilbert/distilgpt2", "openai-community/gpt2"], ["distilbert/distilgpt2"]),
)
def test_a_model_of_the_hub_trains_and_writes_english(data_dir, tmp_path, name):
    lines = (data_dir / "coco/valid.txt").read_text().splitlines()[:60]
    own = {"model": "mle", "generator": name, "max_steps": 1, "batch_size": 4}
    run = api.load(api.train(train_file=lines, min_count=1, **own, run_dir=tmp_path))
    assert json.loads((tmp_path / "run.json").read_text())["settings"]["generator"] == name
    assert (
        run.generate(1, prefix="The President of the United", temperature=0)[0].split()[5][:6]
        == "States"
    )
