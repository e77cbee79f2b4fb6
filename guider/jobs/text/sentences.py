"""What a trained model makes of given sentences: their likelihood, rewards and latent codes."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import tensorflow as tf

from guider.data.sentences import Sentences, Words
from guider.data.spacing import bare
from guider.data.vocabulary import PAD, UNKNOWN
from guider.engine.batching import scoring_batches
from guider.engine.step import IDS
from guider.errors import UserError
from guider.jobs.text.guider_checks import GuiderChecks
from guider.jobs.text.model import LatentTextModel, TextModel, no_code
from guider.jobs.text.run import StoredTextRun
from guider.nn.softmax import log_probabilities
from guider.results import SentenceScore
from guider.runs.rewards import Rewards


class SentenceScorer:
    """In float32 with the full softmax. A sentence's scores do not depend on the others."""

    def __init__(
        self, model: TextModel, run: StoredTextRun, checks: GuiderChecks | None, has_verdicts: bool
    ) -> None:
        self._model, self._run, self._checks, self._has_verdicts = model, run, checks, has_verdicts
        signature = [IDS, tf.TensorSpec([model.latent])]
        self._given = tf.function(self._at_code, input_signature=signature, autograph=False)
        self._verdicts = tf.function(model.realness, input_signature=[IDS], autograph=False)

    def _at_code(self, ids: tf.Tensor, normal: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """For one draw of the posterior's noise: log p(word | z), z, and log p(z) / q(z | x)."""
        model, code, log_ratio = self._model, no_code(ids), tf.zeros(())
        if isinstance(model, LatentTextModel):
            code, _, log_ratio = model.posterior(model.encoder(ids).sentences, normal)
        return log_probabilities(model.writer(ids, code).logits, ids, ids != PAD), code, log_ratio

    def _tokenised(self, sentences: Iterable[str]) -> tuple[list[str], list[list[str]], Sentences]:
        if isinstance(sentences, str):
            raise UserError("Give a list of sentences, not one string or a file name.")
        texts, most = list(sentences), self._run.settings.max_length
        tokens = list(map(self._run.tokenizer.split, texts))
        for number, words in enumerate(tokens, 1):
            if len(words) > most:
                raise UserError(f"Sentence {number} is longer than this run's {most} words.")
        return texts, tokens, self._run.encoded(tokens)

    def _batches(self, text: Sentences) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return ((rows, text.padded(rows)) for rows in scoring_batches(text.lengths) if len(rows))

    def encode(self, sentences: Iterable[str]) -> np.ndarray:
        *_, text = self._tokenised(sentences)
        codes = np.zeros((len(text), self._model.latent), np.float32)
        for rows, ids in self._batches(text):
            codes[rows] = self._given(ids, np.zeros(codes.shape[1], np.float32))[1]
        return codes

    def _bound(self, ids: np.ndarray, draws: int) -> np.ndarray:
        normals = np.random.default_rng(0).standard_normal((draws, self._model.latent), np.float32)
        parts = (self._given(ids, normal) for normal in normals)
        weights = [np.sum(words, 1, float) + log_ratio.numpy() for words, _, log_ratio in parts]
        return np.logaddexp.reduce(weights) - math.log(draws)

    def log_likelihoods(self, sentences: Sequence[Words], draws: int) -> list[float]:
        text = self._run.encoded(sentences)
        found = np.zeros(len(text))
        for rows, ids in self._batches(text):
            found[rows] = self._bound(ids, draws if self._model.latent else 1)
        return found.tolist()

    def score(
        self, sentences: Iterable[str], draws: int, rewards: Rewards | None
    ) -> list[SentenceScore]:
        """Each token's figures are at the likeliest latent code."""
        (texts, tokens, text), found = self._tokenised(sentences), {}
        earned = rewards(tokens, self._run.tokenizer) if rewards and texts else None
        for rows, ids in self._batches(text):
            words, codes, _ = self._given(ids, np.zeros(self._model.latent, np.float32))
            words = words.numpy()
            totals = self._bound(ids, draws) if self._model.latent else words.sum(1, float)
            verdicts = self._verdicts(ids).numpy() if self._has_verdicts else None
            features = self._checks.word_rewards(ids, codes) if self._checks else None
            for place, row in enumerate(rows.tolist()):
                names, token_rewards = self._run.tokens.spelled(tokens[row]), None
                own = slice(len(names) + 1)
                if earned:
                    by_id = self._run.tokens.by_id(earned[row].tokens, ids[place].tolist())
                    token_rewards = [*by_id.tolist(), earned[row].text]
                found[row] = SentenceScore(
                    text=texts[row],
                    tokens=list(map(bare, names)),
                    log_likelihood=float(totals[place]),
                    token_log_likelihoods=words[place, own].tolist(),
                    unknown_tokens=int(np.sum(ids[place] == UNKNOWN)),
                    discriminator=None if verdicts is None else float(verdicts[place]),
                    feature_rewards=None if features is None else features[place, own].tolist(),
                    reward=None if token_rewards is None else sum(token_rewards),
                    token_rewards=token_rewards,
                )
        return [found[row] for row in range(len(texts))]
