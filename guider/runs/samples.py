"""What a run keeps of its model's output, for TensorBoard and the report."""

import itertools
from typing import TypedDict

from guider.data.spacing import joined

SHOWN = 12


class Sample(TypedDict, total=False):
    text: str
    image: str  # the name of a caption's picture
    source: str  # a transfer's input
    label: str  # the style or label that was asked for
    # Tokens, and for each an entry in one of the lists that follow. A fill has no `text`.
    words: list[str]
    filled: list[bool]
    rewards: list[float]


def stretches(sample: Sample) -> list[tuple[str, bool]]:
    """The text in pieces, and whether each fills a gap."""
    if "text" in sample:
        return [(sample["text"], False)]
    pairs = zip(sample["words"], sample["filled"], strict=True)
    runs = itertools.groupby(pairs, key=lambda pair: pair[1])
    return [(joined([word for word, _ in run]), filled) for filled, run in runs]


def as_line(sample: Sample) -> str:
    """With each gap in brackets."""
    text = " ".join(f"[{piece}]" if filled else piece for piece, filled in stretches(sample))
    if about := sample.get("image") or sample.get("label"):
        text = f"{about}: {text}"
    return f"{sample['source']} -> {text}" if "source" in sample else text
