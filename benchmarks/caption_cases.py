"""The benchmark cases of captioning, on Flickr8k with default settings."""

import time
from typing import Any

import numpy as np

from benchmarks.steps import fresh_training, stepping, warm_up
from benchmarks.timing import Case
from guider.data.vocabulary import PAD
from guider.jobs.caption.stages import CaptionTraining, SelfCriticalTraining
from guider.jobs.caption.tags import FOLDS
from guider.nn.decoding import write_freely
from guider.nn.noise import Noise

# Enough for samples to read like captions, which the reward's cost depends on.
_WARM_UP_STEPS = 100
_BATCHES, _TIMED_STEPS = 8, 20


class CaptionCases:
    def __init__(self, data_dir: str, **options: Any) -> None:
        data = {"dataset": "flickr8k", "data_dir": data_dir}
        self._training: CaptionTraining = fresh_training("caption", data | options)
        *_, pretraining, stage = self._training.stages
        assert isinstance(stage, SelfCriticalTraining)
        self._stage = stage
        warm_up(pretraining, _WARM_UP_STEPS)

    def _sampled(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        training, size = self._training, self._training.settings.batch_size
        model, features = training.model, training.corpus.features
        images = np.random.default_rng(step).choice(len(features), size, replace=False)
        decoder = model.decoder(model.code(features[images].astype(np.float32), images % FOLDS))
        return write_freely(decoder, training.longest, Noise.whole(0, step, size)).numpy(), images

    def cider(self) -> Case:
        from pycocoevalcap.cider.cider import Cider

        corpus, batches = self._training.corpus, [self._sampled(step) for step in range(_BATCHES)]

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
            lambda: sum(len(self._stage.metric(*batch)) for batch in batches * 10),
            lambda: sum(len(Cider().compute_score(*pair)[1]) for pair in given),
            "captions/s",
        )

    def gmst_step(self) -> dict[str, float]:
        """Whole steps, and the share of their time that the metric takes."""
        reward, spent = self._stage.metric, []

        def timed(ids: np.ndarray, images: np.ndarray) -> np.ndarray:
            began, values = time.perf_counter(), reward(ids, images)
            spent.append(time.perf_counter() - began)
            return values

        self._stage.metric = timed
        work = stepping(self._stage, self._training.settings.batch_size, _TIMED_STEPS)
        work()
        spent.clear()
        began, captions = time.perf_counter(), work()
        seconds = time.perf_counter() - began
        self._stage.metric = reward
        return {
            "gmst_step_captions_a_second": captions / seconds,
            "reward_percent_of_step": 100 * sum(spent) / seconds,
        }
