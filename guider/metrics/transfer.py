"""How much of its source, or of people's rewritings, a transferred sentence keeps."""

from collections.abc import Sequence

import numpy as np

from guider.data.sentences import Words
from guider.data.spacing import plain
from guider.metrics.captions import ReferenceSet


def formless(sentences: Sequence[Words]) -> list[list[str]]:
    """Without their case, their spacing and their kinds of quotes."""
    return [[plain(word).lower().replace("``", "''") for word in words] for words in sentences]


def corpus_bleu(sentences: Sequence[Words], references: Sequence[Sequence[Words]]) -> float:
    """NLTK's corpus BLEU-4, from 0 to 100 as style-transfer papers give it."""
    counts = ReferenceSet(references).bleu_counts(sentences)
    # NLTK counts one n-gram even for a sentence that is too short to hold any.
    counts = counts._replace(guesses=np.maximum(counts.guesses, 1))
    return 100 * float(counts.summed().scores()[0, 3])


def content_scores(outputs: Sequence[Words], sources: Sequence[Words]) -> dict[str, float]:
    pairs = zip(outputs, sources, strict=True)
    return {
        "source_bleu": corpus_bleu(outputs, [[source] for source in sources]),
        "length_ratio": sum(map(len, outputs)) / sum(map(len, sources)),
        "unchanged_share": sum(list(a) == list(b) for a, b in pairs) / len(sources),
    }
