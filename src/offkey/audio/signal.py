"""Signs of a failing microphone or recorder, measured on the samples as they were stored."""

from dataclasses import dataclass

import numpy as np
import soxr

from offkey.arrays import Flags, Floats

SILENCE = 2e-5  # RMS; the dither of a 16-bit recorder is 1.5e-5
HEAVY_CLIPPING = 0.02  # share of samples

_SHORTEST_GAP = 0.05  # seconds
_LONGEST_LOOP = 8192  # samples

_NEGLIGIBLE = 0.001  # share of samples
_FEWEST_CLIPPED = 8  # samples: fewer share an extreme by chance
_FEWEST_STEPS = 16  # a signal in fewer steps than this stands still, and piles up, by chance
_NEAR_FULL_SCALE = 0.95
_RIPPLES = (0.025, 0.05, 0.1, 0.2)  # half the widths of the bands around full scale that are tried
# How many times more samples such a band must hold than the one below it. A sine's peak gives up to 2.41.
_TONE_PILE = 2.8
_UNRELATED_RATE = 1.0618034  # times the sample rate: a tone in step with that has few values, which all pile up


@dataclass(frozen=True, slots=True)
class SignalHealth:
    rms: float
    clipped: float  # the share of samples at a ceiling
    stuck: float  # the share that stands still, or repeats one short buffer exactly
    silent: bool = False
    coarse: bool = False  # whether it has too few steps to tell any of this


def signal_health(samples: Floats, sample_rate: int) -> SignalHealth:
    centred = samples - samples.mean()
    rms = float(np.sqrt(centred @ centred / len(centred)))
    if rms < SILENCE:
        return SignalHealth(rms, clipped=0.0, stuck=1.0, silent=True)
    return SignalHealth(rms, _clipped(samples), max(_still(samples, sample_rate), _looping(samples)))


def health_in_units(samples: Floats, sample_rate: int) -> SignalHealth:
    """Of values that have no full scale: the same at any scale and offset. Only a constant is silent."""
    if not np.ptp(samples):
        return SignalHealth(0.0, clipped=0.0, stuck=1.0, silent=True)
    centred = samples - samples.mean(dtype=float)
    rms = float(centred.std())
    if len(np.unique(samples[:: len(samples) // 1024 + 1])) < _FEWEST_STEPS:
        return SignalHealth(rms, clipped=0.0, stuck=0.0, coarse=True)
    scaled = (centred / rms).astype(np.float32)
    clipped = _flat_tops(scaled, float(scaled.min()), float(scaled.max()))
    return SignalHealth(rms, clipped, max(_still(scaled, sample_rate), _looping(scaled)))


def _clipped(samples: Floats) -> float:
    low, high = float(samples.min()), float(samples.max())
    if high - low < 0.001:  # a few steps of 16 bits: many samples share the extremes without clipping
        return 0.0
    flat = _flat_tops(samples, low, high)
    return max(flat, _rippled(samples)) if max(high, -low) > _NEAR_FULL_SCALE else flat


def _flat_tops(samples: Floats, low: float, high: float) -> float:
    margin = 1e-5 * (high - low)  # a later gain can put the ceiling at any level
    at_top, at_bottom = samples >= high - margin, samples <= low + margin
    return (_flat(samples, at_top, margin) + _flat(samples, at_bottom, margin)) / len(samples)


def _flat(samples: Floats, at_extreme: Flags, margin: float) -> int:
    """How many samples were cut to this extreme. A tone in coarse steps has nearly as many on the step before it."""
    count = int(np.count_nonzero(at_extreme)) - 1  # every sound has a highest and a lowest sample
    if count < _FEWEST_CLIPPED:
        return 0
    if count < _NEGLIGIBLE * len(samples):
        return count
    distances = np.abs(samples[~at_extreme] - samples[at_extreme.argmax()])
    on_next_step = np.count_nonzero(distances <= distances.min() + margin)
    is_square = on_next_step == len(distances)
    return count if is_square or count > _TONE_PILE * on_next_step else 0


def _rippled(samples: Floats) -> float:
    """Lossy coding and resampling ripple a flat top. Samples still pile up at full scale, more than a tone's do."""
    if abs(samples.mean()) > 0.5:  # an offset, such as gravity's in an accelerometer, piles them up too
        return 0.0
    heights = np.abs(soxr.resample(samples, 1, _UNRELATED_RATE))
    for ripple in _RIPPLES:
        at_top = np.count_nonzero(np.abs(heights - 1) <= ripple)
        below = np.count_nonzero(np.abs(heights - (1 - 2 * ripple)) < ripple)
        beyond = np.count_nonzero(heights > 1 + ripple)
        if at_top > _TONE_PILE * (below + 3 * np.sqrt(below + 1)) and beyond < at_top / 2:
            return float(max(at_top + beyond - below / 2, 0) / len(samples))
    return 0.0


def _still(samples: Floats, sample_rate: int) -> float:
    length = max(2, min(round(_SHORTEST_GAP * sample_rate), len(samples)))
    blocks = samples[: len(samples) // length * length].reshape(-1, length)
    suspects = blocks[np.abs(blocks[:, 0] - blocks[:, -1]) < SILENCE]
    return np.count_nonzero(np.ptp(suspects, axis=1) < SILENCE) / len(blocks)


def _looping(samples: Floats) -> float:
    tail = samples[-2 * _LONGEST_LOOP :]
    half = len(tail) // 2
    if half < 256 or np.ptp(tail[-256:]) < SILENCE:
        return 0.0
    lags = np.arange(1, half)
    for back in (1, 3, 17, 101, 256):
        lags = lags[tail[-back - lags] == tail[-back]]
    if not len(lags) or not np.array_equal(tail[-half:], tail[-half - lags[0] : -lags[0]]):
        return 0.0
    return float(np.mean(samples[lags[0] :] == samples[: -lags[0]]))
