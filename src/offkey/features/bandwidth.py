"""How high a recording's sound really reaches, whatever its sample rate says."""

import numpy as np

from offkey.arrays import Floats
from offkey.features.spectra import decibels

# Resamplers and codecs each roll off in their own way near the top. Views keep to this share of the band.
USABLE_SHARE = 0.875

_STEPS_IN_OCTAVE = 12
_CLIFF_DB = 18.0  # within a third of an octave; the sound of a machine falls far more gently
_LOWEST_CLIFF_HZ = 1500.0

# A filter leaves next to nothing above its cliff, where a machine's resonance leaves the room and the microphone.
_EMPTY_DB = -90.0  # as white noise; the noise of 16 bits is -101 dB, and -96 with dither
_EMPTY_BELOW_SHOULDER_DB = 55.0


def bandwidth(mean_power: Floats, sample_rate: int) -> float:
    """Where a low-pass filter cut the sound off, or else half the sample rate. `mean_power` is of one frame."""
    top, edge = sample_rate / 2, cliff(mean_power, sample_rate)
    if edge == top:
        return top
    first = round(edge / top * (len(mean_power) - 1))
    as_white = decibels(mean_power) - 10 * np.log10(3 / 4 * (len(mean_power) - 1))
    shoulder, above = np.median(as_white[first * 3 // 4 : first]), np.quantile(as_white[first:], 0.25)
    return edge if above < max(_EMPTY_DB, shoulder - _EMPTY_BELOW_SHOULDER_DB) else top


def cliff(mean_power: Floats, sample_rate: int) -> float:
    """The frequency at which a spectrum falls steeply and for good, or else half the sample rate."""
    top = sample_rate / 2
    steps = int(_STEPS_IN_OCTAVE * np.log2(top / _LOWEST_CLIFF_HZ)) + 5
    if steps < 7:
        return top
    edges = top * 2.0 ** (np.arange(-steps, 1) / _STEPS_IN_OCTAVE)
    bins = (edges / top * (len(mean_power) - 1)).astype(int)
    levels = np.add.reduceat(decibels(mean_power[: bins[-1]]), bins[:-1]) / np.diff(bins).clip(1)
    loudest_above = np.maximum.accumulate(levels[::-1])[::-1]
    shoulder = np.minimum(levels[:-5], levels[1:-4])  # two steps wide, so that a tone is no shoulder
    cliffs = np.flatnonzero(shoulder - loudest_above[5:] > _CLIFF_DB)
    if not len(cliffs):
        return top
    first = cliffs[0]
    fallen = first + np.argmax(loudest_above[first:] < shoulder[first] - _CLIFF_DB / 3)
    return float(np.sqrt(edges[fallen] * edges[fallen + 1]))
