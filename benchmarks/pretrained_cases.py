"""A pretrained generator against KerasHub's own `fit` and `generate`, on news sentences."""

import functools
import itertools

import keras
import keras_hub
import numpy as np

from benchmarks.steps import stepping
from benchmarks.timing import Case, rate
from guider.data.subwords import Subwords
from guider.data.vocabulary import END, FIRST_WORD, PAD
from guider.engine.batching import Batches, widened
from guider.engine.cluster import Cluster
from guider.jobs.text.run import base_model, load_corpus
from guider.jobs.text.settings import TextSettings
from guider.jobs.text.training import TextTraining
from guider.runs.plugins import take_plugins

MODEL = "distilbert/distilgpt2"
_SAMPLES, _BASELINE_BATCHES = 128, (32, 128)


class PretrainedCases:
    def __init__(self, data_dir: str, **options: object) -> None:
        own = {"dataset": "emnlp", "data_dir": data_dir, "model": "mle", "generator": MODEL}
        named, plugins = take_plugins(own | options)
        self.settings = settings = TextSettings(
            **TextSettings.own(TextSettings(**named).implied()) | named
        )
        self.corpus = load_corpus(settings, base=base_model(settings, plugins))
        self._fresh = lambda: TextTraining(settings, self.corpus, Cluster(settings), plugins)
        tokens = self.corpus.tokens
        assert isinstance(tokens, Subwords)
        self._start = tokens.model.json("config.json")["bos_token_id"]
        self._stop = tokens.ids_of("\n")[0] - FIRST_WORD
        self._width = self.corpus.record["longest_sentence"] + 1

    def _stock(self) -> keras_hub.models.CausalLM:
        return keras_hub.models.CausalLM.from_preset(f"hf://{MODEL}", preprocessor=None)

    def pretrained_train(self) -> Case:
        """Both train adapters of one rank. KerasHub's are on fewer of the kernels."""
        stock, train, size = self._stock(), self.corpus.train, self.settings.batch_size
        stock.backbone.enable_lora(self.settings.adapter_rank)
        stock.compile(optimizer=keras.optimizers.Adam(1e-3), jit_compile=True)
        batches, counter = Batches(len(train), size, 0, "baseline"), itertools.count()

        def fit() -> float:
            rows = np.concatenate([batches.rows(next(counter)) for _ in range(2)])
            ids = widened(train.padded(rows), self._width)
            targets = np.where(np.isin(ids, (PAD, END)), self._stop, ids - FIRST_WORD)
            inputs = np.insert(targets[:, :-1], 0, self._start, 1)
            given = {"token_ids": inputs, "padding_mask": ids != PAD}
            stock.fit(given, targets, sample_weight=ids != PAD, batch_size=size, verbose=0)
            return len(rows)

        return Case(stepping(self._fresh().stages[0], size, 10), fit)

    def pretrained_sample(self) -> Case:
        """From the untouched model, as far as a line break."""
        sampler, stock = self._fresh().validator.sampler, self._stock()
        stock.compile(sampler="random")

        def generate(rows: int) -> float:
            first = np.tile(np.arange(self._width + 1) == 0, (rows, 1))
            given = {"token_ids": np.int32(self._start * first), "padding_mask": first}
            return stock.generate(given, stop_token_ids=[self._stop])["padding_mask"].sum() - rows

        trials = [functools.partial(generate, rows) for rows in _BASELINE_BATCHES]
        best = max(trials, key=lambda trial: max(rate(trial), rate(trial)))
        return Case(lambda: int(np.count_nonzero(list(sampler.sample(_SAMPLES)))), best, "tokens/s")
