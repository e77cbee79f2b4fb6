"""Reads a model at a given diversity, since cooling raises BLEU by itself."""

from collections.abc import Callable

Scores = dict[str, float]

_COOLER = (0.85, 0.7, 0.55, 0.4, 0.25)
_HOTTER = (1.15, 1.3, 1.5)


def scores_at(
    key: str, target: float, measure: Callable[[float], Scores], refinements: int = 0
) -> tuple[Scores, bool]:
    """Finds the temperature at which `key`, a score that cooling raises, equals `target`.

    Walks away from temperature 1 until the target lies between two measurements, and interpolates
    every score there. Returns the scores, with `temperature`, and whether the target was reached;
    if it was not, they are those of the nearest temperature tried.
    """

    def measured(temperature: float) -> Scores:
        return measure(temperature) | {"temperature": temperature}

    def between(a: Scores, b: Scores) -> Scores:
        share = (target - a[key]) / (b[key] - a[key])
        return {name: a[name] + share * (b[name] - a[name]) for name in a}

    near = measured(1.0)
    below = near[key] <= target
    for temperature in _COOLER if below else _HOTTER:
        far = measured(temperature)
        if (far[key] <= target) != below:
            break
        near = far
    else:
        return near, near[key] == target
    for _ in range(refinements):
        middle = measured(between(near, far)["temperature"])
        near, far = (middle, far) if (middle[key] <= target) == below else (near, middle)
    return between(near, far), True
