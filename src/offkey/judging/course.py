"""How an episode's score develops, in a few numbers however long it lasts."""

from dataclasses import dataclass, replace
from itertools import pairwise
from math import log
from statistics import fmean, median, median_low

from offkey.judging.clock import ROUNDING, Place
from offkey.judging.episodes import Trend

SLOTS = 9  # in the time that an alarm takes

_MOST_POINTS = 16
_LEAST_CHANGE = log(1.1)  # over the last third of an episode: less is steady
_JUMP = log(1.5)  # of the newest sound against the latest point, which may cover hours


@dataclass(frozen=True, slots=True)
class Recent:
    """The scores of the latest flagged sound, in slots of equal time. Their median is deaf to a bang."""

    slots: tuple[float, ...] = ()
    filled: float = 0.0  # the share of the next slot so far,
    total: float = 0.0  # and its scores times their shares

    def after(self, score: float, share: float) -> "Recent":
        """With a row that is `share` slots long."""
        filled, total = self.filled + share, self.total + share * score
        if not (whole := int(filled + ROUNDING)):
            return Recent(self.slots, filled, total)
        mean, rest = total / filled, max(filled - whole, 0.0)
        return Recent((*self.slots, *[round(mean, 2)] * whole)[-2 * SLOTS :], rest, rest * mean)

    @property
    def sustained(self) -> float | None:
        return median_low(self.slots[-SLOTS:]) if self.slots else None

    def has_stayed_above(self, level: float) -> bool:
        """For longer than an alarm takes."""
        return sum(each >= level for each in self.slots) > SLOTS


@dataclass(frozen=True, slots=True)
class Point:
    since: Place
    level: float  # the mean logarithm of the sustained score


@dataclass(frozen=True, slots=True)
class Course:
    """Points of equal length. When there are too many, each two become one."""

    points: tuple[Point, ...] = ()
    length: float = SLOTS / 3  # of a point, in slots
    filled: float = 0.0  # of the last

    def after(self, place: Place, score: float, share: float) -> "Course":
        if self.points and self.filled < self.length - ROUNDING:
            *earlier, last = self.points
            level = (last.level * self.filled + log(score) * share) / (self.filled + share)
            return replace(self, points=(*earlier, Point(last.since, level)), filled=self.filled + share)
        points, length = self.points, self.length
        if len(points) == _MOST_POINTS:
            pairs = zip(points[::2], points[1::2], strict=True)
            points = tuple(Point(first.since, (first.level + second.level) / 2) for first, second in pairs)
            length *= 2
        return Course((*points, Point(place, log(score))), length, share)

    def trend(self, began: Place, sustained: float | None) -> Trend:
        levels = [point.level for point in self.points]
        if len(levels) < 3 or sustained is None:
            return Trend("steady", began)
        if abs(log(sustained) - fmean(levels[-2:])) > _JUMP + self._scatter():
            levels[-1] = log(sustained)
        least = max(_LEAST_CHANGE, 3 * self._scatter())
        change = levels[-1] - levels[-1 - max(2, round(len(levels) / 3))]
        if abs(change) <= least:
            others = [index for index, level in enumerate(levels) if abs(level - levels[-1]) > 2 * least]
            return Trend("steady", self.points[others[-1] + 1].since if others else began)
        upward = levels if change > 0 else [-level for level in levels]
        first = _foot(upward, least)
        return Trend("rising" if change > 0 else "fading", self.points[first].since if first else began)

    def _scatter(self) -> float:
        """How far points lie from a smooth course."""
        steps = [later.level - point.level for point, later in pairwise(self.points)]
        return median(abs(later - step) for step, later in pairwise(steps)) / 2 if len(steps) > 3 else 0.0


def _foot(levels: list[float], least: float) -> int:
    """Where the rise at the end of these levels set out: after a plateau or a dip, or else at the start."""
    below = max(index for index, level in enumerate(levels) if level < levels[-1] - least)
    while below and levels[below] - min(levels[max(below - 3, 0) : below]) > least / 4:
        below -= 1
    return below + 1 if below else 0
