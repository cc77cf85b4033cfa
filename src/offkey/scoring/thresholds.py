"""The score that fresh normal sound passes at a given rate."""

from typing import ClassVar, Literal, Self

import numpy as np
import scipy
from pydantic import BaseModel, Field

from offkey.arrays import Floats

_TAIL_SCORES = 100
_FAR_OUT = 5  # times the median excess


class Tail(BaseModel, frozen=True, allow_inf_nan=False):
    """Fitted to held-out scores: above `start`, they thin out exponentially.

    The bound is the predictive one, so it also holds where `scale` comes from few scores: it widens as they do.
    """

    averages_segments: ClassVar[bool] = False  # a file is judged by its worst segment

    kind: Literal["tail"] = "tail"
    typical: float
    start: float
    scale: float = Field(gt=0)  # the mean excess over `start`
    above: int = Field(ge=1)  # how many scores that is the mean of,
    total: int = Field(ge=1)  # out of these

    @classmethod
    def fit(cls, scores: Floats, least_scale: float) -> Self:
        ordered = np.sort(scores)
        above = min(len(ordered) // 2, _TAIL_SCORES)
        start = float(ordered[-above - 1])
        excess = ordered[-above:] - start
        # Scores far out are counted but not measured, since they may be of faulty training clips.
        limit = _FAR_OUT * max(float(np.median(excess)), least_scale)
        scale = max(float(np.minimum(excess, limit).sum() / np.count_nonzero(excess < limit)), least_scale)
        return cls(typical=float(np.median(ordered)), start=start, scale=scale, above=above, total=len(ordered))

    def at(self, rate: float) -> float:
        odds = (self.above + 1) / (self.total + 1) / rate
        bound = self.start + self.scale * self.above * (odds ** (1 / self.above) - 1)
        return max(bound, self.typical + 0.1 * self.scale)


class Gamma(BaseModel, frozen=True, allow_inf_nan=False):
    """The papers' rule: a gamma distribution, fitted to the scores of the training clips."""

    averages_segments: ClassVar[bool] = True  # a file is judged by the mean of its segments

    kind: Literal["gamma"] = "gamma"
    typical: float
    shape: float = Field(gt=0)
    location: float
    scale: float = Field(gt=0)

    @classmethod
    def fit(cls, scores: Floats) -> Self:
        """By maximum likelihood. For each location the best shape and scale are known, so only it is searched."""
        values = np.asarray(scores, float)
        spread = max(float(values.std()), 1e-9 * (1 + abs(float(values.mean()))))
        locations = values.min() - spread * np.geomspace(1e-2, 1e2, 200)
        means = values.mean() - locations
        mean_logs = np.array([np.log(values - location).mean() for location in locations])
        gaps = np.maximum(np.log(means) - mean_logs, 1e-9)
        shapes = (3 - gaps + np.sqrt((gaps - 3) ** 2 + 24 * gaps)) / (12 * gaps)
        for _ in range(3):  # Newton's method on ln(shape) - digamma(shape) = gap
            shapes -= (np.log(shapes) - scipy.special.digamma(shapes) - gaps) / (
                1 / shapes - scipy.special.polygamma(1, shapes)
            )
        scales = means / shapes
        best = np.argmax((shapes - 1) * mean_logs - shapes - scipy.special.gammaln(shapes) - shapes * np.log(scales))
        typical = locations[best] + scales[best] * scipy.special.gammaincinv(shapes[best], 0.5)
        return cls(typical=typical, shape=shapes[best], location=locations[best], scale=scales[best])

    def at(self, rate: float) -> float:
        return self.location + self.scale * float(scipy.special.gammainccinv(self.shape, rate))


def rate_for_each(rate: float, segments: int) -> float:
    """The rate at which to flag segments so that any of this many is flagged at `rate`."""
    return float(-np.expm1(np.log1p(-rate) / segments))
