"""Telling a distance that rises steadily, as with wear, from one that steps, scatters, or has been there before."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from offkey.arrays import Floats

_BLOCKS = 4  # each higher than the one before
_SHORTEST_BLOCK = 6  # samples
_LEAST_STEP = 0.07  # from block to block, on the scale of `_compressed`
_LEAST_SHARE = 0.08  # of the whole rise, for each step
_FAR = 0.4  # on the scale of `score`: nearer than this, there is nothing yet to learn wrongly
_LOW = 0.35  # the quantile that stands for a block: wear lifts all of its sound, and a passing noise only some
_BETTER_FIT = 0.9  # a smooth curve must leave less than this of the scatter that a single step leaves
_SAMPLES_TO_FALL = 12
_LEFT_OF_A_RISE = 1 / 3  # when it counts as over


@dataclass(frozen=True)
class Rise:
    first: int  # the index of the first distance that is part of it
    start: float
    end: float


def steady_rise(distances: Sequence[float]) -> Rise | None:
    """Up to the latest of these, over any span: wear can take hours or days."""
    values, size = _compressed(distances), _SHORTEST_BLOCK
    while len(values) >= _BLOCKS * size:
        blocks = values[len(values) % size :].reshape(-1, size)
        levels = np.quantile(blocks, _LOW, axis=1)
        rising = levels[-_BLOCKS:]
        is_steady = np.diff(rising).min() > max(_LEAST_STEP, _LEAST_SHARE * (rising[-1] - rising[0]))
        # A machine that warms up every morning has been here before.
        is_new = levels[-1] > levels[:-1].max() + _LEAST_STEP
        if is_steady and is_new and np.expm1(levels[-1]) > _FAR and _is_gradual(values[-_BLOCKS * size :]):
            first = len(levels) - _BLOCKS
            while first and levels[first - 1] < levels[first]:  # it began before it could be told from chance
                first -= 1
            start, end = np.expm1(levels[[first, -1]])
            return Rise(len(values) % size + first * size if first else 0, float(start), float(end))
        size = round(size * 1.5)
    return None


def _is_gradual(values: Floats) -> bool:
    """The working week begins with a step, and chance can make any step look like a staircase."""
    values = values.clip(*np.quantile(values, [0.05, 0.9]))
    values, places = values - values.mean(), np.arange(len(values))
    left_by_curve = np.sum((values - np.polyval(np.polyfit(places, values, 2), places)) ** 2)
    before, after = places[1:], len(values) - places[1:]
    explained_by_step = np.cumsum(values)[:-1] ** 2 * len(values) / (before * after)
    return bool(left_by_curve < _BETTER_FIT * (values @ values - explained_by_step.max()))


def has_fallen_back(distances: Sequence[float], start: float, end: float) -> bool:
    """After a rise from `start` to `end`. Wear does not heal."""
    low, high = _compressed([start, end])
    return bool(np.median(_compressed(distances[-_SAMPLES_TO_FALL:])) < low + _LEFT_OF_A_RISE * (high - low))


def _compressed(distances: Sequence[float]) -> Floats:
    """Scores scatter more, the higher they are."""
    return np.log1p(np.clip(distances, 0, None))
