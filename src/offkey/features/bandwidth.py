"""How high a recording's sound really reaches, whatever its sample rate says."""

import numpy as np

from offkey.arrays import Floats
from offkey.features.spectra import decibels

# Resamplers and codecs each roll off in their own way near the top. Views keep to this share of the band.
USABLE_SHARE = 0.875

_STEPS_IN_OCTAVE = 12
_CLIFF_DB = 18.0  # within a third of an octave; the sound of a machine falls far more gently
_LOWEST_CLIFF_HZ = 1500.0


def bandwidth(mean_power: Floats, sample_rate: int) -> float:
    """The frequency of the cliff that a low-pass filter left in a spectrum, or else half the sample rate."""
    top = sample_rate / 2
    steps = int(_STEPS_IN_OCTAVE * np.log2(top / _LOWEST_CLIFF_HZ)) + 5
    if steps < 7:
        return top
    edges = top * 2.0 ** (np.arange(-steps, 1) / _STEPS_IN_OCTAVE)
    bins = (edges / top * (len(mean_power) - 1)).astype(int)
    levels = np.add.reduceat(decibels(mean_power[: bins[-1]]), bins[:-1]) / np.diff(bins)
    loudest_above = np.maximum.accumulate(levels[::-1])[::-1]
    shoulder = np.minimum(levels[:-5], levels[1:-4])  # two steps wide, so that a tone is no shoulder
    cliffs = np.flatnonzero(shoulder - loudest_above[5:] > _CLIFF_DB)
    if not len(cliffs):
        return top
    first = cliffs[0]
    fallen = first + np.argmax(loudest_above[first:] < shoulder[first] - _CLIFF_DB / 3)
    return float(np.sqrt(edges[fallen] * edges[fallen + 1]))
