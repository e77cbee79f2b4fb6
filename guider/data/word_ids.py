"""Turns texts into the ids of all their words."""

import array
import functools
import itertools
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from guider.data.examples import Example
from guider.data.sentences import Sentences, fingerprint, open_index
from guider.data.splits import NO_LABEL, EncodedTexts, Split
from guider.data.tables import folded
from guider.data.tokenizers import Tokenizer
from guider.errors import UserError

MAX_LABELS = 1000
_SAMPLE = 1000

Sources = Mapping[str, tuple[object, Iterable[Example]]]  # each split's name in messages, and texts


class _PieceIds(dict[str, bytes]):
    """Pieces repeat, so each is tokenised once."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.words: list[str] = []
        self._tokenizer, self._ids = tokenizer, dict[str, int]()

    def __missing__(self, piece: str) -> bytes:
        ids = array.array("i")
        for word in self._tokenizer.words_in(piece):
            ids.append(self._ids.setdefault(word, len(self.words)))
            if ids[-1] == len(self.words):
                self.words.append(word)
        return self.setdefault(piece, ids.tobytes())


def encode_texts(sources: Sources, choose: Callable[[list[str]], Tokenizer]) -> EncodedTexts:
    """`choose` is shown the first training texts. Texts with no word are left out."""
    source, rest = sources["train"][0], iter(sources["train"][1])
    first = list(itertools.islice(rest, _SAMPLE))
    sources = {**sources, "train": (source, itertools.chain(first, rest))}
    tokenizer = choose([text for text, _ in first])
    known, label_ids, splits = _PieceIds(tokenizer), open_index(), {}
    assert label_ids[""] == NO_LABEL
    label_id, words = functools.cache(lambda label: label_ids[folded(label)]), known.words
    for name, (source, examples) in sources.items():
        ids, offsets = array.array("i"), array.array("q", [0])
        fingerprints, labels = array.array("Q"), array.array("i")
        for text, label in examples:
            number = label_id(label)
            if number > MAX_LABELS:
                raise UserError(f"{source} has over {MAX_LABELS} labels. Check --label_column.")
            if own := array.array("i", b"".join(map(known.__getitem__, tokenizer.pieces(text)))):
                ids += own
                offsets.append(len(ids))
                fingerprints.append(fingerprint([words[i] for i in own]))
                labels.append(number)
        if not labels:
            raise UserError(f"{source} is empty.")
        sentences = Sentences(np.frombuffer(ids, np.int32), np.frombuffer(offsets, np.int64))
        splits[name] = Split(sentences, np.array(fingerprints), np.array(labels))
    names = {name: str(source) for name, (source, _) in sources.items()}
    return EncodedTexts(tokenizer, words, list(label_ids), names, splits)
