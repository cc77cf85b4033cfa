"""Segments with something undone or left out. They edit their source's spectra, and make samples only if asked."""

from collections.abc import Callable

import numpy as np
import soxr
from numpy import fft

from offkey.arrays import Flags, Floats
from offkey.features.segment import Segment, once
from offkey.features.views import axes


class _Edited(Segment):
    def __init__(self, source: Segment) -> None:
        self.source = source
        self.__dict__.update(sample_rate=source.sample_rate, band=source.band, whole_seconds=source.whole_seconds)


class Equalised(_Edited):
    """`source` through a filter, whose `response` gives the gain in dB at any frequencies."""

    def __init__(self, source: Segment, response: Callable[[Floats], Floats]) -> None:
        super().__init__(source)
        self._response = response

    def _gains(self, hertz: Floats) -> Floats:
        return (10 ** (self._response(np.minimum(hertz, self.band)) / 10)).astype(np.float32)

    @once
    def samples(self) -> Floats:
        count = len(self.source.samples)
        gains = np.sqrt(self._gains(fft.rfftfreq(count, 1 / self.sample_rate)))
        return fft.irfft(fft.rfft(self.source.samples) * gains, count)

    @property
    def seconds(self) -> float:
        return self.source.seconds

    @once
    def power(self) -> Floats:
        return self.source.power * self._gains(fft.rfftfreq(self.framing.length, 1 / self.sample_rate))

    @once
    def envelopes(self) -> Floats:
        hertz = axes(self.sample_rate, self.band, self.whole_seconds)["peaks"].hertz
        return self.source.envelopes * self._gains(hertz)[:, None]


class Excerpt(_Edited):
    """Only the `kept` frames of `source.power`. Joining frames makes no click, where joining samples would."""

    def __init__(self, source: Segment, kept: Flags) -> None:
        super().__init__(source)
        self.kept = kept

    def _in_steps(self, count: int) -> Flags:
        """For each of `count` even steps through the source, whether the frame that is nearest to it is kept."""
        frames = ((np.arange(count) + 0.5) / count * (len(self.kept) + 1) - 0.5).astype(int)
        return self.kept[frames.clip(0, len(self.kept) - 1)]

    @once
    def samples(self) -> Floats:
        return self.source.samples[self._in_steps(len(self.source.samples))]

    @property
    def seconds(self) -> float:
        return self.source.seconds * float(self.kept.mean())

    @once
    def power(self) -> Floats:
        return self.source.power[self.kept]

    @once
    def envelopes(self) -> Floats:
        return self.source.envelopes[:, self._in_steps(self.source.envelopes.shape[1])]


def slowed(segment: Segment, factor: float) -> Segment:
    """As if the machine had run `factor` times slower."""
    if isinstance(segment, Excerpt):
        source = slowed(segment.source, factor)
        before = (np.arange(len(source.power)) / factor).round().astype(int)
        return Excerpt(source, segment.kept[before.clip(max=len(segment.kept) - 1)])
    rate = segment.sample_rate
    return Segment(soxr.resample(segment.samples, rate, rate * factor), rate, segment.band, segment.whole_seconds)


def widened(frames: Flags, by: int) -> Flags:
    """These frames, and those within `by` of them."""
    return np.convolve(frames, np.ones(2 * by + 1), "full")[by : by + len(frames)] > 0
