"""The normal sound that a segment is compared with."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from offkey.arrays import Floats
from offkey.datasets.reading import Stretch
from offkey.datasets.recording import Recording
from offkey.features.segment import Segment
from offkey.features.views import spectrum
from offkey.model.model import Model
from offkey.scoring.references import STOP, References

_NEAREST, _PEERS = 6, 32
_SAME_DB = 0.2  # a recording that differs from its stored spectrum by more has been replaced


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


def find_example(model: Model, machine: str, normal: Normal) -> tuple[Stretch, Segment] | None:
    """The nearest training recording that is still where it was, and still holds the same sound."""
    nearest, input_rate = normal.nearest, model.machine(machine).input_rate
    for file, start, known in zip(nearest.files, nearest.starts.tolist(), nearest.views["spectrum"], strict=True):
        recording = Recording(
            str(file), machine, start=start, end=start + model.front_end.seconds, input_rate=input_rate
        )
        try:
            stretch = next(model.stretches(recording)) if recording.path.is_file() else None
        except OSError:  # a folder that this user may not enter
            continue
        if isinstance(stretch, Stretch) and not model.front_end.is_too_short(stretch):
            segment = model.front_end.segment(stretch)
            if np.abs(spectrum(segment) - known).mean() < _SAME_DB:
                return stretch, segment
    return None
