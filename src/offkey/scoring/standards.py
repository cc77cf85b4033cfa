"""Which references a segment is held to, so that each regime is judged by its own variation.

Regimes share a standard, and with it a covariance, only if that blunts none of them. A regime that is too small to
show how it varies is a guest of the standard that sounds most like it: it is normal, but stays out of the covariance.
"""

from collections.abc import Mapping

import numpy as np
from pydantic import BaseModel, Field

from offkey.arrays import Floats, Integers
from offkey.features.segment import once
from offkey.features.spectra import detail
from offkey.features.views import Axis
from offkey.scoring.microphone import moved_neighbourhood
from offkey.scoring.neighbourhood import GAIN_DRIFT_DB, Neighbourhood
from offkey.scoring.references import STOP, References, squared_distances
from offkey.scoring.room_floor import RoomFloor
from offkey.scoring.tone import ToneFit

_FEWEST_IN_A_HOST = 12  # segments
# How many times wider a shared variance may be than a regime's own. Below this, the larger sample gains more.
_MOST_BLUNTING = 3.0
_OWN_TONES = 1.4  # times as far from the other regimes as from itself, in spectral detail


class Members(BaseModel, frozen=True):
    """The regimes of one standard."""

    hosts: list[int] = Field(min_length=1)
    guests: list[int] = []


def group_regimes(references: References, axes: Mapping[str, Axis]) -> list[Members]:
    """The standard with the commonest regime comes first."""
    running = references.regimes != STOP
    bands = (references.take(running & (references.bands == each)) for each in np.unique(references.bands[running]))
    return sorted((each for band in bands for each in _group_in_band(band, axes)), key=lambda each: each.hosts[0])


def _group_in_band(running: References, axes: Mapping[str, Axis]) -> list[Members]:
    regimes = np.unique(running.regimes)
    sizes = np.bincount(running.regimes, running.typical)[regimes]
    is_host = sizes >= min(_FEWEST_IN_A_HOST, sizes.max())
    floor = RoomFloor(axes, float(np.median(running.views["level"])))
    views = [floor.under(name, running.views[name]) for name in ("spectrum", "peaks", "rhythm")]

    def log_variances(regimes: list[int]) -> Floats:
        rows = np.isin(running.regimes, regimes)
        return np.array([np.log(vectors[rows].var(axis=0) + GAIN_DRIFT_DB**2).mean() for vectors in views])

    def blunts(regimes: list[int]) -> bool:
        narrowest = np.min([log_variances([each]) for each in regimes], axis=0)
        return bool(np.any(log_variances(regimes) - narrowest > np.log(_MOST_BLUNTING)))

    def shape(regimes: list[int]) -> Floats:
        spectrum = views[0][np.isin(running.regimes, regimes)].mean(axis=0)
        return spectrum - spectrum.mean()

    hosts: list[list[int]] = []
    for regime in regimes[is_host].tolist():
        if shared := next((each for each in hosts if not blunts([*each, regime])), None):
            shared.append(regime)
        else:
            hosts.append([regime])
    shapes = np.array([shape(each) for each in hosts])
    guests: list[list[int]] = [[] for _ in hosts]
    for regime in regimes[~is_host].tolist():
        guests[np.square(shapes - shape([regime])).sum(axis=1).argmin()].append(regime)
    return [Members(hosts=own, guests=others) for own, others in zip(hosts, guests, strict=True)]


class Standard:
    def __init__(self, references: References, members: Members, axes: Mapping[str, Axis]) -> None:
        own = np.isin(references.regimes, members.hosts + members.guests)
        self.references = references = references if own.all() else references.part(own)
        guests = np.isin(references.regimes, members.guests)
        level = float(np.median(references.views["level"][~guests]))
        self.neighbourhood = Neighbourhood(references.views, guests, RoomFloor(axes, level))
        # Each condition has a spread of its own, among the hosts and in each guest.
        pairs = np.column_stack([np.where(guests, references.regimes, -1), references.conditions])
        self.groups: Integers = np.unique(pairs, axis=0, return_inverse=True)[1].ravel()

    @once
    def strata(self) -> Integers:
        """For each row, the part of the standard that must never be held out whole.

        That is each group, and each regime with tones of its own, such as a speed that was heard on one day only.
        Regimes that differ less are what days and their backgrounds do, and fresh sound will differ as much.
        """
        regimes, strata = self.references.regimes, self.groups.copy()
        if len(set(regimes)) > 1:
            squares = squared_distances(detail(self.references.views["spectrum"])) + np.diag(
                np.full(len(regimes), np.inf)
            )
            for regime in np.unique(regimes):
                own = regimes == regime
                among, to_others = (np.median(squares[np.ix_(own, rows)].min(axis=1)) for rows in (own, ~own))
                strata[own] += (regime + 1) * len(regimes) * (to_others > _OWN_TONES**2 * among)
        return np.unique(strata, return_inverse=True)[1]

    @once
    def tone(self) -> ToneFit:
        return ToneFit(self.neighbourhood)

    @once
    def moved(self) -> Neighbourhood:
        return moved_neighbourhood(self.neighbourhood)
