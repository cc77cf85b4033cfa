"""Faults of known strength, and harmless changes of known size, to put into healthy sound."""

from dataclasses import dataclass, replace
from math import floor, log2, sqrt
from typing import Literal, TypeAlias, get_args

import numpy as np
import soxr
from scipy import fft

from offkey.arrays import Floats
from offkey.datasets.reading import Stretch
from offkey.model.manifest import FrontEnd

Kind: TypeAlias = Literal["tone", "hiss", "impacts"]
KINDS: tuple[Kind, ...] = get_args(Kind)

IMPACT_RATES = (8.0, 12.0)  # a second
RING_SECONDS = 0.005  # in which an impact dies away to 37%

_OCTAVES_APART = 2  # from one band to the next, where the model hears enough of them
_LOWEST_RING_HZ = 220.0  # lower impacts are slower in proportion, or they would have no pitch
_HISS_ORDER = 4  # of a Butterworth band-pass filter


@dataclass(frozen=True)
class Band:
    name: Literal["low", "middle", "high"]
    low_hz: float
    high_hz: float


def bands(front_end: FrontEnd) -> list[Band]:
    """Third-octaves: at 250 Hz, 1 kHz and 4 kHz for sound at 16 kHz. In a wider band, no one level would hold."""
    half_width = 2 ** (1 / 6)
    lowest = max([2 * front_end.framing.lowest_hz, *(high for low, high in front_end.ignored if not low)]) * half_width
    high = 1000 * 2.0 ** floor(log2(front_end.band / half_width / 1000))
    low = max(min(high / 2 ** (2 * _OCTAVES_APART), 250), lowest)
    if high < 2 * low:  # too few octaves for round numbers
        high = front_end.band / half_width
        low = min(low, high)

    def around(centre: float) -> tuple[float, float]:
        return float(f"{centre / half_width:.3g}"), float(f"{centre * half_width:.3g}")

    return [Band("low", *around(low)), Band("middle", *around(sqrt(low * high))), Band("high", *around(high))]


def fault_sound(kind: Kind, band: Band, place: float, like: Stretch, rng: np.random.Generator) -> Floats:
    """As long and as loud as the sound `like`. A tone or a ring lies at `place`, from 0 to 1, within the band."""
    time = np.arange(len(like.samples)) / like.sample_rate
    frequency = band.low_hz * (band.high_hz / band.low_hz) ** place
    if kind == "tone":
        sound = np.sin(2 * np.pi * (frequency * time + rng.random()))
    elif kind == "impacts":
        slowness = max(1.0, _LOWEST_RING_HZ / frequency)
        since = (time + slowness * rng.random()) % min(slowness / rng.uniform(*IMPACT_RATES), time[-1])
        sound = np.sin(2 * np.pi * frequency * since) * np.exp(-since / (slowness * RING_SECONDS))
    else:
        sound = _hiss(band, len(time), like.sample_rate, rng)
    return np.asarray(sound * (like.samples.std() / sound.std()), np.float32)


def _hiss(band: Band, length: int, sample_rate: int, rng: np.random.Generator) -> Floats:
    padded = fft.next_fast_len(length, real=True)
    hertz = fft.rfftfreq(padded, 1 / sample_rate) + 1e-3
    detuning = (hertz**2 - band.low_hz * band.high_hz) / (hertz * (band.high_hz - band.low_hz))
    gains = 1 / np.sqrt(1 + detuning ** (2 * _HISS_ORDER))
    return np.asarray(fft.irfft(fft.rfft(rng.standard_normal(padded)) * gains, padded)[:length])


def with_fault(healthy: Stretch, fault: Floats, decibels: float) -> Stretch:
    return replace(healthy, samples=healthy.samples + fault * np.float32(10 ** (decibels / 20)))


def with_gain(healthy: Stretch, decibels: float) -> Stretch:
    factor = np.float32(10 ** (decibels / 20))
    return replace(
        healthy, samples=healthy.samples * factor, room=None if healthy.room is None else healthy.room * factor
    )


def with_speed(healthy: Stretch, percent: float) -> Stretch:
    def resampled(samples: Floats) -> Floats:
        rate = healthy.sample_rate
        return np.asarray(soxr.resample(samples, rate * (1 + percent / 100), rate)[: len(samples)])

    room = None if healthy.room is None else resampled(healthy.room)
    return replace(healthy, samples=resampled(healthy.samples), room=room)
