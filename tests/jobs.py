"""A tiny form of each job, on its toy data and on other data that has new words and labels."""

import dataclasses
from collections.abc import Callable
from types import ModuleType

from guider import api
from guider.jobs.text import methods as text_methods
from maskgan import api as maskgan_api
from tests import toy
from tests.caption import toy as caption_toy
from tests.maskgan import toy as maskgan_toy
from tests.style import toy as style_toy


def _swapped(path, *pairs):
    text = path.read_text()
    for old, new in pairs:
        text = text.replace(old, new)
    path.write_text(text)
    return path


def _text(folder, other):
    path = toy.write_corpus(folder / "toy.txt", 200)
    return {"train_file": _swapped(path, *[("red", "zebra"), ("my", "a")] * other)}


def _caption(folder, other):
    files = caption_toy.write_data(folder, 72 if other else 48)
    _swapped(files["train_file"], *[("grass", "zebra"), ("the sun", "sun sun")] * other)
    return files


def _style(folder, other):
    if not other:
        return style_toy.write_files(folder, ["calm", "glad"])
    files = style_toy.write_files(folder)
    for style in style_toy.MARKERS:
        _swapped(folder / f"{style}.txt", ("tea", "zebra"))
    return files


def _maskgan(folder, other):
    rows = maskgan_toy.REVIEWS[::4]
    if other:
        rows = [(text.replace("plot", "zebra"), label) for text, label in rows]
        rows += [("so so .", "average")] * 2
    return {"train_file": maskgan_toy.write_reviews(folder / "r.csv", rows)}


@dataclasses.dataclass(frozen=True)
class Job:
    api: ModuleType
    sizes: dict
    write_data: Callable
    stages: tuple
    scoring: dict

    def options(self, folder, other=False):
        (folder := folder / ("other" if other else "data")).mkdir(exist_ok=True)
        return self.write_data(folder, other)


JOBS = {
    "text": Job(
        api, toy.TINY, _text, ("pretrain", "discriminator", "adversarial"), {"num_samples": 10},
    ),
    "caption": Job(
        api, caption_toy.TINY | {"features": "tags", "tag_size": 8, "tags": 9}, _caption,
        ("tags", "encoder", "pretrain", "self_critical"), {},
    ),
    "style": Job(
        api, style_toy.TINY, _style, ("classifier", "language_model", "pretrain", "transfer"),
        {"judge_steps": 1},
    ),
    "maskgan": Job(
        maskgan_api, maskgan_toy.TINY, _maskgan,
        ("lm", "generator", "discriminator", "adversarial"), {"classifier_steps": 0},
    ),
}  # fmt: skip


# Every method of text generation, with what it cannot do without.
METHODS = {name: {"model": name} for name in text_methods.METHODS}
METHODS["reinforce"]["reward"] = toy.share_of_vowels
METHODS["no_code"] = {"model": "gmgan", "latent_size": 0, "feature_span": 2, "joint_guider": True}
METHODS["gated_logits"] = {"model": "gmgan", "gate": "logits"}
METHODS["own"] = {"model": f"{toy.ROOT}/examples/unlikelihood.py:Unlikelihood"}
