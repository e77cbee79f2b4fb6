"""METEOR 1.5, as papers report it, through its Java program. NLTK's version scores far higher."""

import importlib.util
import subprocess
from collections.abc import Sequence

from guider.data.sentences import Words
from guider.errors import UserError, missing_extra

_NO_JAVA = "METEOR 1.5 needs a Java that works. Install one, or leave out --meteor."


def check_meteor() -> None:
    """Quick, so that it can come before long work. macOS has a `java` that only fails."""
    if not importlib.util.find_spec("pycocoevalcap"):
        raise missing_extra("METEOR", "meteor")
    try:
        subprocess.run(["java", "-version"], capture_output=True, check=True, timeout=60)
    except (OSError, subprocess.SubprocessError) as error:
        raise UserError(_NO_JAVA) from error


def meteor(captions: Sequence[Words], references: Sequence[Sequence[Words]]) -> float:
    check_meteor()
    from pycocoevalcap.meteor.meteor import Meteor

    class Scorer(Meteor):
        def __del__(self) -> None:
            """The original waits for a lock that a failed scoring never releases."""

    def lines(sentences: Sequence[Words]) -> list[str]:
        # Bars separate the fields of the scorer's input.
        return [" ".join(words).replace("|", " ") for words in sentences]

    given = {item: lines([caption]) for item, caption in enumerate(captions)}
    scorer = Scorer()
    try:
        return scorer.compute_score(dict(enumerate(map(lines, references))), given)[0]
    except (OSError, ValueError) as error:
        raise UserError(_NO_JAVA) from error
    finally:
        scorer.meteor_p.kill()
        scorer.meteor_p.communicate()
