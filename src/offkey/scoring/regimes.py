"""The ways of running in a machine's normal sound, and the segments that belong to none.

The segments are split in two, again and again, wherever a direction in which they vary shows a clear gap. Segments that
are then far from the rest of their part are a small regime if enough have strayed in the same way, and outliers if not.
"""

from dataclasses import dataclass

import numpy as np

from offkey.arrays import Flags, Floats, Integers
from offkey.features.spectra import detail
from offkey.features.views import Views
from offkey.scoring.references import squared_distances

OUTLIER = -2  # in place of a regime's number
SMALL_SHARE = 0.08  # of the segments: a regime with fewer may be a fault, and is named

_FEWEST_IN_A_PART = 8
_GAP = 3.0  # times the spread on its two sides together; an even spread of values gives 1.7, and a sine wave 2.1
_DIRECTIONS = 3  # the principal components that are searched for a gap
_FAR = 6.0  # robust deviations. Lower, and healthy segments are left out; higher, and faulty ones are learned
_ISOLATED = 2.5  # times the remoteness that all but `SMALL_SHARE` of the segments stay within
_ALIKE = 0.7  # the cosine above which two far segments have strayed in the same way
DESCRIPTORS = ("spectrum", "peaks", "rhythm", "level")
_LEAST_SPREAD_DB = 0.2
_ONE_UNITS_SHARE = 0.75  # of a regime: with more, too little is left of it when that unit is held out

# A regime takes this share of the segments, within these bounds. Fewer are more likely a passing fault.
_FEWEST_SHARE, _FEWEST_BOUNDS = 0.015, (3, 16)
_FEWEST_TO_TELL = 20  # with fewer segments, too little is known of a regime to call one of them an outlier


@dataclass(frozen=True, eq=False)
class Grouping:
    regimes: Integers  # for each segment: 0 for the commonest regime, 1 for the next, and so on, or `OUTLIER`
    remoteness: Floats  # how far each lies from enough others, in robust deviations


def find_regimes(views: Views, vouched_for: Flags) -> Grouping:
    """`views` has a row for each segment. One that the user has `vouched_for` as normal is never an outlier."""
    count = len(vouched_for)
    fewest = np.clip(np.ceil(_FEWEST_SHARE * count), *_FEWEST_BOUNDS)
    outlines = [detail(views["spectrum"]).clip(0), views["spectrum"], views["peaks"], views["rhythm"], views["level"]]
    parts = _parts(outlines, np.arange(count), max(_FEWEST_IN_A_PART, round(SMALL_SHARE * count)))
    groups, remoteness, bearings = np.zeros(count, int), np.zeros(count), []
    for number, rows in enumerate(parts):
        groups[rows] = number
        remoteness[rows], bearing = _departures({name: views[name][rows] for name in DESCRIPTORS})
        remoteness[rows] *= (len(rows) >= _FEWEST_TO_TELL) | vouched_for[rows]
        bearings.append(bearing)
    far = np.flatnonzero(remoteness > _FAR)
    directions = np.vstack(bearings)[np.argsort(np.concatenate(parts))][far]
    # Where many segments stray a little, so will fresh ones, and leaving them out would only bring false alarms.
    isolated = remoteness > _ISOLATED * np.quantile(remoteness, 1 - SMALL_SHARE)
    kept = np.ones(count, bool)
    for number, alike in enumerate(_connected(directions @ directions.T > _ALIKE), 1):
        rows = far[alike]
        if len(rows) < fewest:
            rows = rows[isolated[rows] | vouched_for[rows]]
            kept[rows] = vouched_for[rows]
        groups[rows] += number * len(parts)  # still apart by the part that they strayed from
    regimes = np.full(count, OUTLIER)
    regimes[kept] = numbered_by_size(groups[kept])
    return Grouping(regimes, remoteness)


def across_units(regimes: Integers, units: Integers, spectra: Floats) -> Integers:
    """Without the regimes that are one unit's own sound: a new unit would not have them, so they are variation.

    Each joins the nearest regime that units share. A small one stays apart, since that unit may be faulty.
    """
    own: list[int] = []
    shared: list[int] = []
    for regime in np.unique(regimes[regimes >= 0]).tolist():
        names, sizes = np.unique(units[regimes == regime], return_counts=True)
        if sizes.sum() >= SMALL_SHARE * len(regimes):
            is_own = names[sizes.argmax()] != 0 and sizes.max() > _ONE_UNITS_SHARE * sizes.sum()
            (own if is_own else shared).append(regime)
    if not own:
        return regimes
    hosts, joined = shared or own[:1], regimes.copy()
    means = np.array([spectra[regimes == each].mean(axis=0) for each in hosts])
    for regime in own:
        rows = regimes == regime
        joined[rows] = hosts[np.square(means - spectra[rows].mean(axis=0)).sum(axis=1).argmin()]
    joined[joined >= 0] = numbered_by_size(joined[joined >= 0])
    return joined


def numbered_by_size(groups: Integers) -> Integers:
    _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-sizes, kind="stable"))[members]


def _parts(outlines: list[Floats], rows: Integers, fewest: int) -> list[Integers]:
    if len(rows) < 2 * fewest:
        return [rows]
    gaps = [_clearest_gap(values, fewest) for vectors in outlines for values in _principal_components(vectors[rows])]
    clarity, below = max(gaps, key=lambda gap: gap[0])
    if clarity < _GAP:
        return [rows]
    return _parts(outlines, rows[below], fewest) + _parts(outlines, rows[~below], fewest)


def _principal_components(vectors: Floats) -> Floats:
    """(directions, rows), each in dB along a unit vector. By subspace iteration, which is quicker than a whole SVD."""
    centred = vectors - vectors.mean(axis=0)
    directions = np.random.default_rng(0).normal(size=(centred.shape[1], _DIRECTIONS)).astype(np.float32)
    for _ in range(8):
        directions = np.linalg.qr(centred.T @ (centred @ directions))[0]
    return (centred @ directions).T


def _clearest_gap(values: Floats, fewest: int) -> tuple[float, Flags]:
    """Its clarity, and the values below it.

    Each side is judged by the 2 * `fewest` values next to the gap, so that further groups beyond them do not blur it.
    """
    ordered = np.sort(values)
    padded = np.r_[np.full(fewest, np.nan), ordered, np.full(fewest, np.nan)]
    places = np.arange(fewest, len(values) - fewest + 1)
    sides = np.lib.stride_tricks.sliding_window_view(padded, 2 * fewest)
    lower, upper = sides[places - fewest], sides[places + fewest]
    spreads = np.nanstd(lower, axis=1) + np.nanstd(upper, axis=1) + _LEAST_SPREAD_DB
    clarity = (np.nanmean(upper, axis=1) - np.nanmean(lower, axis=1)) / spreads
    return float(clarity.max()), values < ordered[places[clarity.argmax()]]


def _departures(views: Views) -> tuple[Floats, Floats]:
    """Each row's remoteness, in the descriptor where that is greatest; and its direction from the middle."""
    count = len(views["level"])
    company = int(np.clip(np.ceil(SMALL_SHARE * count), 2, count - 1))
    deviations, offsets = [], []
    for vectors in views.values():
        centred = vectors - np.median(vectors, axis=0)
        scaled = centred / (np.median(np.abs(centred), axis=0) + _LEAST_SPREAD_DB) / np.sqrt(vectors.shape[1])
        to_company = np.sqrt(np.partition(squared_distances(scaled), company, axis=1)[:, company])
        centre = np.median(to_company)
        spread = max(1.4826 * np.median(np.abs(to_company - centre)), 0.1 * centre, 0.5 / np.sqrt(vectors.shape[1]))
        deviations.append((to_company - centre) / spread)
        offsets.append(scaled / spread)
    directions = np.hstack(offsets)
    return np.max(deviations, axis=0), directions / (np.linalg.norm(directions, axis=1, keepdims=True) + 1e-9)


def _connected(links: Flags) -> list[Integers]:
    """The sets of rows that a chain of links joins."""
    groups: list[Integers] = []
    left = np.ones(len(links), bool)
    while left.any():
        group = np.arange(len(links)) == left.argmax()
        while (wider := links[group].any(axis=0) | group).sum() > group.sum():
            group = wider
        groups.append(np.flatnonzero(group))
        left &= ~group
    return groups
