"""Writes a function of a model as a SavedModel."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import tensorflow as tf

from guider.data.files import user_path
from guider.data.saving import new_file
from guider.data.spacing import SEAM
from guider.data.tokenizers import SPACE, Tokenizer
from guider.data.vocabulary import END, PAD, Vocabulary
from guider.errors import UserError


def as_strings(ids: tf.Tensor, vocabulary: Vocabulary, tokenizer: Tokenizer) -> tf.Tensor:
    """[B]: each row's tokens, with spaces between them unless they touch or are characters."""
    names = [" " if word == SPACE else word for word in vocabulary.names]
    kept = tf.ragged.boolean_mask(ids, (ids != PAD) & (ids != END))
    lines = tf.strings.reduce_join(tf.gather(names, kept), 1, separator=tokenizer.separator)
    return tf.strings.regex_replace(lines, SEAM.pattern, "")


def save(
    output: str | Path, name: str, function: Callable, signature: Sequence[tf.TensorSpec]
) -> Path:
    """As the method `name`, and for serving. It holds only the weights that the function reads."""
    path, module = new_file(user_path(output), "--output"), tf.Module()
    traced = tf.function(function, input_signature=signature, autograph=False)
    setattr(module, name, traced)
    module.weights = list(traced.get_concrete_function().variables)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            tf.saved_model.save(module, f"{scratch}/model", traced.get_concrete_function())
            Path(scratch, "model").rename(path)
    except (OSError, tf.errors.OpError) as error:
        raise UserError(f"Cannot write {path}: {error}") from error
    return path
