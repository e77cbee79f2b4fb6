"""The benchmark cases of captioning, on Flickr8k with default settings."""

import itertools
import time
from typing import Any

import numpy as np

from benchmarks.timing import Case, stepping
from guider.data.vocabulary import PAD
from guider.engine.cluster import Cluster
from guider.jobs.caption import resnet
from guider.jobs.caption.run import load_corpus
from guider.jobs.caption.settings import CaptionSettings
from guider.jobs.caption.stages import CaptionJob, SelfCriticalTraining
from guider.jobs.caption.tags import FOLDS
from guider.nn.decoding import write_freely
from guider.nn.noise import Noise

# Enough for samples to read like captions, which the reward's cost depends on.
_WARM_UP_STEPS = 100
_BATCHES, _TIMED_STEPS = 8, 20


class CaptionCases:
    def __init__(self, data_dir: str, **options: Any) -> None:
        settings = CaptionSettings.create({"dataset": "flickr8k", "data_dir": data_dir, **options})
        self._job = CaptionJob(settings, load_corpus(settings, resnet.extract), Cluster(settings))
        *_, pretraining, stage = self._job.stages
        assert isinstance(stage, SelfCriticalTraining)
        self._stage = stage
        stepping(pretraining.step, settings.batch_size, _WARM_UP_STEPS)()

    def _sampled(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        job, size = self._job, self._job.settings.batch_size
        images = np.random.default_rng(step).choice(len(job.corpus.features), size, replace=False)
        code = job.model.code(job.corpus.features[images].astype(np.float32), images % FOLDS)
        decoder = job.model.decoder(code)
        return write_freely(decoder, job.longest, Noise.whole(0, step, size)).numpy(), images

    def cider(self) -> Case:
        from pycocoevalcap.cider.cider import Cider

        corpus, batches = self._job.corpus, [self._sampled(step) for step in range(_BATCHES)]

        def line(ids: np.ndarray) -> str:
            return " ".join(map(str, ids[ids != PAD]))

        def references(image: int) -> list[str]:
            return [
                line(corpus.references[row])
                for row in np.flatnonzero(corpus.owners == image).tolist()
            ]

        given = [
            (
                {i: references(i) for i in images},
                {i: [line(r)] for i, r in zip(images, ids, strict=True)},
            )
            for ids, images in batches
        ]
        return Case(
            lambda: sum(map(len, itertools.starmap(self._stage.reward, batches * 10))),
            lambda: sum(len(Cider().compute_score(*pair)[1]) for pair in given),
            "captions/s",
        )

    def gmst_step(self) -> dict[str, float]:
        """Whole steps, and the share of their time that the metric takes."""
        reward, spent = self._stage.reward, []

        def timed(ids: np.ndarray, images: np.ndarray) -> np.ndarray:
            began, values = time.perf_counter(), reward(ids, images)
            spent.append(time.perf_counter() - began)
            return values

        self._stage.reward = timed
        work = stepping(self._stage.step, self._job.settings.batch_size, _TIMED_STEPS)
        work()
        spent.clear()
        began, captions = time.perf_counter(), work()
        seconds = time.perf_counter() - began
        self._stage.reward = reward
        return {
            "gmst_step_captions_a_second": captions / seconds,
            "reward_percent_of_step": 100 * sum(spent) / seconds,
        }
