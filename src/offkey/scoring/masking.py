"""What a neighbour leaves behind once it is cancelled: the machine gets the benefit of the doubt, and no more."""

from collections.abc import Mapping

import numpy as np

from offkey.arrays import Floats
from offkey.features.edits import Equalised
from offkey.features.segment import Segment
from offkey.features.views import SegmentViews, Views, axes

_LEFT = 1.3  # times the unpredictable share of what was cancelled may still be there
_LEAST_LEFT = 0.05
_PEAKS_LEFT = 3.0  # times as much in the loudest frames, since cancelling goes by the average
_ERROR_DB = 0.25  # either way, where as much was cancelled as remains
_MASKED_DB = {"flux": 3.0, "rhythm": 6.0}  # how far these views may be off where the neighbour covers all
_NEAREST = 4


def beside_neighbour(
    cleaned: SegmentViews, foreign: Segment, unpredictable: float, normal: Mapping[str, Floats]
) -> SegmentViews:
    """The `cleaned` views, each moved toward the `normal` ones as far as a trace of the `foreign` sound explains."""
    removed, segment = cleaned.of(foreign), cleaned.segment
    left = max(_LEFT * unpredictable / max(1 - unpredictable, 0.1), _LEAST_LEFT)
    known: Views = {}
    covered: Views = {}
    for name in axes(segment.sample_rate, segment.band, segment.whole_seconds).keys() & normal.keys():
        ratio = 10 ** ((removed[name] - cleaned[name]) / 10)
        covered[name] = np.minimum(left * (_PEAKS_LEFT if name == "peaks" else 1) * ratio, 1)
        error = _ERROR_DB * np.sqrt(ratio)
        known[name] = _toward(normal[name], cleaned[name], error, error - 10 * np.log10(1.000_001 - covered[name]))
    for name in _MASKED_DB.keys() & normal.keys():
        bands = covered["peaks"].reshape(2 if name == "rhythm" else len(covered["peaks"]), -1).mean(axis=1)
        doubt = _MASKED_DB[name] * np.repeat(bands, len(cleaned[name]) // len(bands)) ** 2
        known[name] = _toward(normal[name], cleaned[name], doubt, doubt)
    correction, hertz = (
        known["spectrum"] - cleaned["spectrum"],
        axes(segment.sample_rate, segment.band, segment.whole_seconds)["spectrum"].hertz,
    )
    return cleaned.of(Equalised(segment, lambda at: np.interp(at, hertz, correction)), known)


def _toward(normal: Floats, vector: Floats, up: Floats, down: Floats) -> Floats:
    """`vector`, moved by at most `up` and `down` toward the normal vectors that it can come nearest to."""
    gaps = normal - vector
    beyond = gaps - np.clip(gaps, -down, up)
    nearest = np.argsort(np.square(beyond).sum(axis=1) + 0.1 * np.square(gaps).sum(axis=1))[:_NEAREST]
    return (vector + np.clip(gaps[nearest].mean(axis=0), -down, up)).astype(np.float32)
