"""A reward is a function from a list of texts to a number for each.

python -m guider.train --dataset=coco --model=reinforce --reward=examples/reward.py:mentions_dog
"""

import re


def mentions_dog(texts: list[str]) -> list[float]:
    return [float("dog" in re.findall(r"\w+", text.lower())) for text in texts]
