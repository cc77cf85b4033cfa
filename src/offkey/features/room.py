"""Taking a neighbour's sound out of the machine's microphone, with a second one that hears more of the room.

In each bin of a long-framed spectrogram, let x be the machine's microphone and y the room's. Training learns the path
h by which the machine's sound gets from one to the other, so z = y - h x holds everything but the machine. The part
of x that z predicts, by least squares, came from elsewhere. A fault takes the machine's path, and stays.
"""

from collections.abc import Iterable
from typing import Any, Self, TypeAlias

import numpy as np
from numpy import fft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from pydantic import BaseModel

from offkey.arrays import Floats
from offkey.features.segment import FLOOR
from offkey.features.spectra import frame_length, hann, smoothed

Spectra: TypeAlias = NDArray[np.complexfloating[Any, Any]]

_LONGEST_FRAME = 0.5  # seconds: about as long as a room rings
_FEWEST_FRAMES = 7  # that lie side by side in a segment. With fewer, least squares would fit the machine too
_SMOOTHING_HZ = 60.0
_FOREIGN = 1.8  # times the power that the machine alone leaves in z
_FARTHER = 0.35  # a source is elsewhere if its near-to-far ratio is under this share of the machine's


class RoomPath(BaseModel, frozen=True, allow_inf_nan=False):
    """For each bin: h, and the power that z has against x, while only the usual sound is there."""

    real: list[float]
    imaginary: list[float]
    left: list[float]

    @classmethod
    def learn(cls, pairs: Iterable[tuple[Floats, Floats]], sample_rate: int, seconds: float) -> Self | None:
        """From segments of the machine's and the room's microphone. None if there are none."""
        length = frame_length(sample_rate, min(_LONGEST_FRAME, seconds / _FEWEST_FRAMES))
        sums = []
        for machine, room in pairs:
            near, far = _spectra(machine, length), _spectra(room, length)
            sums.append([_power(near), _power(far), (far * near.conj()).sum(axis=0)])
        if not sums:
            return None
        near_power, far_power, cross = np.sum(sums, axis=0)
        path = cross / near_power.real
        left = (far_power.real / near_power.real - np.abs(path) ** 2).clip(0)
        return cls(real=_rounded(path.real), imaginary=_rounded(path.imag), left=_rounded(left))


class Canceller:
    def __init__(self, path: RoomPath, sample_rate: int) -> None:
        self._path = (np.array(path.real) + 1j * np.array(path.imaginary)).astype(np.complex64)
        self._left = np.array(path.left, np.float32)
        self._far = np.abs(self._path) ** 2 + self._left  # the room's microphone against the machine's, in power
        self._length = 2 * (len(self._path) - 1)
        self._width = 2 * round(_SMOOTHING_HZ / 2 / sample_rate * self._length) + 1
        # The share of a sound that no path predicts, because the room rings for longer than a frame.
        self.unpredictable = float(np.median(self._left / (self._far + FLOOR)))

    def foreign_sound(self, machine: Floats, room: Floats) -> Floats | None:
        """What the `machine`'s microphone hears from elsewhere, or None if the `room`'s hears nothing new."""
        near = _spectra(machine, self._length)
        others = _spectra(room, self._length) - self._path * near
        near_power, others_power, frames = _power(near), _power(others), len(near) - 1
        weights = (near * others.conj()).sum(axis=0) / others_power
        predicted = np.abs(weights) ** 2 * others_power
        by_chance = near_power / frames
        is_new = self._smoothed(others_power) > _FOREIGN * self._smoothed(self._left * near_power)
        machine_ratio = self._smoothed(near_power) / (self._smoothed(self._far * near_power) + FLOOR)
        ratio = self._smoothed(np.maximum(predicted - by_chance, 0)) / self._smoothed(others_power)
        chosen = is_new & (ratio < _FARTHER * machine_ratio)
        if not chosen.any():
            return None
        trust = chosen * np.clip(1 - 1 / frames / (smoothed(predicted / near_power, 5) + FLOOR), 0, 1)
        # Least squares takes 1 / frames of the machine with it, which is given back.
        cleaned = (near - trust * weights * others) / np.sqrt(1 - trust * (2 - trust) / frames)
        return _samples(near - cleaned)[: len(machine)]

    def _smoothed(self, power: Floats) -> Floats:
        return np.convolve(power, np.ones(self._width, np.float32), "same")


def _spectra(samples: Floats, length: int) -> Spectra:
    hop = length // 2
    padded = np.pad(samples - samples.mean(), (hop, hop + -len(samples) % hop))
    return fft.rfft(sliding_window_view(padded, length)[::hop] * (length * np.sqrt(hann(length))), norm="forward")


def _samples(spectra: Spectra) -> Floats:
    hop = spectra.shape[1] - 1
    frames = fft.irfft(spectra) * np.sqrt(hann(2 * hop))
    return (frames[:-1, hop:] + frames[1:, :hop]).ravel().astype(np.float32)


def _power(spectra: Spectra) -> Floats:
    return np.square(np.abs(spectra)).sum(axis=0) + FLOOR


def _rounded(values: Floats) -> list[float]:
    return [float(f"{each:.4g}") for each in values]
