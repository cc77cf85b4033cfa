"""Normal sound by the speed, load or recipe at which it was heard. Users know that as `condition`.

The references are divided into bands of neighbouring operating points, and no standard reaches over two bands. So a
segment can be held to the sound of its own operating point, and to how little that varies.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from offkey.arrays import Floats, Integers
from offkey.datasets.signals import OperatingPoint, parse_operating_point, point_in_words
from offkey.scoring.references import References

# Of the highest learned value: values this close sound alike. Wider, and a wrong speed passes; narrower, and it takes
# more sound to learn them all.
NEAR = 0.025

_FEWEST_IN_A_BAND = 16  # segments, where its neighbours can make up the number
_FEWEST_APART = 5  # with fewer, an operating point far from all others is kept with the sound that is most like it


@dataclass(frozen=True, eq=False)
class Points:
    """The operating points of some references."""

    numbers: Floats  # for each; NaN where it has a recipe, or nothing
    recipes: np.ndarray  # for each; empty where it has a number, or nothing

    @classmethod
    def of(cls, references: References) -> Self:
        points = [parse_operating_point(each) if each else None for each in references.operating_points.tolist()]
        numbers = np.array([each if isinstance(each, float) else np.nan for each in points])
        return cls(numbers, np.array([each if isinstance(each, str) else "" for each in points]))

    @property
    def known_numbers(self) -> Floats:
        return self.numbers[~np.isnan(self.numbers)]

    @property
    def near(self) -> float:
        """The distance within which two numbers are one operating point. A glitch of the signal does not widen it."""
        known = np.abs(self.known_numbers)
        return NEAR * float(np.quantile(known, 0.95)) if len(known) else 0.0

    def in_words(self, near: float) -> str:
        """Such as "60 to 80, 100, 'glass'"."""
        ordered = np.unique(self.known_numbers)
        runs = np.split(ordered, 1 + np.flatnonzero(np.diff(ordered) > 2 * near)) if len(ordered) else []
        spans = [" to ".join(dict.fromkeys(point_in_words(each) for each in (run[0], run[-1]))) for run in runs]
        return ", ".join(spans + [point_in_words(each) for each in np.unique(self.recipes).tolist() if each])


def find_bands(references: References) -> Integers:
    """Each reference's band. Those without an operating point are one band, and so is each recipe."""
    points = Points.of(references)
    bands = np.unique(points.recipes, return_inverse=True)[1]
    for rows in _number_bands(points, references):
        bands[rows] = bands.max() + 1
    sizes = np.bincount(bands, references.typical)
    hosts = np.flatnonzero(sizes >= min(_FEWEST_APART, sizes.max()))
    spectra = references.views["spectrum"]
    sounds = np.array([spectra[bands == each].mean(axis=0) for each in hosts])
    for small in np.setdiff1d(bands, hosts):
        rows = bands == small
        bands[rows] = hosts[np.square(sounds - spectra[rows].mean(axis=0)).sum(axis=1).argmin()]
    return np.unique(bands, return_inverse=True)[1]


def _number_bands(points: Points, references: References) -> list[Integers]:
    order = np.argsort(points.numbers)[: len(points.known_numbers)]
    values, width = points.numbers[order], 2 * points.near
    bands: list[Integers] = []
    for run in np.split(np.arange(len(order)), 1 + np.flatnonzero(np.diff(values) > width)) if len(order) else []:
        fair = np.cumsum(references.typical[order[run]])
        first, taken, cuts = 0, 0, []
        for place in range(1, len(run)):
            is_full = fair[place - 1] - taken >= _FEWEST_IN_A_BAND and values[run[place]] - values[run[first]] > width
            leaves_enough = fair[-1] - fair[place - 1] >= _FEWEST_IN_A_BAND
            if is_full and leaves_enough and values[run[place]] > values[run[place - 1]]:
                first, taken = place, fair[place - 1]
                cuts.append(place)
        bands += np.split(order[run], cuts)
    return bands


@dataclass(frozen=True, slots=True)
class Choice:
    """What to compare the sound of one operating point with."""

    standards: tuple[int, ...]
    learned: bool  # whether sound was learned at this operating point or near it
    nearest: float | None = None  # if not: the nearest number that was


class Chooser:
    """For one machine, from the references of each of its standards."""

    def __init__(self, everything: References, standards: Sequence[References]) -> None:
        self._near = Points.of(everything).near
        self._points = [Points.of(each) for each in standards]
        # Sound that a user called normal while the signal was lost may belong to any operating point.
        self._anywhere = [bool(np.any((each.operating_points == "") & (each.batches > 0))) for each in standards]

    def choose(self, point: OperatingPoint) -> Choice:
        if isinstance(point, str):
            gaps = np.array([0.0 if point in each.recipes else np.inf for each in self._points])
        else:
            gaps = np.array([np.abs(each.known_numbers - point).min(initial=np.inf) for each in self._points])
        order = np.argsort(gaps, kind="stable").tolist()
        chosen = tuple(each for each in order if gaps[each] <= gaps.min() + self._near / 2 or self._anywhere[each])
        if gaps.min() <= self._near:
            return Choice(chosen, learned=True)
        if isinstance(point, str) or np.isinf(gaps.min()):  # no recipe is nearer than another
            return Choice(chosen, learned=False)
        numbers = self._points[order[0]].known_numbers
        return Choice(chosen, learned=False, nearest=float(numbers[np.abs(numbers - point).argmin()]))
