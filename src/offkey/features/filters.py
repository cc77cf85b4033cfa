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
EDGE_HZ = 20.0  # half the width of an edge. It lies outside the range, all of which is stopped


def without(samples: Floats, sample_rate: int, ranges: tuple[Range, ...], time_scale: float = 1.0) -> Floats:
    """The sound outside `ranges`, less the two ends, where a loud tone that is cut off would ring through.

    The filter is `time_scale` times as long as usual, and its edges are that much steeper.
    """
    taps = _taps(sample_rate, ranges, time_scale)
    length = fast_length(len(samples))
    return fft.irfft(fft.rfft(samples, length) * fft.rfft(taps, length), length)[len(taps) - 1 : len(samples)]


@lru_cache(maxsize=16)
def _taps(sample_rate: int, ranges: tuple[Range, ...], time_scale: float) -> Floats:
    """By the window method."""
    half, edge = round(FILTER_SECONDS * time_scale * sample_rate / 2), EDGE_HZ / time_scale
    hertz = fft.rfftfreq(32 * half, 1 / sample_rate)
    gains = np.ones(len(hertz))
    for low, high in ranges:
        gains[(low - edge <= hertz) & (hertz <= high + edge)] = 0
    ideal = np.roll(fft.irfft(gains), half)[: 2 * half + 1]
    return (ideal * np.kaiser(len(ideal), _KAISER_BETA)).astype(np.float32)
