import importlib
import json
import os
import signal
import subprocess
import sys

import pytest

from guider import api
from tests import toy

MISTAKES = [
    ("train", "", "Give --train_file, or a --dataset"),
    ("train", "--dataset=ptb", "Unknown --dataset 'ptb'. Choose from: emnlp"),
    ("train", "--train_file={tmp}/absent.txt", "absent.txt: No such file"),
    ("train", "--train_file={tmp}/empty.txt", "empty.txt is empty"),
    ("train", "--train_file={tmp}", "Is a directory"),
    ("train", "--train_file={toy} --dataset=emnlp", "not both"),
    ("train", "--train_file={toy} --run_dir={tmp}", "not a run or an empty folder"),
    ("train", "--train_file={toy} --max_length=2", "longer than --max_length=2"),
    ("train", "--train_file={toy} --encoding=klingon", "as klingon"),
    ("train", "--batch_size=0", "--batch_size must be at least 2"),
    ("train", "--batch_size=many", "--batch_size=many"),
    ("train", "--dropout=nan", "--dropout must be"),
    ("train", "--max_minutes=inf", "--max_minutes must be"),
    ("train", "--model=gpt", "Choose from: gmgan, vae_g, seqgan, leakgan"),
    ("train", "--model=seqgan --reward=final", "--reward would have no effect with --model=seqgan"),
    ("train", "--model=seqgan --discount=.5", "--discount would have no effect"),
    ("train", "--dataset=yelp --rollouts=2", "--rollouts is for --task=text, not style"),
    ("train", "--rollouts=8", "--rollouts would have no effect with --model=gmgan"),
    ("train", "--dataset=flickr8k --tag_size=8", "no effect without --features=tags"),
    ("evaluate", "--run_dir={run} --at_self_bleu=.2 --temperature=.5", "no effect with --at_self"),
    ("evaluate", "--run_dir={run} --temperatures=.5", "no effect without --sweep"),
    ("evaluate", "--run_dir={run} --sweep --temperatures=warm", "is written like"),
    ("report", "", "Give one run folder or more"),
    ("report", "{tmp}", "is not a run folder"),
    ("report", "{run} --output={toy}", "is not a report"),
    ("report", "{run} --output={tmp}/t.csv", "--output must end in .html"),
    ("features", "--images={tmp} --output={tmp}/f.csv", "--output must end in .npz"),
    ("train", f"--epochs={10**400}", "--epochs must be a number, and not so large"),
    ("report", "{run} --seed=1", "does not go with a page"),
    ("report", "{toy} --rating_sheet={tmp}/s.xlsx", "must end in .csv"),
    ("report", "{toy} --rating_sheet={tmp}/s.csv --num_samples=900", "has 600 sentences"),
    ("report", "{toy} --rating_key={toy}", "is not JSON"),
    ("train", "--max_step=3", "Did you mean: max_steps"),
    ("train", "--flagfile={tmp}/absent.cfg", "absent.cfg"),
    ("train", "--dataset=emnlp --reward_metric=cider", "is for --task=caption, not text"),
    ("train", "--dataset=yelp --task=caption", "--dataset=yelp is for --task=style"),
    ("train", "--dataset=flickr8k --model=gmgan", "Choose from: gmst, scst, ae_g, ae"),
    ("caption", "--run_dir={run} a.jpg", "holds a text run, not a caption run"),
    ("transfer", "--run_dir={run} --to=glad", "holds a text run, not a style run"),
    ("features", "--images={tmp} --output={tmp}/f.npz", "holds no pictures"),
    ("features", "--images={tmp} --output={toy}", "never overwritten"),
    ("evaluate", "--run_dir={run} --beam_size=2", "does not go with --run_dir of a text run"),
    ("train", "emnlp", "Unexpected argument 'emnlp'"),
    ("prepare", "--train_file={tmp}/empty.txt", "empty.txt is empty"),
    ("generate", "", "Give the --run_dir"),
    ("generate", "--run_dir={tmp}", "is not a run folder"),
    ("generate", "--run_dir={run} --temperature=-1", "--temperature must be at least 0"),
    ("generate", "--run_dir={run} --checkpoint=best", "only: latest, pretrain, adversarial"),
    ("evaluate", "--samples={toy}", "both --samples and --references"),
    ("evaluate", "--samples={tmp}/empty.txt --references={toy}", "empty.txt is empty"),
    ("evaluate", "--samples={toy} --references={toy} --top_p=.5", "does not go with --samples"),
    ("evaluate", "--run_dir={run} --samples={toy}", "does not go with --run_dir"),
]


def main(name):
    return importlib.import_module(f"guider.{name}").main


@pytest.mark.parametrize(("name", "line", "message"), MISTAKES)
def test_a_mistake_gets_one_clear_line(name, line, message, tmp_path, toy_file, toy_run, capsys):
    (tmp_path / "empty.txt").touch()
    with pytest.raises(SystemExit) as caught:
        main(name)(line.format(tmp=tmp_path, toy=toy_file, run=toy_run).split())
    assert message in caught.value.code
    assert "\n" not in caught.value.code
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("name", "line", "status"),
    [
        *[(name, "--help", 0) for name in ("train", "generate", "evaluate", "prepare")],
        *[(name, "--help", 0) for name in ("caption", "features", "transfer", "report")],
        ("train", "--model=gpt", 1),
        ("generate", "--run_dir=absent", 1),
        ("evaluate", "--samples={toy} --references={toy}", 0),
        ("prepare", "--task=text --train_file={toy}", 0),
    ],
)
def test_quick_answers_do_not_import_tensorflow(name, line, status, toy_file, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    done = toy.command(f"guider.{name}", *line.format(toy=toy_file).split())
    assert done.returncode == status
    assert "guider.runs.options" in done.stderr
    assert "tensorflow" not in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("line", "listed", "absent"),
    [
        ("", "--free_nats", "--reward_metric"),
        ("--task=caption", "--reward_metric", "--free_nats"),
        ("--dataset=yelp", "style_noise", "--reward_metric"),
    ],
)
def test_help_lists_the_flags_of_one_job(line, listed, absent, capsys):
    main("train")([*line.split(), "--help"])
    text = capsys.readouterr().out
    assert listed in text
    assert absent not in text


def test_later_flags_override_a_flag_file(tmp_path, toy_file, capsys):
    (tmp_path / "f.cfg").write_text(f"# mine\n--train_file={toy_file}\n--vocab_size=3\n")
    main("prepare")([f"--flagfile={tmp_path}/f.cfg", "--vocab_size=4", "--json"])
    assert json.loads(capsys.readouterr().out)["vocabulary_words"] == 4


def test_evaluate_prints_one_flat_object(toy_run, capsys):
    main("evaluate")([f"--run_dir={toy_run}", "--num_samples=50", "--json"])
    scores = json.loads(capsys.readouterr().out)
    assert {"bleu_2", "self_bleu_4", "nll", "copy_rate", "distinct_share", "kl"} <= set(scores)
    assert scores["num_samples"] == scores["self_bleu_samples"] == 50


def test_generate_writes_json_lines_with_each_sentences_score(toy_run, capsys):
    main("generate")([f"--run_dir={toy_run}", "--num_samples=2", "--prefix=the", "--json"])
    found = list(map(json.loads, capsys.readouterr().out.splitlines()))
    scores = api.load(toy_run).score([row["output"] for row in found])
    assert [row["input"] for row in found] == ["the", "the"]
    assert [row["score"] for row in found] == pytest.approx([s.log_likelihood for s in scores])


def test_generate_streams_and_ends_quietly_when_its_reader_does(toy_run):
    line = [
        sys.executable,
        "-m",
        "guider.generate",
        f"--run_dir={toy_run}",
        "--num_samples=1000000000",
    ]
    with subprocess.Popen(
        line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, cwd=toy.ROOT
    ) as process:
        assert process.stdout.readline().strip()
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
    assert process.returncode == 0


def test_output_is_utf_8_whatever_the_locale(tmp_path, monkeypatch):
    (tmp_path / "a.txt").write_text("".join(f"Привет {s}\n" for s in toy.SENTENCES), "utf-8")
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    done = toy.command("guider.prepare", f"--train_file={tmp_path}/a.txt", encoding="utf-8")
    assert "Привет" in done.stdout


@pytest.mark.parametrize("module", ["guider.train", "maskgan.train"])
@pytest.mark.parametrize("importing", ["numpy.", "tensorflow."])
def test_ctrl_c_during_start_up_gives_no_traceback(
    module, importing, toy_file, reviews_file, tmp_path
):
    data = toy_file if module == "guider.train" else reviews_file
    line = [sys.executable, "-v", "-m", module, f"--train_file={data}", f"--run_dir={tmp_path}"]
    environment = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "0"}  # or its import is not shown
    with subprocess.Popen(
        line, stderr=subprocess.PIPE, text=True, cwd=toy.ROOT, env=environment
    ) as process:
        next(row for row in process.stderr if row.startswith(f"import '{importing}"))
        process.send_signal(signal.SIGINT)
        assert "Traceback (most" not in process.stderr.read()
    assert process.returncode == 130
