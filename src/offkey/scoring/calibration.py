"""What scores are like for normal sound, learned by holding each part of it out in turn."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from math import sqrt
from typing import TypeAlias

import numpy as np
from pydantic import BaseModel, Field, PositiveFloat

from offkey.arrays import Flags, Floats, Integers
from offkey.features.views import Axis, Views
from offkey.parallel import single_threaded_blas
from offkey.scoring.holding_out import blocks, with_whole_units
from offkey.scoring.microphone import BROAD_WEIGHTS
from offkey.scoring.neighbourhood import Neighbourhood
from offkey.scoring.references import STOP, References
from offkey.scoring.standards import Members, Standard, group_regimes
from offkey.scoring.thresholds import Gamma, Tail
from offkey.scoring.tone import ToneFit

OWN_SCORE = "score"  # the view that holds a published method's own score
DISTANCE = "distance"  # the usual back end

_LEAST_SPREAD = 0.01
_LEAST_SPREAD_ON_A_LINE = 0.2  # single numbers lie so densely that nearly all their distances are zero
_LEAST_TAIL_SCALE = 0.4
_MARGIN = 15.0  # spreads, over the square of the number of clips: it matters for three, and hardly for ten
_WIDEST_REACH = 4.0
_LEAST_CHANCE, _MOST_CHANCE = 0.2, 0.85
_BROKEN_RHYTHM = 4.5  # a cut breaks a rhythm, which then strays this much farther than by chance
_DISTINCT = 0.5  # in some view, a small regime lies this near to itself against its distance from the hosts


class ViewScale(BaseModel, frozen=True, allow_inf_nan=False):
    centre: float
    spread: PositiveFloat
    reach: list[PositiveFloat] = Field(min_length=1)  # of each of the standard's groups
    chance: float = Field(default=1.0, ge=0)  # how much of a squared distance would average out in longer sound

    def deviation(self, square: float, group: int, share: float = 1.0) -> float:
        """Of a squared distance. An average over only a `share` of a segment strays farther by chance."""
        distance = sqrt(square / (1 + self.chance * max(1 / share - 1, 0)))
        return (distance / self.reach[group] - self.centre) / self.spread


Scales: TypeAlias = dict[str, ViewScale]  # of the views that are compared


class Yardstick(BaseModel, frozen=True):
    """One way to turn distances into a raw score, and what normal sound scores by it."""

    scales: list[Scales] = []  # for each standard; none where a method has its own score
    threshold: Tail | Gamma = Field(discriminator="kind")


class Calibration(Yardstick, frozen=True, allow_inf_nan=False):
    """The yardstick for sound as it is heard, and those for sound that has shifted."""

    backend: str = DISTANCE
    standards: list[Members] = []  # none under a paper's recipe, or with another back end
    offsets: list[float] = []  # what each condition adds to a method's own score
    remainder: Yardstick | None = None  # once gain and tone are undone
    broad: Yardstick | None = None  # through a microphone that has moved

    @property
    def compared(self) -> list[str]:
        """The views whose distances make up a score. There are none where a network gives the score."""
        return list(self.scales[0]) if self.scales else []


def fuse(deviations: Floats) -> Floats:
    """A soft maximum over the first axis: one clear view is enough, and several faint ones add up."""
    return np.logaddexp.reduce(deviations, axis=0) - np.log(len(deviations))


def calibrate_distances(
    references: References, axes: Mapping[str, Axis], weights: Mapping[str, float], learned: Collection[str] = ()
) -> Calibration:
    """For the views that have `weights`, of which the `learned` ones come from networks."""
    grouped = group_regimes(references, axes)
    standards = [Standard(references, members, axes) for members in grouped]
    # Undoing the gain erases `level`. A network may be deaf to what a fit leaves, so it does not judge that alone.
    of_remainder = {name: weight for name, weight in weights.items() if name != "level"}
    of_remainder |= {} if "lines" in weights else {"spectrum": 1.0}
    heard, remainders = [], []
    with single_threaded_blas():
        for standard in standards:
            as_heard, undone = _held_out_heard_and_undone(standard, weights, of_remainder)
            heard.append(_scales(as_heard, standard, weights, learned))
            remainders.append(_scales(undone, standard, of_remainder, learned))
    return Calibration(
        **dict(_yardstick(heard)), standards=grouped, remainder=_yardstick(remainders), broad=_broad(standards)
    )


def calibrate_own_score(references: References, axes: Mapping[str, Axis]) -> Calibration:
    """A published method keeps its score. Only a condition that an update added has it lowered."""
    offsets = np.zeros(references.conditions.max() + 1)
    references = references.take(references.regimes != STOP)
    scores = references.views[OWN_SCORE][:, 0].astype(float)
    scores[references.seen] += optimism(scores, references)
    added = references.batches > 0
    usual, spread = centre_and_spread(scores[~added], least_spread=0)
    for condition in set(references.conditions[added]):
        own_centre, own_spread = centre_and_spread(scores[references.conditions == condition], spread)
        offsets[condition] = max(0, own_centre - usual + 3 * (own_spread - spread))
    held_out = (scores - offsets[references.conditions])[references.typical]
    threshold = Tail.fit(held_out, least_scale=1e-6 * (1 + abs(usual)))
    grouped = group_regimes(references, axes)
    return Calibration(
        threshold=threshold,
        standards=grouped,
        offsets=offsets.tolist(),
        remainder=Yardstick(threshold=threshold),
        broad=_broad([Standard(references, members, axes) for members in grouped]),
    )


def _broad(standards: Sequence[Standard]) -> Yardstick:
    parts = []
    with single_threaded_blas():
        for standard in standards:
            weights = {name: BROAD_WEIGHTS[name] for name in standard.moved.normal}
            squares = _no_distances(standard, weights)
            for held, views, rest in _turns(standard, standard.moved):
                squares[:, held[:, None] & ~held] = np.reshape(rest.squares(views, weights), (len(weights), -1))
            parts.append(_scales(squares, standard, weights))
    return _yardstick(parts)


def _held_out_heard_and_undone(
    standard: Standard, names: Collection[str], undone_names: Collection[str]
) -> tuple[Floats, Floats]:
    """(views, rows, rows): the squared distance from each row to those outside its block, before and after a fit."""
    heard, undone = _no_distances(standard, names), _no_distances(standard, undone_names)
    for held, views, rest in _turns(standard, standard.neighbourhood):
        across = held[:, None] & ~held
        heard[:, across] = np.reshape(rest.squares(views, names), (len(names), -1))
        tone = ToneFit(rest)
        views |= tone.undone(views, tone.fit(views))
        undone[:, across] = np.reshape(rest.squares(views, undone_names), (len(undone_names), -1))
    return heard, undone


def _no_distances(standard: Standard, names: Collection[str]) -> Floats:
    return np.full((len(names), len(standard.groups), len(standard.groups)), np.inf, np.float32)


def _turns(standard: Standard, neighbourhood: Neighbourhood) -> Iterator[tuple[Flags, Views, Neighbourhood]]:
    """For each block: its rows, their views, and all the other rows."""
    references = standard.references
    block = with_whole_units(blocks(standard.strata, references.days), references.units)
    if len(set(block[~neighbourhood.guests])) < 2:  # the host must never be held out whole
        block = blocks(neighbourhood.guests.astype(int))
    for number in np.unique(block):
        held = block == number
        yield held, {name: vectors[held] for name, vectors in neighbourhood.normal.items()}, neighbourhood.without(held)


def _scales(
    squares: Floats, standard: Standard, weights: Mapping[str, float], learned: Collection[str] = ()
) -> tuple[Scales, Floats]:
    """The scale of each view, and the raw scores of a fair sample of the held-out rows."""
    references = standard.references
    heard_as = standard.groups[squares.sum(axis=0).argmin(axis=1)]
    of_host = references.typical & ~standard.neighbourhood.guests
    distinct = _distinct_groups(squares, standard)
    scales, deviations = {}, []
    for (name, weight), own in zip(weights.items(), squares, strict=True):
        distances = np.sqrt(own.min(axis=1), dtype=float)
        if name in learned:
            distances[references.seen] *= np.exp(optimism(np.log(distances + 1e-6), references))
        least_spread = _LEAST_SPREAD if references.views[name].shape[1] > 1 else _LEAST_SPREAD_ON_A_LINE
        reach = np.where(distinct, _reach(distances, heard_as, standard, least_spread), 1)
        centre, spread = centre_and_spread((distances / reach[heard_as])[of_host], least_spread)
        chance = _BROKEN_RHYTHM if name == "rhythm" else _chance(centre, spread, references.views[name].shape[1])
        scales[name] = ViewScale(centre=centre, spread=spread / weight, reach=reach.tolist(), chance=chance)
        deviations.append(list(map(scales[name].deviation, distances**2, heard_as)))
    return scales, fuse(np.array(deviations))[references.typical]


def _yardstick(standards: Sequence[tuple[Scales, Floats]]) -> Yardstick:
    scales, held_out = zip(*standards, strict=True)
    return Yardstick(scales=list(scales), threshold=Tail.fit(np.concatenate(held_out), _LEAST_TAIL_SCALE))


def _chance(centre: float, spread: float, length: int) -> float:
    """Were all of it chance, a distance in this many elements would spread by 1 / sqrt(2 * length) of its centre."""
    return float(np.clip((centre / spread) ** 2 / (2 * length), _LEAST_CHANCE, _MOST_CHANCE))


def _distinct_groups(squares: Floats, standard: Standard) -> Flags:
    """Which groups may have a wider spread. Strays that only lean the same way may not, or faults would hide there."""
    references, guests = standard.references, standard.neighbourhood.guests
    distinct = np.ones(standard.groups.max() + 1, bool)
    for group in np.unique(standard.groups[guests & (references.conditions == 0)]):
        own = standard.groups == group
        among, to_hosts = (np.median(squares[:, own][:, :, rows].min(axis=2), axis=1) for rows in (own, ~guests))
        distinct[group] = np.any(among < _DISTINCT**2 * to_hosts)
    return distinct


def _reach(distances: Floats, heard_as: Integers, standard: Standard, least_spread: float) -> Floats:
    """How much farther apart each group's vectors lie than those of the best-known one.

    This is what makes three clips count as much as a thousand. The fewer there are, the wider the margin.
    """
    groups, typical = standard.groups, standard.references.typical
    best_known = np.bincount(groups, typical).argmax()
    centre, spread = centre_and_spread(distances[(groups == best_known) & typical], least_spread)
    reach = np.ones(groups.max() + 1)
    for group in set(groups) - {best_known}:
        if len(own := distances[(groups == group) & (heard_as == group) & typical]):
            usual = np.median(own) + _MARGIN * spread / len(own) ** 2
            reach[group] = np.clip((usual + spread) / (centre + spread), 1, _WIDEST_REACH)
    return reach


def optimism(values: Floats, references: References) -> float:
    """How much lower these are for the clips that a network trained on than for the others of its batch."""
    first = (references.batches == 0) & references.typical
    seen, unseen = values[first & references.seen], values[first & ~references.seen]
    return max(0.0, float(np.median(unseen) - np.median(seen))) if len(seen) and len(unseen) else 0.0


def centre_and_spread(distances: Floats, least_spread: float) -> tuple[float, float]:
    """Like a mean and a standard deviation, but a few faulty training clips move neither by much."""
    centre = float(np.median(distances))
    deviations = np.abs(distances - centre)
    spread = 1.2533 * float(np.minimum(deviations, 8 * np.quantile(deviations, 0.75)).mean())
    return centre, max(spread, least_spread)
