"""One machine's raw score, and its calibration on normal sound that was held out."""

from collections.abc import Collection, Mapping
from typing import Self

import numpy as np
from pydantic import BaseModel, Field, PositiveFloat

from offkey.arrays import Flags, Floats, Integers
from offkey.features.segment import once
from offkey.features.views import LEVEL_VIEWS, Views
from offkey.parallel import single_threaded_blas
from offkey.scoring.distance import Neighbours
from offkey.scoring.references import References
from offkey.scoring.thresholds import Gamma, Tail

BLOCKS = 8
OWN_SCORE = "score"  # the view that holds a published method's own score
GAIN_DRIFT_DB = 0.3  # an MP3 encoder alone changes the level this much


class ViewScale(BaseModel, frozen=True, allow_inf_nan=False):
    """A view's distance counts as (distance - centre) / spread."""

    centre: float
    spread: PositiveFloat


class Calibration(BaseModel, frozen=True, allow_inf_nan=False):
    scales: dict[str, ViewScale] = {}  # of the views that are compared,
    offsets: list[float] = []  # or else what each batch adds to a method's own score
    threshold: Tail | Gamma = Field(discriminator="kind")


class Detector:
    def __init__(self, references: References, calibration: Calibration) -> None:
        self.references, self.calibration = references, calibration

    @classmethod
    def by_distance(cls, references: References, weights: Mapping[str, float], learned: Collection[str] = ()) -> Self:
        """Compare the views that have `weights`, of which the `learned` ones come from networks."""
        scales, deviations = {}, []
        for name, weight in weights.items():
            distances = _held_out_distances(name, references)
            if name in learned:
                distances[references.seen] *= np.exp(_optimism(np.log(distances + 1e-6), references))
            centre, spread = _centre_and_spread(distances[references.typical], references.views[name].shape[1])
            scales[name] = ViewScale(centre=centre, spread=spread / weight)
            deviations.append((distances - centre) / scales[name].spread)
        threshold = Tail.fit(fuse(np.array(deviations))[references.typical], least_scale=0.4)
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
        unsteadiness = 1 / min(share, 1) ** 0.5  # an average over less sound strays farther by chance
        deviations = [
            (float(self._neighbours[name].distance(views[name])) / unsteadiness - scale.centre) / scale.spread
            for name, scale in self.calibration.scales.items()
        ]
        return float(fuse(np.array(deviations)))

    def nearest(self, spectrum: Floats) -> int:
        """The row of the reference whose spectrum is most like this one."""
        return int(np.square(self.references.views["spectrum"] - spectrum).sum(axis=1).argmin())

    @once
    def _neighbours(self) -> dict[str, Neighbours]:
        with single_threaded_blas():
            return {name: _neighbours(name, self.references.views[name]) for name in self.calibration.scales}


def fuse(deviations: Floats) -> Floats:
    """A soft maximum over the first axis: one clear view is enough, and several faint ones add up."""
    return np.logaddexp.reduce(deviations, axis=0) - np.log(len(deviations))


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


def _neighbours(view: str, normal: Floats) -> Neighbours:
    return Neighbours(normal, drift=GAIN_DRIFT_DB if view in LEVEL_VIEWS else 0)


def _held_out_distances(view: str, references: References) -> Floats:
    """From each row to the nearest outside its own block."""
    vectors, block = references.views[view], blocks(references.conditions)
    distances = np.zeros(len(vectors))
    with single_threaded_blas():
        for number in np.unique(block):
            distances[block == number] = _neighbours(view, vectors[block != number]).distance(vectors[block == number])
    return distances


def _optimism(values: Floats, references: References) -> float:
    """How much lower these are for the clips that a network trained on than for the others of its batch."""
    first = (references.batches == 0) & references.typical
    seen, unseen = values[first & references.seen], values[first & ~references.seen]
    return max(0.0, float(np.median(unseen) - np.median(seen))) if len(seen) and len(unseen) else 0.0


def _centre_and_spread(distances: Floats, length: int) -> tuple[float, float]:
    """Like a mean and a standard deviation, but a few faulty training clips move neither."""
    centre = float(np.median(distances))
    deviations = np.abs(distances - centre)
    spread = 1.2533 * float(np.minimum(deviations, 8 * np.quantile(deviations, 0.75)).mean())
    # Single numbers fill their line so densely that nearly all distances are zero.
    return centre, max(spread, 0.2 if length == 1 else 0.01)
