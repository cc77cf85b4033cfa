"""A machine's latest scores as a small line, for its card."""

from functools import lru_cache
from math import asinh
from typing import NamedTuple

from offkey.monitor.config import MAX_MACHINES
from offkey.monitor.status import RECENT_SCORES

_LOWEST, _LEAST_TOP = -0.6, 2.0  # scores at the bottom, and at the top unless one is higher
_ACROSS = [f"{100 * index / (RECENT_SCORES - 1):.0f}," for index in range(RECENT_SCORES)]


class Sparkline(NamedTuple):
    """In a box of 100 by 100."""

    path: str
    threshold: int  # its place from the top


@lru_cache(2 * MAX_MACHINES)  # the fleet's page is asked for far more often than a machine gets a new score
def sparkline(scores: tuple[float | None, ...]) -> Sparkline:
    """On a scale that flattens large scores. Where a score is None, the line has a gap."""
    low, high = asinh(_LOWEST), asinh(max([_LEAST_TOP, *filter(None, scores)]))
    scale = 90 / (high - low)

    def place(score: float) -> int:
        return round(95 - scale * (asinh(score) - low)) if score > _LOWEST else 95

    steps, is_drawing = [], False
    for across, score in zip(_ACROSS[RECENT_SCORES - len(scores) :], scores, strict=True):
        if score is not None:
            steps.append(f"L{across}{place(score)}" if is_drawing else f"M{across}{place(score)}h0")
        is_drawing = score is not None
    return Sparkline("".join(steps), place(1))
