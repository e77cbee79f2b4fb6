"""Pretrained models as judges. Each is a name on the Hugging Face hub, or a folder of its files."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras_hub
import numpy as np
import tensorflow as tf
import tokenizers
from huggingface_hub import hf_hub_download
from tqdm import tqdm

from guider.data.files import user_path
from guider.engine.batching import scoring_batches
from guider.engine.step import IDS
from guider.errors import UserError
from guider.nn import devices
from guider.nn.sequences import weights_of
from guider.nn.softmax import Logits, log_probabilities

_TOKENS_IN_A_PASS = 1024
_MASK = tf.TensorSpec([None, None], tf.bool)


def _load(name: str, flag: str, kind: type, called: str) -> tuple[Any, tokenizers.Tokenizer]:
    devices.set_up()
    try:
        if (folder := user_path(name)).is_dir():
            preset, vocabulary = str(folder), Path(folder, "tokenizer.json")
        else:
            preset, vocabulary = f"hf://{name}", Path(hf_hub_download(name, "tokenizer.json"))
        tokenizer = tokenizers.Tokenizer.from_file(vocabulary)
        backbone = keras_hub.models.Backbone.from_preset(preset)
    except Exception as error:  # the hub's client and the loaders have errors of their own
        raise UserError(
            f"Could not load --{flag}={name} ({type(error).__name__}). Check the name and the "
            "network, or give a folder with config.json, model.safetensors and tokenizer.json."
        ) from error
    if not isinstance(backbone, kind):
        raise UserError(f"--{flag} must be a {called}, which {name} is not.")
    tokenizer.padding = tokenizer.truncation = None
    return backbone, tokenizer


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
        self._backbone, tokenizer = _load(name, "lm_judge", keras_hub.models.GPT2Backbone, "GPT-2")
        self._tokenizer = tokenizer.compile()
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


class SentenceEmbedder:
    def __init__(self, name: str) -> None:
        bert = keras_hub.models.BertBackbone
        self._backbone, tokenizer = _load(name, "embedding_judge", bert, "BERT")
        self._tokenizer = tokenizer.compile()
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


language_judge = functools.lru_cache(maxsize=1)(LanguageJudge)
sentence_embedder = functools.lru_cache(maxsize=1)(SentenceEmbedder)
