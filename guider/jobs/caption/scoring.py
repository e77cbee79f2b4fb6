"""Scores any system's captions, with no run."""

from collections.abc import Sequence
from pathlib import Path

from guider.data.tokenizers import Tokenizer
from guider.errors import UserError
from guider.jobs.caption.files import read_captions, read_results
from guider.jobs.caption.settings import CaptionFiles, CaptionTextSettings
from guider.metrics.captions import ReferenceSet, score_captions
from guider.metrics.meteor import meteor
from guider.metrics.samples import note_characters


def score(
    captions: Sequence[str], references: Sequence[Sequence[str]], settings: CaptionTextSettings
) -> dict[str, float]:
    if isinstance(captions, str) or any(isinstance(group, str) for group in references):
        raise UserError("score_captions takes a list of captions, and a list of lists.")
    split = Tokenizer(settings.tokenizer, lowercase=True).split
    words = list(map(split, captions))
    groups = [list(filter(None, map(split, group))) for group in references]
    if not words or len(words) != len(groups) or not all(groups):
        raise UserError("Scoring needs a caption or more, and for each a reference or more.")
    scores = score_captions(words, ReferenceSet(groups), intervals=True)
    scores |= note_characters((group[0] for group in groups), settings.tokenizer)
    return scores | ({"meteor": meteor(words, groups)} if settings.meteor else {})


def score_files(files: CaptionFiles, settings: CaptionTextSettings) -> dict[str, float]:
    assert files.samples and files.references
    captions = read_results(Path(files.samples), files.encoding)
    images = read_captions(Path(files.references), files.encoding)
    known = {name: image.captions for name, image in images.items()}
    known |= {str(image.id): image.captions for image in images.values()}
    if absent := [image for image in captions if str(image) not in known]:
        raise UserError(f"{files.references} has no caption of image {absent[0]!r}.")
    return score(list(captions.values()), [known[str(image)] for image in captions], settings)
