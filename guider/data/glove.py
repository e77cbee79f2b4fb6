"""Word vectors in the text format of GloVe, word2vec or fastText."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from guider.data.files import MAX_LINE_CHARACTERS, too_large, unpacked_limit, unzipped
from guider.data.spacing import JOINER, plain
from guider.data.vocabulary import FIRST_WORD, Vocabulary
from guider.errors import UserError

log = logging.getLogger(__name__)

_WORD2VEC_HEADER = re.compile(r"\d+ \d+\s*")  # the number of words, and their size


def _rows(path: Path) -> Iterator[str]:
    """Read as a stream, since the published files have gigabytes."""
    limit, size = unpacked_limit(path), 0
    with unzipped(path) as file:
        while line := file.readline(MAX_LINE_CHARACTERS):
            if (size := size + len(line)) > limit and size > path.stat().st_size:
                raise too_large(path)
            if line.strip():
                yield line.decode("utf-8-sig", "replace").replace("\t", " ")


def read_glove(path: Path, vocabulary: Vocabulary) -> np.ndarray:
    """[V, size], of unit length on average. A word with no vector, even in lower case, gets 0."""
    words = [plain(word) if JOINER in word else word for word in vocabulary.words]
    wanted, found, size = {*words, *map(str.lower, words)}, {}, 0
    try:
        for line in _rows(path):
            if not size and _WORD2VEC_HEADER.fullmatch(line):
                continue
            size = size or len(line.split()) - 1
            if line.partition(" ")[0] in wanted:
                word, *values = line.rstrip().rsplit(" ", size)  # a few words hold spaces
                found[word] = np.array(values, np.float32).reshape(size)
    except ValueError as error:
        raise UserError(f"{path} does not hold a word and its numbers on each line.") from error
    table = np.zeros((len(vocabulary), size), np.float32)
    for index, word in enumerate(words, FIRST_WORD):
        table[index] = found.get(word, found.get(word.lower(), 0))
    covered = table.any(axis=1)
    if not covered.any():
        raise UserError(f"{path} has no vector for any word of the vocabulary.")
    log.info("%s covers %d of %d words.", path, covered.sum(), len(vocabulary.words))
    return table / np.linalg.norm(table[covered], axis=1).mean()
