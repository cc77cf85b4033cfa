"""What a model keeps of one machine's normal sound."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from offkey.arrays import Flags, Floats, Integers

MAX_REFERENCES = 1024  # for each machine
STOP = -1  # in place of a regime. Only models of format 1 hold such references

_RARE_SHARE = 0.25  # of the references, once there are too many
_FEWEST_TO_COMPARE = 16  # frequencies: with fewer, two takes can be as alike as copies by chance
_EXACT_COPY = 1e-8  # squared decibels


@dataclass(frozen=True, eq=False)
class References:
    """A row for each normal segment, in the order of recording."""

    views: Mapping[str, Floats]  # (rows, length) under each name
    files: np.ndarray  # absolute paths, or the names of arrays
    starts: Floats  # seconds into the file
    batches: Integers  # 0 for training, then one more for each update
    conditions: Integers  # each domain of each batch is one
    typical: Flags  # false for those that thinning kept for being rare: they are no fair sample
    seen: Flags  # whether a network trained on it
    days: Integers  # of its recording, as `date.toordinal` counts; 0 where that is unknown
    regimes: Integers  # its way of running, counted from the commonest, or `STOP`
    operating_points: np.ndarray  # the plant's `condition` for it, as text; empty where that is unknown
    bands: Integers  # of neighbouring operating points. No regime reaches over two
    units: Integers  # the same number for all rows of one unit; 0 where the machine is not one of several units

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def unit_count(self) -> int:
        return int(np.count_nonzero(np.unique(self.units)))

    @property
    def has_operating_points(self) -> bool:
        return bool(np.any(self.operating_points != ""))

    def columns(self) -> dict[str, np.ndarray]:
        """Everything but the views."""
        return {field.name: getattr(self, field.name) for field in fields(self)[1:]}

    def take(self, rows: Integers | Flags) -> Self:
        views = {name: vectors[rows] for name, vectors in self.views.items()}
        return type(self)(views, **{name: column[rows] for name, column in self.columns().items()})

    def part(self, rows: Flags) -> Self:
        """As `take`, but it holds no second copy of the views."""
        return type(self)(_SomeRows(self.views, rows), **{name: each[rows] for name, each in self.columns().items()})

    def followed_by(self, later: Self) -> Self:
        def join(first: Mapping[str, np.ndarray], second: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
            return {name: np.concatenate([array, second[name]]) for name, array in first.items()}

        return type(self)(join(self.views, later.views), **join(self.columns(), later.columns()))


class _SomeRows(Mapping[str, Floats]):
    def __init__(self, views: Mapping[str, Floats], rows: Flags) -> None:
        self._views, self._rows = views, rows

    def __getitem__(self, name: str) -> Floats:
        return self._views[name][self._rows]

    def __contains__(self, name: object) -> bool:
        return name in self._views

    def __iter__(self) -> Iterator[str]:
        return iter(self._views)

    def __len__(self) -> int:
        return len(self._views)


def squared_distances(vectors: Floats) -> Floats:
    """Between every two rows."""
    centred = vectors - vectors.mean(axis=0, dtype=float)
    products = centred @ centred.T
    return (products.diagonal()[:, None] + products.diagonal() - 2 * products).clip(0)


def repeats(spectra: Floats, frames: float) -> Flags:
    """Which spectra are copies of earlier ones, perhaps at another gain or through a codec.

    Two takes of even the steadiest noise differ by 6 dB / sqrt(frames) at each frequency, and copies by far less.
    """
    shapes = spectra - spectra.mean(axis=1, keepdims=True)
    limit = 2.4**2 / frames if shapes.shape[1] >= _FEWEST_TO_COMPARE else _EXACT_COPY
    alike = squared_distances(shapes) / shapes.shape[1] < limit
    return np.tril(alike, -1).any(axis=1)


def thin(references: References, limit: int = MAX_REFERENCES) -> tuple[Integers, Flags]:
    """The rows to keep, and which of all rows are still typical.

    Every condition has the same right to evenly spread rows. The rest go to whatever lies farthest from those.
    """
    if len(references) <= limit:
        return np.arange(len(references)), references.typical
    groups = [
        np.flatnonzero((references.conditions == condition) & references.typical)
        for condition in np.unique(references.conditions)
    ]
    even, room = np.zeros(len(references), bool), round(limit * (1 - _RARE_SHARE))
    for index, rows in enumerate(sorted(groups, key=len)):
        count = min(len(rows), room // (len(groups) - index))
        even[rows[np.linspace(0, len(rows) - 1, count).round().astype(int)]] = True
        room -= count
    return _add_farthest(_outline(references.views), even, limit), even


def _outline(views: Mapping[str, Floats]) -> Floats:
    """A short vector that tells conditions apart."""
    spectra = views["spectrum"]
    edges = np.unique(np.geomspace(1, spectra.shape[1], 96).astype(int)) - 1
    bands = np.add.reduceat(spectra, edges, axis=1) / np.diff(edges, append=spectra.shape[1])
    outline = np.hstack([bands, views["peaks"]], dtype=np.float32)
    return outline - outline.mean(axis=0)


def _add_farthest(vectors: Floats, chosen: Flags, limit: int) -> Integers:
    chosen, norms = chosen.copy(), np.square(vectors).sum(axis=1)

    def nearest_of(rows: Integers) -> Floats:
        return (norms[rows, None] - 2 * vectors[rows] @ vectors.T).min(axis=0) + norms

    gaps = np.full(len(vectors), np.inf)
    for rows in np.split(np.flatnonzero(chosen), range(64, chosen.sum(), 64)):
        gaps = np.minimum(gaps, nearest_of(rows)) if len(rows) else gaps
    for _ in range(limit - chosen.sum()):
        farthest = np.where(chosen, -np.inf, gaps).argmax()
        chosen[farthest] = True
        gaps = np.minimum(gaps, nearest_of(np.array([farthest])))
    return np.flatnonzero(chosen)
