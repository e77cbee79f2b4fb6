"""Whole captioning runs, from pictures to scores."""

import json
import shutil

import numpy as np
import pytest

from guider import api, caption, evaluate, generate, train
from guider.errors import UserError
from guider.jobs.caption import resnet
from guider.jobs.caption.run import StoredCaptionRun
from guider.jobs.caption.stages import SelfCriticalTraining
from guider.runs.folder import RunFolder
from tests import toy as text_toy
from tests.caption import toy

pytestmark = pytest.mark.usefixtures("uncompiled")


@pytest.fixture(scope="module", autouse=True)
def small_resnet():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(resnet, "extract", toy.stripes)
        yield


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    captions = toy.write_data(folder, 120)["train_file"]
    for index in range(120):
        toy.picture(index).save(folder / f"p{index}.jpg")
    quick = {"max_steps": 200, "learning_rate": 0.02, "image_dropout": 0, "policy_steps": 8}
    return toy.TINY | quick | {"train_file": captions, "images": folder, "extractor": "resnet50"}


@pytest.fixture(scope="module")
def run_dir(options, tmp_path_factory):
    return api.train(**options, run_dir=tmp_path_factory.mktemp("runs") / "gmst")


def test_new_pictures_are_captioned_in_order(run_dir, tmp_path, capsys):
    paths = [tmp_path / f"{index}.png" for index in (1203, 1200, 1211)]
    for path in paths:
        toy.picture(int(path.stem), (80, 100)).save(path)
    caption.main([f"--run_dir={run_dir}", "--beam_size=3", *map(str, paths)])
    lines = capsys.readouterr().out.splitlines()
    for line, words in zip(lines, ["red boat", "red ball", "blue boat"], strict=True):
        assert words in line
    api.extract_features(images=tmp_path, output=tmp_path / "f.npz", extractor="resnet50")
    by_name = api.load(run_dir).caption_features(tmp_path / "f.npz", beam_size=3)
    assert [by_name[path.name] for path in paths] == lines


def test_features_of_another_kind_and_bad_pictures_are_refused(run_dir, options, tmp_path, capsys):
    api.extract_features(images=options["images"], output=tmp_path / "f.npz")
    (tmp_path / "bad.jpg").write_text("no picture")
    for main, arguments, message in [
        (caption.main, [f"--features_file={tmp_path}/f.npz"], "12 resnet152 features"),
        (caption.main, [options["images"] / "p0.jpg", tmp_path / "bad.jpg"], "bad.jpg is not"),
        (caption.main, [tmp_path / "absent.jpg"], "absent.jpg is not a file"),
        (caption.main, [], "Give either"),
        (generate.main, [], "holds a caption run"),
    ]:
        assert message in text_toy.refusal(main, [f"--run_dir={run_dir}", *arguments], capsys)
    with pytest.raises(UserError, match="other settings or data"):
        api.train(**options | {"extractor": "resnet152"}, run_dir=run_dir)
    other = shutil.copytree(run_dir, tmp_path / "other")
    text = (other / "run.json").read_text()
    (other / "run.json").write_text(text.replace('"resnet50"', '"hf://someone/else"'))
    with pytest.raises(UserError, match="unknown extractor"):
        api.load(other).caption(options["images"] / "p0.jpg")


def test_a_folder_is_captioned_with_names_or_as_json_lines(run_dir, options, tmp_path, capsys):
    paths = [shutil.copy(options["images"] / f"p{i}.jpg", tmp_path) for i in range(2)]
    (tmp_path / "bad.jpg").write_text("no picture")
    expected = api.load(run_dir).caption(*paths)
    caption.main([f"--run_dir={run_dir}", str(tmp_path)])
    out, err = capsys.readouterr()
    assert out.splitlines() == list(map("\t".join, zip(paths, expected, strict=True)))
    assert "bad.jpg is not a readable picture" in err
    caption.main([f"--run_dir={run_dir}", "--json", paths[1]])
    found = json.loads(capsys.readouterr().out)
    assert (found["input"], found["output"]) == (paths[1], expected[1])
    assert -10 < found["score"] < 0


def test_an_export_scores_as_its_run_does(run_dir, options, tmp_path, capsys):
    run, export = api.load(run_dir, checkpoint="self_critical"), tmp_path / "results.json"
    of_run = run.evaluate(export=export)
    evaluate.main([f"--samples={export}", f"--references={options['train_file']}", "--json"])
    assert json.loads(capsys.readouterr().out).items() <= of_run.items()
    assert (of_run["stage"], of_run["step"], of_run["num_images"]) == ("self_critical", 8, 6)
    with pytest.raises(UserError, match="never overwritten"):
        run.evaluate(export=export)


def test_rl_from_a_pretrained_run_resumes_to_the_same_weights(
    run_dir, options, tmp_path, monkeypatch
):
    text_toy.train_with_breaks(
        lambda: api.train(**options, init_from=run_dir, run_dir=tmp_path),
        {SelfCriticalTraining: 3},
        monkeypatch,
    )
    assert list(RunFolder(tmp_path).read_progress().stages) == ["self_critical"]
    np.testing.assert_equal(
        *(RunFolder(run).read_checkpoint("self_critical") for run in (tmp_path, run_dir))
    )


def test_your_reward_gets_each_captions_picture_and_steers_it(run_dir, options, tmp_path):
    seen = []

    def sunny(captions, pictures):
        seen.extend(zip(captions, pictures, strict=True))
        return ["sun" in caption for caption in captions]

    steering = {"policy_steps": 60, "policy_learning_rate": 0.01, "kl_weight": 0.1}
    api.train(**options | steering, reward=sunny, init_from=run_dir, run_dir=tmp_path)
    colours = [toy.captions_of(int(name[1:-4]))[0].split()[1] in text for text, name in seen]
    assert np.mean(colours) > 0.8
    run = api.load(tmp_path)
    curve = RunFolder(tmp_path).read_progress().stages["self_critical"].validation
    assert curve[0]["reward"] < 0.5
    scores = run.evaluate(reward=lambda captions: ["sun" in caption for caption in captions])
    assert min(scores["reward"], scores["validation_reward"]) > 0.8
    assert scores["policy_kl"] > 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"hidden_size": 8}, "has --hidden_size=16, not 8"),
        ({"features": "tags"}, "has --features=resnet, not tags"),
        ({"extractor": "resnet152"}, "read other features"),
        ({"model": "scst", "scst_base": "ae"}, "has a guider"),
    ],
)
def test_a_start_that_does_not_fit_is_refused(changes, message, run_dir, options, tmp_path):
    with pytest.raises(UserError, match=message):
        api.train(
            **StoredCaptionRun.in_effect(options | changes), init_from=run_dir, run_dir=tmp_path
        )


def test_the_papers_captioner_trains_on_coco_captions(coco_like, tmp_path):
    small = toy.TINY | {"max_steps": 2, "samples_per_image": 1, "features": "tags"}
    small |= {"data_dir": coco_like, "run_dir": tmp_path}
    train.main(text_toy.flags_in("paper/coco_captions") + text_toy.as_flags(small))
    scores = api.load(tmp_path, checkpoint="self_critical").evaluate()
    assert (scores["stage"], scores["extractor"]) == ("self_critical", "resnet152")
