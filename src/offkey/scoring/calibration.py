"""What scores are like for normal sound, learned by holding each part of it out in turn."""

from collections.abc import Collection, Mapping

import numpy as np
from pydantic import BaseModel, Field, PositiveFloat

from offkey.arrays import Flags, Floats, Integers
from offkey.features.views import LEVEL_VIEWS
from offkey.parallel import single_threaded_blas
from offkey.scoring.distance import Neighbours
from offkey.scoring.references import References
from offkey.scoring.thresholds import Gamma, Tail

BLOCKS = 8
OWN_SCORE = "score"  # the view that holds a published method's own score
GAIN_DRIFT_DB = 0.3  # an MP3 encoder alone changes the level this much

_LEAST_SPREAD = 0.01
_LEAST_SPREAD_ON_A_LINE = 0.2  # single numbers lie so densely that nearly all their distances are zero
_MARGIN = 20.0  # spreads, over the square of the number of clips: it matters for three, and hardly for ten
_WIDEST_REACH = 4.0


class ViewScale(BaseModel, frozen=True, allow_inf_nan=False):
    centre: float
    spread: PositiveFloat
    reach: list[PositiveFloat] = Field(min_length=1)  # of each condition

    def deviation(self, distance: Floats, condition: Integers) -> Floats:
        return (distance / np.take(self.reach, condition) - self.centre) / self.spread


class Calibration(BaseModel, frozen=True, allow_inf_nan=False):
    scales: dict[str, ViewScale] = {}  # of the views that are compared,
    offsets: list[float] = []  # or else what each condition adds to a method's own score
    threshold: Tail | Gamma = Field(discriminator="kind")


def fuse(deviations: Floats) -> Floats:
    """A soft maximum over the first axis: one clear view is enough, and several faint ones add up."""
    return np.logaddexp.reduce(deviations, axis=0) - np.log(len(deviations))


def neighbours_in(view: str, normal: Floats) -> Neighbours:
    return Neighbours(normal, drift=GAIN_DRIFT_DB if view in LEVEL_VIEWS else 0)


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


def calibrate_distances(
    references: References, weights: Mapping[str, float], learned: Collection[str] = ()
) -> Calibration:
    """For the views that have `weights`, of which the `learned` ones come from networks."""
    squares = {name: _held_out_squares(name, references) for name in weights}
    heard_as = references.conditions[np.sum(list(squares.values()), axis=0).argmin(axis=1)]
    scales, deviations = {}, []
    for name, weight in weights.items():
        distances = np.sqrt(squares[name].min(axis=1), dtype=float)
        if name in learned:
            distances[references.seen] *= np.exp(_optimism(np.log(distances + 1e-6), references))
        least_spread = _LEAST_SPREAD if references.views[name].shape[1] > 1 else _LEAST_SPREAD_ON_A_LINE
        reach = _reach(distances, heard_as, references, least_spread)
        centre, spread = _centre_and_spread((distances / reach[heard_as])[references.typical], least_spread)
        scales[name] = ViewScale(centre=centre, spread=spread / weight, reach=reach.tolist())
        deviations.append(scales[name].deviation(distances, heard_as))
    held_out = fuse(np.array(deviations))[references.typical]
    return Calibration(scales=scales, threshold=Tail.fit(held_out, least_scale=0.4))


def calibrate_own_score(references: References) -> Calibration:
    """A published method keeps its score. Only a condition that an update added has it lowered."""
    scores = references.views[OWN_SCORE][:, 0].astype(float)
    scores[references.seen] += _optimism(scores, references)
    added = references.batches > 0
    usual, spread = _centre_and_spread(scores[~added], least_spread=0)
    offsets = np.zeros(references.conditions.max() + 1)
    for condition in set(references.conditions[added]):
        own_centre, own_spread = _centre_and_spread(scores[references.conditions == condition], spread)
        offsets[condition] = max(0, own_centre - usual + 3 * (own_spread - spread))
    held_out = (scores - offsets[references.conditions])[references.typical]
    return Calibration(offsets=offsets.tolist(), threshold=Tail.fit(held_out, least_scale=1e-6 * (1 + abs(usual))))


def _held_out_squares(view: str, references: References) -> Floats:
    """From each row to every other, and infinite within its own block."""
    vectors, block = references.views[view], blocks(references.conditions)
    squares = np.full((len(vectors), len(vectors)), np.inf, np.float32)
    with single_threaded_blas():
        for number in np.unique(block):
            held = block == number
            squares[np.ix_(held, ~held)] = neighbours_in(view, vectors[~held]).squares(vectors[held])
    return squares


def _reach(distances: Floats, heard_as: Integers, references: References, least_spread: float) -> Floats:
    """How much farther apart each condition's vectors lie than those of the best-known one.

    This is what makes three clips count as much as a thousand. The fewer there are, the wider the margin.
    """
    conditions, typical = references.conditions, references.typical
    best_known = np.bincount(conditions, typical).argmax()
    centre, spread = _centre_and_spread(distances[(conditions == best_known) & typical], least_spread)
    reach = np.ones(conditions.max() + 1)
    for condition in set(conditions) - {best_known}:
        if len(own := distances[(conditions == condition) & (heard_as == condition) & typical]):
            usual = np.median(own) + _MARGIN * spread / len(own) ** 2
            reach[condition] = np.clip((usual + spread) / (centre + spread), 1, _WIDEST_REACH)
    return reach


def _optimism(values: Floats, references: References) -> float:
    """How much lower these are for the clips that a network trained on than for the others of its batch."""
    first = (references.batches == 0) & references.typical
    seen, unseen = values[first & references.seen], values[first & ~references.seen]
    return max(0.0, float(np.median(unseen) - np.median(seen))) if len(seen) and len(unseen) else 0.0


def _centre_and_spread(distances: Floats, least_spread: float) -> tuple[float, float]:
    """Like a mean and a standard deviation, but a few faulty training clips move neither by much."""
    centre = float(np.median(distances))
    deviations = np.abs(distances - centre)
    spread = 1.2533 * float(np.minimum(deviations, 8 * np.quantile(deviations, 0.75)).mean())
    return centre, max(spread, least_spread)
