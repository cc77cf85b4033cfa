"""One machine's raw score, and its calibration on normal sound that was held out."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import BaseModel, Field, PositiveFloat

from offkey.arrays import Flags, Floats, Integers
from offkey.features.views import Views
from offkey.parallel import single_threaded_blas
from offkey.scoring.distance import Metric
from offkey.scoring.references import References
from offkey.scoring.thresholds import Gamma, Tail

BLOCKS = 8
OWN_SCORE = "score"  # the view that holds a published method's own score

_TEMPERATURE = 1.0


class ViewScale(BaseModel, frozen=True, allow_inf_nan=False):
    """What a view's distances are like for normal sound."""

    centre: float
    spread: PositiveFloat
    reach: list[PositiveFloat]  # for each condition: how far apart its vectors lie, against the usual


class Calibration(BaseModel, frozen=True, allow_inf_nan=False):
    scales: dict[str, ViewScale] = {}  # of the views that are compared,
    offsets: list[float] = []  # or else what each batch adds to a method's own score
    threshold: Tail | Gamma = Field(discriminator="kind")


class Detector:
    def __init__(self, references: References, calibration: Calibration) -> None:
        self.references, self.calibration = references, calibration

    @classmethod
    def by_distance(cls, references: References, views: Sequence[str], learned: Sequence[str]) -> Self:
        """Compare `views`, of which the `learned` ones come from networks."""
        scales, deviations = {}, []
        for name in views:
            with single_threaded_blas():
                nearest = _held_out_distances(references.views[name], references)
            if name in learned:
                nearest[references.seen] *= np.exp(_optimism(np.log(nearest.min(axis=1) + 1e-6), references))
            scales[name], distances = _view_scale(nearest, references)
            deviations.append((distances - scales[name].centre) / scales[name].spread)
        threshold = Tail.fit(fuse(np.array(deviations))[references.typical], least_scale=0.3)
        return cls(references, Calibration(scales=scales, threshold=threshold))

    @classmethod
    def by_own_score(cls, references: References) -> Self:
        """Keep a published method's score, and calibrate its threshold."""
        scores = references.views[OWN_SCORE][:, 0].astype(float)
        scores[references.seen] += _optimism(scores, references)
        medians = [
            float(np.median(scores[rows])) if (rows := references.batches == batch).any() else -np.inf
            for batch in range(references.batches.max() + 1)
        ]
        offsets = np.maximum(np.array(medians) - medians[0], 0)
        held_out = (scores - offsets[references.batches])[references.typical]
        threshold = Tail.fit(held_out, least_scale=1e-6 * (1 + abs(medians[0])))
        return cls(references, Calibration(offsets=offsets.tolist(), threshold=threshold))

    @property
    def needs_spectrum(self) -> bool:
        return any(self.calibration.offsets)

    def raw_score(self, views: Views, share: float = 1.0) -> float:
        """`share` is the sound's length against a whole segment's."""
        if not self.calibration.scales:
            batch = self.references.batches[self.nearest(views["spectrum"])] if self.needs_spectrum else 0
            return float(views[OWN_SCORE][0]) - (self.calibration.offsets[batch] if batch else 0.0)
        unsteadiness = np.sqrt((1 + 1 / min(share, 1)) / 2)  # an average over less sound strays farther by chance
        deviations = [
            ((metric.distances(views[name][None])[0] / reach).min() / unsteadiness - scale.centre) / scale.spread
            for name, scale, metric, reach in self._comparisons
        ]
        return float(fuse(np.array(deviations, float)))

    def nearest(self, spectrum: Floats) -> int:
        """The row of the reference whose spectrum is most like this one."""
        return int(np.square(self.references.views["spectrum"] - spectrum).sum(axis=1).argmin())

    @cached_property
    def _comparisons(self) -> list[tuple[str, ViewScale, Metric, Floats]]:
        return [
            (name, scale, Metric(self.references.views[name]), np.array(scale.reach)[self.references.conditions])
            for name, scale in self.calibration.scales.items()
        ]


def fuse(deviations: Floats) -> Floats:
    """A soft maximum over the first axis: one clear view is enough, and several faint ones add up."""
    return _TEMPERATURE * (np.logaddexp.reduce(deviations / _TEMPERATURE, axis=0) - np.log(len(deviations)))


def blocks(conditions: Integers) -> Integers:
    """Each row's block. Neighbours resemble each other, so a block is contiguous within its condition."""
    numbers = np.zeros(len(conditions), int)
    for condition in np.unique(conditions):
        rows = np.flatnonzero(conditions == condition)
        numbers[rows] = (np.arange(len(rows)) * BLOCKS // len(rows) + condition) % BLOCKS
    return numbers


def hidden_from_networks(conditions: Integers) -> Flags:
    """A quarter of the rows, and at least one: they show how a network hears sound that is new to it."""
    return np.isin(blocks(conditions), (1, 6))


def _held_out_distances(vectors: Floats, references: References) -> Floats:
    """(rows, conditions): from each row to the nearest of each condition, leaving out the row's own block."""
    block, conditions = blocks(references.conditions), references.conditions
    nearest = np.full((len(vectors), conditions.max() + 1), np.inf)
    for number in np.unique(block):
        held, kept = block == number, block != number
        distances = Metric(vectors[kept]).distances(vectors[held])
        for condition in np.unique(conditions[kept]):
            nearest[held, condition] = distances[:, conditions[kept] == condition].min(axis=1)
    return nearest


def _optimism(values: Floats, references: References) -> float:
    """How much lower these are for the clips that a network trained on than for the others of its batch."""
    first = (references.batches == 0) & references.typical
    seen, unseen = values[first & references.seen], values[first & ~references.seen]
    return max(0.0, float(np.median(unseen) - np.median(seen))) if len(seen) and len(unseen) else 0.0


def _view_scale(nearest: Floats, references: References) -> tuple[ViewScale, Floats]:
    """The scale, and each row's distance under it."""
    reach = np.ones(nearest.shape[1])
    distances = (nearest / reach).min(axis=1)
    typical = distances[references.typical]
    centre = float(np.median(typical))
    spread = max(1.2533 * float(np.abs(typical - centre).mean()), 0.02)
    return ViewScale(centre=centre, spread=spread, reach=reach.tolist()), distances
