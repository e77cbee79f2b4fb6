"""New labelled examples from real ones: a span of each window is written anew under its label."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from tqdm import tqdm

from guider.data.examples import Example
from guider.data.labelled import Documents
from guider.data.sentences import Sentences, fingerprint
from guider.data.vocabulary import UNKNOWN
from guider.engine.batching import chunks
from guider.errors import UserError
from guider.judges.classifier import PooledGRU, train_classifier
from maskgan.settings import AugmentSettings
from maskgan.trained import TrainedMaskGan
from maskgan.typed import cut_gaps

_LEAST_TO_FILTER = 10


def _encoded(run: TrainedMaskGan, examples: Sequence[Example]) -> Documents:
    stored = run.stored
    texts = (
        stored.vocabulary.encode(stored.tokenizer.split(e.text)) or [UNKNOWN] for e in examples
    )
    return Documents(
        Sentences.from_ids(texts), np.array([stored.label_id(e.label) for e in examples])
    )


def _filter(run: TrainedMaskGan, real: Sequence[Example], settings: AugmentSettings) -> PooledGRU:
    documents = _encoded(run, real)
    if not documents.labels.all() or len(set(documents.labels)) < 2 or len(real) < _LEAST_TO_FILTER:
        raise UserError(
            f"--filter needs {_LEAST_TO_FILTER} examples or more, all labelled, with two labels."
        )
    if not settings.classifier_steps:
        raise UserError("--filter needs --classifier_steps of 1 or more.")
    held = np.argsort([fingerprint([example.text]) for example in real]).argsort() < len(real) // 5
    data = run.classifier_data(documents.where(~held), documents.where(held))
    return train_classifier(data, settings, settings.seed)


def augment(
    run: TrainedMaskGan, real: Sequence[Example], settings: AugmentSettings
) -> Iterator[tuple[int, str]]:
    """New texts, each with its source's place in `real`.

    A fill that changes nothing is no new example, and is left out.
    """
    stored, length = run.stored, run.settings.length
    judge = _filter(run, real, settings) if settings.filter else None
    random = np.random.default_rng(settings.seed)
    span, sources = settings.span or run.settings.span, range(len(real) * settings.copies)
    for part in tqdm(list(chunks(len(sources))), "augment", unit="batch", disable=None):
        places = [number // settings.copies for number in sources[part]]
        examples = [real[place] for place in places]
        cut = [list(cut_gaps(e.text, stored.tokenizer, length, span, random)) for e in examples]
        labels = [
            stored.label_id(e.label)
            for e, windows in zip(examples, cut, strict=True)
            for _ in windows
        ]
        how = settings.replace(seed=int(random.integers(2**31)))
        fills = iter(run.fill_gapped(list(itertools.chain(*cut)), labels, how))
        made = [
            Example("".join(itertools.islice(fills, len(windows))), example.label)
            for example, windows in zip(examples, cut, strict=True)
        ]
        split = stored.tokenizer.split
        keep = np.array(
            [split(new.text) != split(old.text) for new, old in zip(made, examples, strict=True)]
        )
        if judge is not None:
            documents = _encoded(run, made)
            keep &= judge.labels_of(documents, length) == documents.labels
        yield from itertools.compress(zip(places, (new.text for new in made), strict=True), keep)
