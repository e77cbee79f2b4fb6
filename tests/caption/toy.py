"""Pictures of one colour and one shape, whose captions name both."""

import itertools

import numpy as np

from guider.jobs.caption.features import EXTRACTORS

COLOURS = {"red": (220, 30, 30), "green": (30, 220, 30), "blue": (30, 30, 220)}
THINGS = ("ball", "box", "kite", "boat")
KINDS = list(itertools.product(COLOURS, THINGS))
_FORMS = ("A {} {} .", "a {} {} on the grass", "There is a {} {} in the sun!")

TINY = {
    "embedding_size": 12,
    "hidden_size": 16,
    "guider_size": 10,
    "feature_size": 12,
    "batch_size": 16,
    "samples_per_image": 2,
    "min_count": 1,
    "precision": "float32",
}


def captions_of(index):
    return [form.format(*KINDS[index % len(KINDS)]) for form in _FORMS]


def write_data(folder, count=240, **extra):
    """Captions in Flickr's format, and features that hold the answer with some noise."""
    names, kinds = [f"p{i}.jpg" for i in range(count)], np.arange(count) % len(KINDS)
    clean = np.hstack([np.eye(3)[kinds // 4], np.eye(4)[kinds % 4]] * 3)
    features = clean + np.random.default_rng(0).normal(0, 0.1, clean.shape)
    np.savez(folder / "features.npz", names=names, features=features.astype(np.float16), **extra)
    (folder / "captions.txt").write_text(
        "".join(
            f"{name}#{number}\t{caption}\n"
            for index, name in enumerate(names)
            for number, caption in enumerate(captions_of(index))
        )
    )
    return {"train_file": folder / "captions.txt", "features_file": folder / "features.npz"}


def job(files, cluster=None, **options):
    from guider.engine.cluster import Cluster
    from guider.jobs.caption.run import load_corpus
    from guider.jobs.caption.settings import CaptionSettings
    from guider.jobs.caption.stages import CaptionTraining
    from guider.runs.plugins import take_plugins

    options, plugins = take_plugins(TINY | files | options)
    settings = CaptionSettings(**options)
    return CaptionTraining(settings, load_corpus(settings), cluster or Cluster(settings), plugins)


def picture(index, size=(40, 30)):
    from PIL import Image

    colour, thing = KINDS[index % len(KINDS)]
    values = np.random.default_rng(index).integers(0, 20, (size[1], size[0], 3))
    values[: (THINGS.index(thing) + 1) * size[1] // 4] += COLOURS[colour]
    return Image.fromarray(values.astype(np.uint8))


def stripes(extractor, pixels):
    """Stands in for a ResNet: the mean colour of four stripes, scaled by the extractor."""
    scale = 1 + list(EXTRACTORS).index(extractor)
    return scale * pixels.reshape(len(pixels), 4, -1, 3).mean(axis=2).reshape(-1, 12) / 255
