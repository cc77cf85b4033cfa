"""Power spectrograms and mel bands, in float32. Time runs along the first axis.

The FFT is NumPy's: importing SciPy's would double the time that a command or a helper process takes to start.
"""

from functools import lru_cache
from itertools import count

import numpy as np
from numpy import fft
from numpy.lib.stride_tricks import sliding_window_view

from offkey.arrays import Floats

MEL_BANDS = 128
PAPER_RATE = 16_000
POWER_FLOOR = float(np.finfo(np.float64).eps)

_MEL_KNEE_HZ, _MEL_KNEE = 1000.0, 15.0  # Slaney's scale is linear below this point and logarithmic above
_MEL_LOG_STEP = np.log(6.4) / 27

# Once glibc has freed a block this large, it keeps smaller ones for reuse. Until then it fetches fresh pages from the
# system for every spectrogram, which takes longer than the FFT.
np.empty(30_000_000, np.uint8)


def frame_length(sample_rate: int, seconds: float = 0.064) -> int:
    """The power of two that lasts nearest to `seconds`: 1024 samples at 16 kHz."""
    return 2 ** round(np.log2(sample_rate * seconds))


@lru_cache(maxsize=64)
def fast_length(least: int) -> int:
    """The next length with no prime factor above 5, for which an FFT is quick."""
    return next(length for length in count(max(least, 1)) if 30 ** length.bit_length() % length == 0)


@lru_cache(maxsize=16)
def hann(length: int) -> Floats:
    return np.hanning(length + 1)[:-1].astype(np.float32)


def power_spectrogram(samples: Floats, length: int) -> Floats:
    """(frames, length / 2 + 1) from Hann frames that overlap by half and lie wholly inside `samples`."""
    if len(samples) < length:  # then there is one frame, of about the right level
        samples = np.pad(samples, (0, length - len(samples)), "reflect")
    frames = sliding_window_view(samples, length)[:: length // 2] * (length * hann(length))
    magnitudes = np.abs(fft.rfft(frames, norm="forward"))  # without a norm, NumPy works in float64, 8 times slower
    return np.square(magnitudes, out=magnitudes)


def decibels(power: Floats, floor: float = POWER_FLOOR) -> Floats:
    levels = np.maximum(power, floor)
    np.log(levels, out=levels)
    levels *= 10 / np.log(10)
    return levels


def mel_edges(low: float, high: float, bands: int) -> Floats:
    """The bands + 2 corner frequencies, in Hz, of triangles that are evenly spaced in mel."""

    def mel(hertz: float) -> float:
        if hertz < _MEL_KNEE_HZ:
            return hertz / _MEL_KNEE_HZ * _MEL_KNEE
        return _MEL_KNEE + np.log(hertz / _MEL_KNEE_HZ) / _MEL_LOG_STEP

    mels = np.linspace(mel(low), mel(high), bands + 2)
    above_knee = _MEL_KNEE_HZ * np.exp(_MEL_LOG_STEP * (mels - _MEL_KNEE))
    return np.where(mels < _MEL_KNEE, mels / _MEL_KNEE * _MEL_KNEE_HZ, above_knee)


@lru_cache(maxsize=16)
def _mel_blocks(
    sample_rate: int, length: int, low: float, high: float, bands: int, widened: bool
) -> list[tuple[slice, Floats]]:
    """The filter matrix as blocks of 16 bands and the bins that they touch: the rest of it is zeros."""
    hertz = fft.rfftfreq(length, 1 / sample_rate)[:, None]
    edges = mel_edges(low, high, bands)
    left, centre, right = edges[:-2], edges[1:-1], edges[2:]
    if widened:
        left, right = np.minimum(left, centre - hertz[1]), np.maximum(right, centre + hertz[1])
    triangles = np.minimum((hertz - left) / (centre - left), (right - hertz) / (right - centre)).clip(0)
    filters = (triangles * 2 / (right - left)).astype(np.float32)
    blocks = []
    for first in range(0, bands, 16):
        touched = np.flatnonzero(filters[:, first : first + 16].any(axis=1))
        bins = slice(touched[0], touched[-1] + 1) if len(touched) else slice(0)
        blocks.append((bins, filters[bins, first : first + 16].copy()))
    return blocks


def mel_power(
    power: Floats, sample_rate: int, low: float, high: float, bands: int = MEL_BANDS, *, widened: bool = False
) -> Floats:
    """(frames, bands): a power spectrogram through Slaney's mel filters from `low` to `high` Hz.

    A filter that lies between two bins gives nothing, unless it is `widened` to reach them.
    """
    blocks = _mel_blocks(sample_rate, 2 * (power.shape[1] - 1), low, high, bands, widened)
    return np.concatenate([power[:, bins] @ filters for bins, filters in blocks], axis=1)


def log_mel(samples: Floats, sample_rate: int = PAPER_RATE) -> Floats:
    """(frames, 128) in dB, as the papers and librosa define it: centred frames and the whole band.

    >>> log_mel(np.zeros(160_000, np.float32)).shape
    (313, 128)
    """
    length = frame_length(sample_rate)
    power = power_spectrogram(np.pad(samples, length // 2), length)
    return decibels(mel_power(power, sample_rate, 0, sample_rate / 2))


def smoothed(levels: Floats, width: int) -> Floats:
    """The moving mean over an odd `width` of the last axis."""
    padded = np.pad(levels, [(0, 0)] * (levels.ndim - 1) + [(width // 2 + 1, width // 2)], "reflect")
    totals = padded.cumsum(axis=-1, dtype=float)
    return ((totals[..., width:] - totals[..., :-width]) / width).astype(np.float32)


def detail(levels: Floats, width: int = 13) -> Floats:
    """Spectra in dB without their broad shape: tones and ripple."""
    return levels - smoothed(levels, width)
