"""Pretrained models as judges. Each is a name on the Hugging Face hub, or a folder of its files."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from guider.data.hub import WEIGHTS, HubModel
from guider.data.tables import folded
from guider.engine.batching import scoring_batches
from guider.engine.step import IDS
from guider.nn import devices
from guider.nn.sequences import weights_of
from guider.nn.softmax import Logits, log_probabilities

_TOKENS_IN_A_PASS = 1024
_MASK = tf.TensorSpec([None, None], tf.bool)


def _backbone(model: HubModel, kind: str, called: str) -> Any:
    devices.set_up()
    return model.backbone(kind, called)


def _by_batch(rows: Sequence[Sequence[int]], read: Callable, description: str) -> np.ndarray:
    """`read(ids, mask)` for each row, in batches of like length."""
    lengths, found = np.array(list(map(len, rows))), dict[int, np.ndarray]()
    batches = [batch for batch in scoring_batches(lengths, _TOKENS_IN_A_PASS) if len(batch)]
    for batch in tqdm(batches, description, leave=False, disable=None):
        mask = np.arange(lengths[batch].max()) < lengths[batch, None]
        ids = np.zeros(mask.shape, np.int32)
        ids[mask] = np.concatenate([rows[row] for row in batch])
        found |= dict(zip(batch.tolist(), read(ids, mask).numpy(), strict=True))
    return np.array([found[row] for row in range(len(rows))])


class LanguageJudge:
    def __init__(self, name: str) -> None:
        self.model = model = HubModel(name, "lm_judge")
        self._backbone, self._tokenizer = (
            _backbone(model, "GPT2Backbone", "GPT-2"),
            model.tokenizer(),
        )
        self._start = self._tokenizer.token_to_id("<|endoftext|>") or 0
        self._losses = tf.function(self._summed, input_signature=[IDS, _MASK], autograph=False)

    def _summed(self, ids: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        hidden = self._backbone({"token_ids": ids[:, :-1], "padding_mask": mask[:, 1:]})
        table = tf.convert_to_tensor(self._backbone.token_embedding.embeddings)
        logits = Logits(hidden, table, tf.zeros(table.shape[0]))
        return -tf.reduce_sum(log_probabilities(logits, ids[:, 1:], mask[:, 1:]), 1)

    def nll(self, texts: Sequence[str]) -> float:
        """In nats for each of its own tokens. Each text starts a document, and need not end it."""
        most = self._backbone.max_sequence_length
        rows = [[self._start, *x.ids[:most]] for x in self._tokenizer.encode_batch(list(texts))]
        tokens = sum(map(len, rows)) - len(rows)
        return float(_by_batch(rows, self._losses, "fluency").sum(dtype=float) / tokens)

    def scores(self, texts: Sequence[str], real: Sequence[str]) -> dict[str, Any]:
        """Blank texts have no tokens to score."""
        sides = {"pretrained_nll": texts, "real_pretrained_nll": real}
        found = {key: self.nll(own) for key, x in sides.items() if (own := list(filter(None, x)))}
        return found | {"lm_judge": self.model.public_name}


class SentenceEmbedder:
    def __init__(self, name: str) -> None:
        self.model = model = HubModel(name, "embedding_judge")
        self._backbone, self._tokenizer = (
            _backbone(model, "BertBackbone", "BERT"),
            model.tokenizer(),
        )
        self._embed = tf.function(self._pooled, input_signature=[IDS, _MASK], autograph=False)

    def _pooled(self, ids: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        inputs = {"token_ids": ids, "segment_ids": tf.zeros_like(ids), "padding_mask": mask}
        hidden = self._backbone(inputs)["sequence_output"]
        return tf.math.l2_normalize(tf.reduce_sum(hidden * weights_of(mask)[..., None], 1), 1)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """The mean of each text's last layer, at unit length."""
        most = self._backbone.max_sequence_length
        rows = [x.ids[:most] for x in self._tokenizer.encode_batch(list(texts))]
        return _by_batch(rows, self._embed, "embeddings")


class TextClassifier:
    """A DistilBERT with its classification head."""

    def __init__(self, name: str) -> None:
        self.model = model = HubModel(name, "style_judge")
        self._backbone = _backbone(model, "DistilBertBackbone", "DistilBERT")
        self._tokenizer = model.word_pieces()
        with model.loading():
            from safetensors import safe_open

            names = model.json("config.json")["id2label"]
            self.labels = [folded(names[str(index)]) for index in range(len(names))]
            with safe_open(model.file(WEIGHTS), "np") as file:  # KerasHub leaves the head out
                self._head = [
                    file.get_tensor(f"{layer}.{part}").astype(np.float32).T
                    for layer in ("pre_classifier", "classifier")
                    for part in ("weight", "bias")
                ]
        self._classify = tf.function(self._chances, input_signature=[IDS, _MASK], autograph=False)

    def _chances(self, ids: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        first = self._backbone({"token_ids": ids, "padding_mask": mask})[:, 0]
        inner, inner_bias, outer, outer_bias = self._head
        return tf.nn.softmax(tf.nn.relu(first @ inner + inner_bias) @ outer + outer_bias)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """[texts, labels]: their probabilities."""
        start, stop = map(self._tokenizer.token_to_id, ("[CLS]", "[SEP]"))
        most, encoded = self._backbone.max_sequence_length - 2, self._tokenizer.encode_batch
        rows = [[start, *x.ids[:most], stop] for x in encoded(list(texts))]
        return _by_batch(rows, self._classify, "classifier")


text_classifier = functools.lru_cache(maxsize=1)(TextClassifier)
language_judge = functools.lru_cache(maxsize=1)(LanguageJudge)
sentence_embedder = functools.lru_cache(maxsize=1)(SentenceEmbedder)
