"""Samples of any type as floats with full scale at 1. Until they are mended, NaN stands for those that are lost."""

import numpy as np

from offkey.arrays import Floats
from offkey.errors import AudioError

MAX_CHANNELS = 64
MAX_SAMPLE_RATE = 768_000
LOWEST_RATE = 200  # of a model
MAX_AMPLITUDE = 2.0**32  # float files may hold unscaled 32-bit integers; anything larger is damage
LONGEST_BRIDGE = 16  # samples: a straight line over more would be heard, and zeros in place of fewer would click

_LARGEST_VALUE = 1e13  # in physical units. Instruments write about 1e38 for an overload
_OFFSET_SAMPLES = 256


def check_limits(sample_rate: int, channels: int) -> None:
    if channels > MAX_CHANNELS:
        raise AudioError(f"it has {channels} channels; the limit is {MAX_CHANNELS}")
    if not 0 < sample_rate <= MAX_SAMPLE_RATE:
        raise AudioError(f"its sample rate is {sample_rate} Hz; the limit is {MAX_SAMPLE_RATE} Hz")


def to_float(samples: np.ndarray) -> Floats:
    """Samples of any PCM type as float32."""
    if samples.dtype.kind == "f":
        with np.errstate(invalid="ignore", over="ignore"):
            floats = samples.astype(np.float32)
            usable = np.abs(floats) <= MAX_AMPLITUDE
        return floats if usable.all() else np.where(usable, floats, np.float32("nan"))
    full_scale = 2.0 ** (8 * samples.dtype.itemsize - 1)
    scaled = samples.astype(np.float32)
    scaled *= 1 / full_scale
    return scaled - 1 if samples.dtype.kind == "u" else scaled


def without_offset(values: np.ndarray) -> Floats:
    """(channels, samples) in physical units, as float32, which could not hold a faint vibration on a large offset.

    The offset is that of the first values, so that it stays the same while a file grows.
    """
    usable = np.where(np.abs(values) <= _LARGEST_VALUE, values, np.nan).astype(float, copy=False)
    for channel in usable:
        if len(first := channel[np.isfinite(channel)][:_OFFSET_SAMPLES]):
            channel -= np.median(first)
    return usable.astype(np.float32)


def mend(samples: Floats) -> tuple[Floats, int]:
    """One channel with a few lost samples bridged, and zeros for any longer loss. Also how many were lost."""
    if not np.isnan(samples @ samples):
        return samples, 0
    lost = np.isnan(samples)
    mended = np.where(lost, np.float32(0), samples)
    if not lost.all():
        starts, ends = np.flatnonzero(np.diff(lost, prepend=False, append=False)).reshape(-1, 2).T
        lengths = ends - starts
        bridged = np.flatnonzero(lost)[np.repeat(lengths <= LONGEST_BRIDGE, lengths)]
        mended[bridged] = np.interp(bridged, np.flatnonzero(~lost), samples[~lost])
    return mended, int(lost.sum())
