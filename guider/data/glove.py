"""Word vectors in GloVe's text format."""

import gzip
import logging
import zlib
from pathlib import Path

import numpy as np

from guider.data.vocabulary import FIRST_WORD, Vocabulary
from guider.errors import UserError

log = logging.getLogger(__name__)


def read_glove(path: Path, vocabulary: Vocabulary) -> np.ndarray:
    """[V, size], of unit length on average. A word with no vector, even in lower case, gets 0."""
    wanted = {*vocabulary.words, *map(str.lower, vocabulary.words)}
    found, size = {}, 0
    try:
        with (gzip.open if path.suffix == ".gz" else open)(
            path, "rt", encoding="utf-8-sig"
        ) as file:
            for line in file:
                size = size or len(line.split()) - 1
                if line.partition(" ")[0] in wanted:
                    word, *values = line.rstrip().rsplit(" ", size)  # a few words hold spaces
                    found[word] = np.array(values, np.float32).reshape(size)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (ValueError, EOFError, zlib.error) as error:
        raise UserError(f"{path} does not hold a word and its numbers on each line.") from error
    table = np.zeros((len(vocabulary), size), np.float32)
    for index, word in enumerate(vocabulary.words, FIRST_WORD):
        table[index] = found.get(word, found.get(word.lower(), 0))
    covered = table.any(axis=1)
    if not covered.any():
        raise UserError(f"{path} has no vector for any word of the vocabulary.")
    log.info("%s covers %d of %d words.", path, covered.sum(), len(vocabulary.words))
    return table / np.linalg.norm(table[covered], axis=1).mean()
