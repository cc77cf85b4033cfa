"""What explanations need to know of normal sound, beyond the views: how it pulses."""

from collections.abc import Callable

import numpy as np
from numpy import fft

from offkey.arrays import Floats, Integers
from offkey.features.segment import FLOOR, Segment
from offkey.features.spectra import decibels, fast_length, hann

PULSE_BANDS = 4
RATE_CELLS = 84
SLOWEST_RATE = 0.4  # Hz

_KNEE = 3.0  # Hz: cells are even below this rate, and a share of the rate above it


def swings(envelopes: Floats, bands: int = PULSE_BANDS) -> Floats:
    """Power envelopes against their own medians, pooled. The logarithm keeps loud clicks from hiding faint ones."""
    frames = envelopes.shape[1]
    medians = np.partition(envelopes, frames // 2, axis=1)[:, frames // 2, None]
    relative = envelopes / (medians + 1e-6 * envelopes.mean() + FLOOR)
    pooled = np.log1p(relative.reshape(bands, -1, frames).mean(axis=1))
    return pooled - pooled.mean(axis=1, keepdims=True)


def swing_spectrum(pooled: Floats, frame_rate: float, fineness: int = 2) -> tuple[Floats, Floats]:
    """The rates in Hz, and each band's complex amplitude at them. A steady pulse's does not depend on the length."""
    frames = pooled.shape[-1]
    length = 2 * fast_length(fineness * frames // 2)
    return fft.rfftfreq(length, 1 / frame_rate), fft.rfft(pooled * np.sqrt(hann(frames)), length) / frames


def cell_edges(frame_rate: float) -> Floats:
    return np.geomspace(SLOWEST_RATE + _KNEE, frame_rate / 2 + _KNEE, RATE_CELLS + 1) - _KNEE


def strongest_in_cells(levels: Floats, rates: Floats, edges: Floats) -> Floats:
    firsts: Integers = np.searchsorted(rates, edges[:-1]).clip(max=len(rates) - 1)
    return np.maximum.reduceat(levels, firsts, axis=-1)


def pulse_lines(segment: Segment) -> Floats:
    """The strongest line of the envelope spectrum in each cell of rates, in dB, for each of 4 bands."""
    rates, amplitudes = swing_spectrum(swings(segment.envelopes), segment.envelope_rate)
    strongest = strongest_in_cells(np.abs(amplitudes), rates, cell_edges(segment.envelope_rate))
    return decibels(strongest**2, FLOOR).astype(np.float32).ravel()


def pulse_levels(segment: Segment) -> Floats:
    """The envelopes' medians, then their means, then their maxima, in dB."""
    inner = segment.inner_envelopes
    middle = inner.shape[1] // 2
    medians = np.partition(inner, middle, axis=1)[:, middle]
    return decibels(np.concatenate([medians, inner.mean(axis=1), inner.max(axis=1)]), FLOOR)


DESCRIPTORS: dict[str, Callable[[Segment], Floats]] = {each.__name__: each for each in (pulse_lines, pulse_levels)}
