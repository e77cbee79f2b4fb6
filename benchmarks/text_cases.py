"""The benchmark cases of text generation, on the news corpus at the baseline's sizes."""

import functools
import itertools

import numpy as np

from benchmarks.baselines import StockLSTM
from benchmarks.steps import fresh_training, stepping, warm_up
from benchmarks.timing import TEXT_SIZES, Case, Work, rate
from guider.engine.batching import Batches
from guider.jobs.text.methods.gmgan import GmganSettings
from guider.jobs.text.run import load_corpus
from guider.jobs.text.training import TextTraining
from guider.metrics.samples import REPORTED_ORDERS, score_samples

# Enough for samples to be of news length, which the sampling and policy cases depend on.
_WARM_UP_STEPS = 100
_BASELINE_BATCHES = (64, 256, 1024)
_AS_IN_TEXYGEN = {
    model: {"embedding_size": 32, "hidden_size": 32, "rollouts": rollouts}
    for model, rollouts in (("seqgan", 16), ("leakgan", 4))
}


class TextCases:
    def __init__(self, data_dir: str, samples: int, **options: object) -> None:
        self._options = {"dataset": "emnlp", "data_dir": data_dir, **TEXT_SIZES, **options}
        self._samples = samples
        self.settings = GmganSettings.create(self._options)
        self.corpus = load_corpus(self.settings)
        self._warm = functools.cache(self._warmed_up)

    def fresh(self, model: str) -> TextTraining:
        own = {"model": model, **_AS_IN_TEXYGEN.get(model, {})}
        return fresh_training("text", self._options | own, self.corpus)

    def _warmed_up(self, model: str) -> TextTraining:
        training = self.fresh(model)
        warm_up(training.stages[0], _WARM_UP_STEPS)
        return training

    def stock(self) -> StockLSTM:
        return StockLSTM(len(self.corpus.vocabulary), self.corpus.record["longest_sentence"] + 1)

    @functools.cached_property
    def _stock_training(self) -> Work:
        stock, train, counter = self.stock(), self.corpus.train, itertools.count()
        batches = Batches(len(train), self.settings.batch_size, 0, "baseline")

        def work() -> float:
            for _ in range(4):
                stock.train(train.padded(batches.rows(next(counter))))
            return 4 * self.settings.batch_size

        return work

    @functools.cached_property
    def _stock_sampling(self) -> Work:
        """With the weights of our LSTM, so that both sides write sentences of one length."""
        stock, ours = self.stock(), self._warm("mle").model.generator
        table = ours.embedding.table.numpy()
        stock.embedding.set_weights([table * table.shape[1] ** 0.5])
        lstm = ours.lstm
        stock.lstm.set_weights(
            [w.numpy() for w in (lstm.project.kernel, lstm.kernel, lstm.project.bias)]
        )
        stock.dense.set_weights([table.T, ours.bias.numpy()])
        trials = [
            functools.partial(stock.sample, max(size, 256), size) for size in _BASELINE_BATCHES
        ]
        best = max(trials, key=lambda trial: max(rate(trial), rate(trial)))
        # Its rate does not depend on the count, so it need not write as many as we do.
        return functools.partial(stock.sample, min(self._samples, 1024), best.args[1])

    def _operations(self, guided: bool, training: bool, full_softmax: bool) -> float:
        """In the products that one word needs. Training does three for each one of sampling."""
        s, words = self.settings, len(self.corpus.vocabulary)
        outputs = words if full_softmax else min(s.softmax_samples or words, words)
        gates = 4 * s.hidden_size
        weights = (s.hidden_size + training * s.embedding_size) * gates + s.embedding_size * outputs
        if not guided:
            return 2 * weights * (3 if training else 1)
        weights += s.hidden_size * (gates + s.feature_size)
        from_features = s.feature_size * (gates + s.embedding_size)  # no gradient to the inputs
        return 2 * (3 * weights + 2 * from_features if training else weights + from_features)

    def _pretraining(self, model: str) -> Case:
        work = stepping(self._warm(model).stages[0], self.settings.batch_size, 15)
        operations = self._operations(model != "mle", True, False) * self._mean_length
        return Case(work, self._stock_training, operations=operations)

    def _sampling(self, model: str) -> Case:
        sampler = self._warm(model).validator.sampler

        def work() -> float:
            return sum(
                len(self.corpus.vocabulary.decode(row)) for row in sampler.sample(self._samples)
            )

        operations = self._operations(model != "mle", False, True)
        return Case(work, self._stock_sampling, "words/s", operations)

    @property
    def _mean_length(self) -> float:
        return float(np.mean(self.corpus.train.lengths)) + 1

    def mle_train(self) -> Case:
        return self._pretraining("mle")

    def gmgan_pretrain(self) -> Case:
        return self._pretraining("gmgan")

    def gmgan_policy_step(self) -> Case:
        stage = self._warm("gmgan").stages[-1]
        sampling = self._operations(True, False, True)
        guider_pass = sampling - self._operations(False, False, True)
        passes = self._operations(False, True, True) + self._operations(False, True, False)
        return Case(
            stepping(stage, self.settings.batch_size, 4),
            self._stock_training,
            operations=(sampling + 2 * guider_pass + passes) * self._mean_length,
        )

    def _with_rollouts(self, model: str) -> Case:
        stage = self._warm(model).stages[-1]
        return Case(stepping(stage, self.settings.batch_size, 1), self._stock_training)

    def seqgan_policy_step(self) -> Case:
        return self._with_rollouts("seqgan")

    def leakgan_policy_step(self) -> Case:
        return self._with_rollouts("leakgan")

    def mle_sample(self) -> Case:
        return self._sampling("mle")

    def gmgan_sample(self) -> Case:
        return self._sampling("gmgan")

    def bleu(self) -> Case:
        import fast_bleu

        corpus, weights = self.corpus, {n: (1 / n,) * n for n in REPORTED_ORDERS}
        samples = [corpus.vocabulary.decode(corpus.train[row]) for row in range(self._samples)]
        references = corpus.held_out["test"][: self._samples]

        def peer() -> float:
            fast_bleu.BLEU(references, weights).get_score(samples)
            fast_bleu.SelfBLEU(samples, weights).get_score()
            return len(samples)

        return Case(lambda: score_samples(samples, references)["num_samples"], peer)
