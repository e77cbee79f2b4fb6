"""A pretrained classifier as a reward. It needs the pretrained extra.

python -m guider.train --train_file=reviews.txt --generator=distilbert/distilgpt2 \\
    --model=reinforce --reward=examples/sentiment.py:positive
"""

import numpy as np

from guider import kit


def positive(texts: list[str]) -> np.ndarray:
    classifier = kit.text_classifier("distilbert/distilbert-base-uncased-finetuned-sst-2-english")
    return classifier(texts)[:, classifier.labels.index("positive")]
