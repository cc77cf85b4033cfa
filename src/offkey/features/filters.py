"""Keeping a model from hearing some frequencies at all, whatever its method."""

from functools import lru_cache
from typing import TypeAlias

import numpy as np
from numpy import fft

from offkey.arrays import Floats
from offkey.features.spectra import fast_length

Range: TypeAlias = tuple[float, float]  # in Hz

FILTER_SECONDS = 0.125  # what a segment loses. A longer filter would have steeper edges

_KAISER_BETA = 8.0  # 80 dB down in a stop band
_EDGE_HZ = 20.0  # half the width of an edge. It lies outside the range, all of which is stopped


def without(samples: Floats, sample_rate: int, ranges: tuple[Range, ...]) -> Floats:
    """The sound outside `ranges`, less the two ends, where a loud tone that is cut off would ring through."""
    taps = _taps(sample_rate, ranges)
    length = fast_length(len(samples))
    return fft.irfft(fft.rfft(samples, length) * fft.rfft(taps, length), length)[len(taps) - 1 : len(samples)]


@lru_cache(maxsize=16)
def _taps(sample_rate: int, ranges: tuple[Range, ...]) -> Floats:
    """By the window method."""
    half = round(FILTER_SECONDS * sample_rate / 2)
    hertz = fft.rfftfreq(32 * half, 1 / sample_rate)
    gains = np.ones(len(hertz))
    for low, high in ranges:
        gains[(low - _EDGE_HZ <= hertz) & (hertz <= high + _EDGE_HZ)] = 0
    ideal = np.roll(fft.irfft(gains), half)[: 2 * half + 1]
    return (ideal * np.kaiser(len(ideal), _KAISER_BETA)).astype(np.float32)
