"""A recording of the normal sound that a segment is compared with."""

import numpy as np

from offkey.datasets.reading import Stretch
from offkey.datasets.recording import Recording
from offkey.features.segment import Segment
from offkey.features.views import spectrum
from offkey.model.model import Model
from offkey.scoring.normal import Normal

_SAME_DB = 0.2  # a recording that differs from its stored spectrum by more has been replaced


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
