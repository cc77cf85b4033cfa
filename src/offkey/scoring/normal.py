"""The normal sound that a segment is compared with, to say how it differs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from offkey.arrays import Floats
from offkey.scoring.references import STOP, References

_NEAREST, _PEERS = 6, 32


@dataclass(frozen=True, eq=False)
class Normal:
    """The references that are most like one segment, the nearest first."""

    nearest: References  # their mean is what the segment should sound like
    peers: References  # more of them, which show how much normal sound varies

    @classmethod
    def like(cls, heard: Floats, references: References) -> Self:
        """By the shape of the spectrum, so that a change of gain does not pick the loudest ones."""
        spectra = references.views["spectrum"]
        order = np.argsort(_unlikeness(spectra, heard))
        order = order[references.regimes[order] != STOP]  # normal is how the machine runs
        # Those far from the very nearest are of another operating condition.
        apart = _unlikeness(spectra[order], spectra[order[0]])
        usual = np.sort(apart)[min(2, len(apart) - 1)]
        return cls(
            references.take(order[apart <= 1.6 * usual][:_NEAREST]),
            references.take(order[apart <= 2.5 * usual][:_PEERS]),
        )

    def mean(self, view: str) -> Floats:
        return self.nearest.views[view].mean(axis=0)


def _unlikeness(spectra: Floats, other: Floats) -> Floats:
    gaps = spectra - other
    gains = np.median(gaps, axis=1)
    return np.abs(gaps - gains[:, None]).mean(axis=1) + 0.03 * np.abs(gains)
