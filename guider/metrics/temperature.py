"""Reads a model at a given diversity, since cooling raises BLEU by itself."""

from collections.abc import Callable

from guider.errors import UserError

Scores = dict[str, float]

_COOLER = (0.85, 0.7, 0.55, 0.4, 0.25)
_HOTTER = (1.15, 1.3, 1.5)
_TOLERANCE, _MOST_TRIES = 0.002, 8
_USUAL_SLOPE = 0.8  # the fall in self-BLEU-4 for each unit of temperature


class DiversityOutOfReach(UserError):
    """No temperature gives the self-BLEU that was asked for."""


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


def just_below(target: float, measure: Callable[[float], float], temperature: float) -> float:
    """Settles on a temperature near the given one, at which self-BLEU is at most `target`.

    Samples are noisy, so it steps by the usual slope and ends on a temperature that it measured.
    """
    tried = {}
    for attempt in range(1, _MOST_TRIES + 1):
        temperature = round(temperature, 4)
        tried[temperature] = excess = measure(temperature) - target
        if -_TOLERANCE * attempt**0.5 <= excess <= 0:
            break
        temperature = max(temperature + (excess + _TOLERANCE / 2) / _USUAL_SLOPE, _COOLER[-1])
    return min(tried, key=lambda heat: (tried[heat] > 0, abs(tried[heat])))
