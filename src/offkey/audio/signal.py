"""Signs of a failing microphone or recorder, measured on the samples as they were stored."""

from dataclasses import dataclass

import numpy as np

from offkey.arrays import Floats

SILENCE = 2e-5  # RMS; the dither of a 16-bit recorder is 1.5e-5
HEAVY_CLIPPING = 0.02  # share of samples

_SHORTEST_GAP = 0.05  # seconds
_LONGEST_LOOP = 8192  # samples


@dataclass(frozen=True, slots=True)
class SignalHealth:
    rms: float
    clipped: float  # the share of samples at a ceiling
    stuck: float  # the share that stands still, or repeats one short buffer exactly

    @property
    def silent(self) -> bool:
        return self.rms < SILENCE


def signal_health(samples: Floats, sample_rate: int) -> SignalHealth:
    centred = samples - samples.mean()
    rms = float(np.sqrt(centred @ centred / len(centred)))
    if rms < SILENCE:
        return SignalHealth(rms, clipped=0.0, stuck=1.0)
    return SignalHealth(rms, _clipped(samples), max(_still(samples, sample_rate), _looping(samples)))


def _clipped(samples: Floats) -> float:
    low, high = float(samples.min()), float(samples.max())
    if high - low < 0.001:  # a few steps of 16 bits: many samples share the extremes without clipping
        return 0.0
    if 0.98 < max(high, -low) < 1.5:  # lossy coding and resampling ripple a ceiling at full scale
        low, high = -0.98, 0.98
    else:  # a later gain can put the ceiling at any level
        margin = 1e-5 * (high - low)
        low, high = low + margin, high - margin
    at_ceilings = np.count_nonzero(samples >= high) + np.count_nonzero(samples <= low)
    return max(int(at_ceilings) - 2, 0) / len(samples)  # every sound has a highest and a lowest sample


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
