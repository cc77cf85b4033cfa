"""Where a threshold goes between the scores of healthy and faulty examples, and how well that does on others."""

from collections.abc import Callable
from dataclasses import dataclass
from math import sqrt

import numpy as np
from scipy import special

from offkey.arrays import Flags, Floats

FEWEST_HEALTHY = 3
LOWEST = 0.25  # of the trained threshold. Below it lies too much of any healthy sound

_FALSE_ALARM_COST = 2.0  # against a miss, since healthy sound is far commoner than faults are
_ROOM_BELOW_FAULTS = 1.5
_REACH = 8.0  # ten healthy examples allow a threshold of 3.5 times their highest score, and a hundred 1.8 times
_MOST_FOLDS = 50
_CONFIDENCE = 0.95

# The share of healthy sound that passes each of some scores, by the model's own calibration.
RateAbove = Callable[[Floats], Floats]


def place(healthy: Floats, faulty: Floats, rate_above: RateAbove) -> float:
    """Scores and the result are on the scale where the trained threshold is 1.

    Each faulty score is tried as the faintest to catch. The threshold then lies in the gap below it, by ratios, and
    farther from the side with fewer examples: the next one of those is likelier to lie beyond the ones seen so far.
    """
    healthy, faulty = np.sort(healthy), np.sort(faulty)
    tops = faulty[faulty > LOWEST]
    if not len(tops) or not len(healthy):
        return 1.0
    highest_below = np.r_[LOWEST, healthy][np.searchsorted(healthy, tops)]
    # Training has shown that healthy sound reaches 1, even if these few examples do not.
    bottoms = np.maximum(highest_below, np.clip(tops / _ROOM_BELOW_FAULTS, LOWEST, 1))
    share = sqrt(len(faulty)) / (sqrt(len(faulty)) + sqrt(len(healthy)))
    # However loud these faults are, the next may be faint: go no higher than healthy sound calls for.
    candidates = np.r_[bottoms * np.minimum((tops / bottoms) ** share, 1 + _REACH / sqrt(len(healthy))), 1.0]
    flagged = 1 - np.searchsorted(healthy, candidates, "right") / len(healthy)
    missed = np.searchsorted(faulty, candidates, "right") / len(faulty)
    costs = _FALSE_ALARM_COST * np.maximum(flagged, rate_above(candidates)) + missed
    return float(candidates[costs.argmin()])


def flagged_out_of_sample(healthy: Floats, faulty: Floats, rate_above: RateAbove) -> tuple[Flags, Flags]:
    """Of each healthy and each faulty example: whether it passes a threshold that was placed without it."""
    scores, is_faulty = np.r_[healthy, faulty], np.arange(len(healthy) + len(faulty)) >= len(healthy)
    folds, flagged = np.arange(len(scores)) % _MOST_FOLDS, np.zeros(len(scores), bool)
    for fold in np.unique(folds):
        held = folds == fold
        flagged[held] = scores[held] > place(scores[~held & ~is_faulty], scores[~held & is_faulty], rate_above)
    return flagged[~is_faulty], flagged[is_faulty]


@dataclass(frozen=True)
class Tally:
    """How many examples of one label are above the threshold."""

    examples: int
    recordings: int  # that they are of
    before: int
    after: int  # out of sample

    @property
    def at_most(self) -> float:
        """The share of fresh ones, with 95% confidence (Clopper and Pearson's bound)."""
        return _upper_bound(self.after, self.examples)

    @property
    def at_least(self) -> float:
        return 1 - _upper_bound(self.examples - self.after, self.examples)


def _upper_bound(seen: int, among: int) -> float:
    return 1.0 if seen == among else float(special.betaincinv(seen + 1, among - seen, _CONFIDENCE))
