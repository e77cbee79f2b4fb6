"""The Python interface as a notebook meets it, scoring given sentences, and exporting."""

import inspect
import json
import os
import pydoc
import shutil
import subprocess
import sys
import typing

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

import guider
from guider import api, export, keywords, results
from guider.jobs.text.settings import RunScoringSettings
from guider.runs.folder import RunFolder
from tests import toy, write_keywords
from tests.caption import toy as caption_toy

GOOD, OTHER = "the red cat sees us .", "my old hen follows them at night ."
SCRAMBLED = "us sees cat red . the"
ONLY_TENSORFLOW = """
import json, sys
sys.modules["guider"] = sys.modules["maskgan"] = None
import numpy as np, tensorflow as tf
text, captioner = map(tf.saved_model.load, sys.argv[1:3])
found = [text.sample(40, seed, 1.0, 1.0) for seed in (0, 0, 1)]
features = np.load(sys.argv[3])["features"].astype(np.float32)
found += [text.sample(40, 0, 0.0, 1.0), captioner.caption(features)]
print(json.dumps([[line.decode() for line in lines.numpy()] for lines in found]))
"""


def python(program, *arguments, **options):
    line = [sys.executable, "-c", program, *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def lines(toy_file):
    return toy_file.read_text().splitlines()


@pytest.fixture(scope="module")
def vae(lines, tmp_path_factory):
    """Trained from a list, for long enough to know the grammar and to use its code."""
    sizes = {"hidden_size": 32, "latent_size": 8, "validate_every": 400}
    options = toy.tiny(model="vae_g", free_nats=12, learning_rate=0.02, dropout=0, **sizes)
    folder = tmp_path_factory.mktemp("runs") / "vae"
    return api.load(api.train(**options, train_file=lines, epochs=11, run_dir=folder), "text")


@pytest.fixture(scope="module")
def gmgan(toy_run, tmp_path_factory):
    return api.load(shutil.copytree(toy_run, tmp_path_factory.mktemp("runs") / "gmgan"))


@pytest.fixture(scope="module")
def captioner(caption_files, tmp_path_factory):
    options = {"embedding_size": 12, "hidden_size": 16, "batch_size": 16, "precision": "float32"}
    folder = tmp_path_factory.mktemp("runs") / "captions"
    given = {"task": "caption", "model": "ae", "max_steps": 200, "run_dir": folder}
    return api.load(
        api.train(
            **options,
            **caption_files,
            **given,
            learning_rate=0.02,
            image_dropout=0,
            validate_every=200,
        ),
        "caption",
        precision="float32",
    )


def test_the_version_is_the_changelogs_newest():
    headings = (toy.ROOT / "CHANGELOG.md").read_text().split("\n## ")[1:]
    assert guider.__version__ == next(h for h in headings if h[0].isdigit()).split()[0]


def test_the_keywords_for_editors_are_up_to_date():
    assert write_keywords.PATH.read_text() == write_keywords.source(), "Run tests.write_keywords."


def test_help_shows_each_keyword_with_its_default_and_meaning(gmgan):
    shown = pydoc.render_doc(api.train, renderer=pydoc.plaintext)
    assert "batch_size=128" in shown and "kl_weight (float): The penalty" in shown
    for call, declared in (
        (api.train, keywords.Train),
        (api.load, keywords.Load),
        (api.report, keywords.Report),
        (gmgan.generate, keywords.Generate),
        (gmgan.evaluate, keywords.EvaluateText),
        (gmgan.score, keywords.ScoreSentences),
    ):
        parameters = inspect.signature(call).parameters.values()
        named = {p.name for p in parameters if p.kind is p.KEYWORD_ONLY}
        assert named == declared.__annotations__.keys()
        assert all(f"{name} (" in call.__doc__ for name in named)


def test_a_misspelt_keyword_gets_a_suggestion(gmgan):
    with pytest.raises(api.UserError, match="Did you mean temperature"):
        gmgan.generate(temprature=0.5)


def test_result_types_list_every_key(gmgan, captioner, lines):
    text = gmgan.evaluate(num_samples=20, importance_samples=1, summary=True)
    for scores, kind in (
        (text, results.TextScores),
        (text["real_text"], results.SampleScores),
        (api.score(lines[:9], lines[9:], lines), results.SampleScores),
        (captioner.evaluate(), results.CaptionScores),
        (api.score_captions(lines[:2], [lines[2:4], lines[4:6]]), results.CaptionScores),
    ):
        assert scores.keys() - typing.get_type_hints(kind).keys() == set()


def test_a_list_of_sentences_is_the_same_corpus_as_its_file(toy_file, lines):
    assert api.prepare(train_file=iter(lines)) == api.prepare(train_file=toy_file)
    with pytest.raises(api.UserError, match="takes a list of sentences, and has 3"):
        api.prepare(train_file=[*lines, 3])


def test_rows_and_a_dict_of_lists_are_the_same_corpus(lines):
    by_style = {"even": lines[::2], "odd": lines[1::2]}
    pairs = [(line, style) for style, part in by_style.items() for line in part]
    dicts = [{"label": style, "text": line} for line, style in pairs]
    found = [api.prepare(task="style", train_file=rows) for rows in (pairs, dicts)]
    found.append(api.prepare(style_files=by_style))
    assert len({(one["train_texts"], one["top_words"]) for one in found}) == 1


def test_a_list_stands_for_commas():
    assert RunScoringSettings(sweep=True, temperatures=[0.5, 1]).swept() == [0.5, 1]


def test_starting_makes_no_noise(toy_run):
    plain = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    program = "import sys; from guider import api; print(len(api.load(sys.argv[1]).generate(2)))"
    done = python(program, toy_run, env=plain, cwd=toy.ROOT)
    assert (done.stdout, toy.noise_in(done.stderr)) == ("2\n", [])


def test_score_prefers_grammar_and_ignores_the_other_sentences(vae):
    good, scrambled, _, unknown = vae.score([GOOD, SCRAMBLED, OTHER, "the red zebra"])
    assert good.log_likelihood > scrambled.log_likelihood + 10
    assert (good.text, good.tokens) == (GOOD, GOOD.split())
    assert len(good.token_log_likelihoods) == len(good.feature_rewards) == len(good.tokens) + 1
    assert (good.unknown_tokens, unknown.unknown_tokens) == (0, 1)
    assert good.discriminator is None and good.reward is None
    (alone,) = vae.score([GOOD])
    assert alone.log_likelihood == pytest.approx(good.log_likelihood, abs=1e-4)
    assert alone.feature_rewards == pytest.approx(good.feature_rewards, abs=1e-4)


def test_the_likelihood_is_a_bound_that_more_draws_tighten(vae, gmgan):
    few, many = (
        [score.log_likelihood for score in vae.score(toy.SENTENCES[::7], importance_samples=draws)]
        for draws in (1, 30)
    )
    assert np.mean(few) < np.mean(many) < -np.log(len(toy.SENTENCES))
    (found,) = gmgan.score([GOOD])  # hardly trained, so its code means nothing yet
    assert found.log_likelihood == pytest.approx(sum(found.token_log_likelihoods), abs=0.2)


def test_score_takes_nothing_and_refuses_a_string_or_a_long_sentence(vae):
    assert vae.score([]) == []
    with pytest.raises(api.UserError, match="list of sentences"):
        vae.score(GOOD)
    with pytest.raises(api.UserError, match="Sentence 2 is longer"):
        vae.score([GOOD, "cat " * 201])


def test_the_score_command_prints_a_line_for_each_line(gmgan):
    given, flag = [GOOD, "", OTHER], f"--run_dir={gmgan.run_dir}"
    done = toy.command("guider.score", flag, input="\n".join(given) + "\n")
    rows = [line.split("\t") for line in done.stdout.splitlines()]
    for (likelihood, verdict, text), expected in zip(rows, gmgan.score(given), strict=True):
        assert float(likelihood) == pytest.approx(expected.log_likelihood, abs=1e-3)
        assert float(verdict) == pytest.approx(expected.discriminator, abs=1e-3)
        assert text == expected.text


def test_the_score_command_gives_each_tokens_rewards_as_json(gmgan):
    flags = f"--run_dir={gmgan.run_dir}", "--json", "--reward=examples/reward.py:mentions_dog"
    found = json.loads(toy.command("guider.score", *flags, input="a dog\n").stdout)
    assert list(found) == list(results.SentenceScore._fields)
    assert found["token_rewards"] == [0, 0, 1] and len(found["feature_rewards"]) == 3


def test_decoding_a_code_recalls_its_sentence(vae, lines):
    codes = vae.encode(lines[:100])
    assert codes.shape == (100, 8)
    decoded = vae.decode(codes)

    def agreement(texts):
        pairs = zip(decoded, texts, strict=True)
        return np.mean([len(set(a.split()) & set(b.split())) for a, b in pairs])

    assert agreement(lines[:100]) > agreement(lines[100:200]) + 0.5
    with pytest.raises(api.UserError, match="Codes are rows of 8 numbers"):
        vae.decode([[0.0, 1.0]])


def test_interpolation_runs_from_one_code_to_the_other(vae):
    start, stop = vae.encode([GOOD, OTHER])
    expected = vae.decode([start, (start + stop) / 2, stop])
    assert vae.interpolate(GOOD, OTHER, 3) == expected and expected[0] != expected[2]


@pytest.fixture(scope="module")
def exported(vae, captioner, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    export.main([f"--run_dir={vae.run_dir}", f"--output={folder / 'text'}"])
    return folder / "text", captioner.export(folder / "captions")


def test_exports_need_only_tensorflow(exported, vae, captioner, caption_files, tmp_path):
    features = caption_files["features_file"]
    done = python(ONLY_TENSORFLOW, *exported, features, cwd=tmp_path)
    first, again, other, cold, captions = json.loads(done.stdout)
    assert first == again != other
    assert np.mean([line in toy.VALID for line in first]) > 0.7 and len(set(first)) > 30
    assert np.mean([line in toy.VALID for line in cold]) > 0.9
    assert captions == list(captioner.caption_features(features, beam_size=1).values())
    assert len(set(captions)) > 3


def test_exports_hold_no_training_text(exported, lines):
    captions = [text.lower().strip(" .!") for i in range(12) for text in caption_toy.captions_of(i)]
    for folder, texts, word in zip(exported, (lines, captions), (b"follows", b"kite"), strict=True):
        held = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
        assert word in held
        assert not any(text.encode() in held for text in texts)


def test_export_replaces_nothing(exported, vae, capsys):
    flags = [f"--run_dir={vae.run_dir}", f"--output={exported[0]}"]
    assert "exists" in toy.refusal(export.main, flags, capsys)
    assert "--output" in toy.refusal(export.main, flags[:1], capsys)


def test_hparams_has_the_settings_and_the_final_scores(vae):
    events = EventAccumulator(str(vae.run_dir / "tensorboard")).Reload()
    content = events.PluginTagToContent("hparams")[metadata.SESSION_START_INFO_TAG]
    settings = metadata.parse_session_start_info_plugin_data(content).hparams
    assert (settings["model"].string_value, settings["free_nats"].number_value) == ("vae_g", 12)
    final = np.frombuffer(events.Tensors("final/nll")[-1].tensor_proto.tensor_content, np.float32)
    best = RunFolder(vae.run_dir).read_progress().stages["pretrain"].best_metrics
    assert final == pytest.approx([best["nll"]])
