"""A stretch of sound, with its spectra computed once and on demand."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any, Generic, TypeVar

import numpy as np

from offkey.arrays import Floats
from offkey.features.framing import Framing, framing
from offkey.features.spectra import MEL_BANDS, decibels, mel_power, power_spectrogram

Value = TypeVar("Value")

ENVELOPE_BANDS = 16
FLOOR = 1e-12  # under the noise of any real microphone, and so the level of digital silence


class once(Generic[Value]):
    """`functools.cached_property` without the lock that Python 3.11 shares among all threads."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> Value:
        value = instance.__dict__[self.compute.__name__] = self.compute(instance)
        return value


@dataclass(frozen=True, eq=False)
class Segment:
    """Mono float32 `samples` at the model's rate. The spectra cover 20 Hz to `band` Hz.

    Below 1000 Hz, and in a model whose segments last under 0.5 s, `framing` has other frames than are named here.
    """

    samples: Floats
    sample_rate: int
    band: float
    whole_seconds: float = inf  # of the model's segments: a shorter one is framed as they are

    @property
    def framing(self) -> Framing:
        return framing(self.sample_rate, self.whole_seconds)

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.sample_rate

    @once
    def centred(self) -> Floats:
        """The samples without their DC offset."""
        return self.samples - np.einsum("i->", self.samples) / len(self.samples)  # in half the time of `mean`

    @once
    def power(self) -> Floats:
        """(frames, bins) from 0 Hz to half the sample rate, in frames of about 64 ms that overlap by half."""
        return power_spectrogram(self.centred, self.framing.length)

    @once
    def mean_power(self) -> Floats:
        return self.power.mean(axis=0)

    @once
    def bins(self) -> slice:
        """The columns of `power` that lie in the band."""
        bin_width = self.sample_rate / self.framing.length
        return slice(int(np.ceil(self.framing.lowest_hz / bin_width)), int(self.band / bin_width) + 1)

    @once
    def mel(self) -> Floats:
        """(frames, 128) power."""
        return self._in_mel_bands(self.power, MEL_BANDS)

    def _in_mel_bands(self, power: Floats, bands: int) -> Floats:
        lowest, is_usual = self.framing.lowest_hz, self.framing.is_usual
        return mel_power(power, self.sample_rate, lowest, self.band, bands, widened=not is_usual)

    @once
    def log_mel(self) -> Floats:
        """(frames, 128) in dB."""
        return decibels(self.mel, FLOOR)

    @once
    def envelopes(self) -> Floats:
        """(16 mel bands, frames): power in frames of about 8 ms, short enough to resolve knocks."""
        power = power_spectrogram(self.centred, self.framing.envelope_length)
        return self._in_mel_bands(power, ENVELOPE_BANDS).T.copy()

    @property
    def inner_envelopes(self) -> Floats:
        """Without the first and the last frame, where a cut or a codec's delay can click."""
        return self.envelopes[:, 1:-1] if self.envelopes.shape[1] > 2 else self.envelopes

    @property
    def envelope_rate(self) -> float:
        """Frames of `envelopes` per second."""
        return 2 * self.sample_rate / self.framing.envelope_length

    @once
    def level(self) -> float:
        """RMS level within the band, in dB relative to full scale."""
        hann_power = 3 / 8
        mean_square = 2 * self.mean_power[self.bins].sum() / (hann_power * self.framing.length**2)
        return float(10 * np.log10(max(mean_square, FLOOR)))
