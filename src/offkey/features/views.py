"""Hand-made views: each describes a segment as one vector, whose length does not depend on the segment's."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from math import inf
from typing import TypeAlias

import numpy as np
from numpy import fft

from offkey.arrays import Floats
from offkey.features import pulses
from offkey.features.segment import ENVELOPE_BANDS, FLOOR, Segment
from offkey.features.spectra import MEL_BANDS, decibels, fast_length, hann, mel_edges, smoothed

Views: TypeAlias = dict[str, Floats]

MAX_LINES = 1024
RHYTHM_BANDS = 2
RHYTHM_EDGES = np.geomspace(0.5, 88, 49)  # Hz; the envelopes of every sample rate reach this high

_USUAL_ENVELOPE_RATE = 250.0  # Hz; where frames are not the usual ones, the rhythm's rates scale with theirs
_MOMENT_SECONDS = 0.2
_POOLED_BANDS = 9  # more would hide a narrow resonance, and fewer leave more to chance


def _pooled(power: Floats) -> Floats:
    """Neighbouring bins averaged, so that ultrasound gives no more than `MAX_LINES`."""
    width = -(-power.shape[-1] // MAX_LINES)
    if width == 1:
        return power
    return power[..., : power.shape[-1] // width * width].reshape(*power.shape[:-1], -1, width).mean(axis=-1)


def line_frequencies(segment: Segment) -> Floats:
    """In Hz, for each element of `lines` and `spectrum`."""
    return _pooled(fft.rfftfreq(segment.framing.length, 1 / segment.sample_rate)[segment.bins])


def spectrum(segment: Segment) -> Floats:
    """The mean power at each frequency, in dB. Brief, loud events count fully."""
    return decibels(_pooled(segment.mean_power[segment.bins]), FLOOR)


def lines(segment: Segment) -> Floats:
    """The mean level at each frequency, in dB. Tones count, and brief events hardly do."""
    power = np.maximum(_pooled(segment.power[:, segment.bins]), FLOOR)
    grouped = len(power) // 8 * 8  # the logarithm of a product of 8 is quicker than 8 logarithms
    products = power[:grouped].reshape(8, -1, power.shape[1]).prod(axis=0, dtype=float)
    return (decibels(np.vstack([products, power[grouped:]]), 0).sum(axis=0) / len(power)).astype(np.float32)


def floor(segment: Segment) -> Floats:
    """Each mel band's level in its quietest 2 to 30% of frames, where passing noise is absent.

    A short segment's quietest frames are mere chance. It gives the mean of all its frames, over neighbouring bands too.
    """
    if segment.framing.is_short:
        return smoothed(segment.log_mel.mean(axis=0), _POOLED_BANDS)
    ordered = segment.log_mel.T.copy()
    ordered.sort(axis=1)
    frames = ordered.shape[1]
    return ordered[:, int(0.02 * frames) : int(0.3 * frames) + 1].mean(axis=1)


def flux(segment: Segment) -> Floats:
    """How much the level moves from frame to frame, in 32 bands."""
    moves = np.abs(np.diff(segment.log_mel, axis=0))
    steps = moves.sum(axis=0) / max(len(moves), 1)
    return decibels(steps.reshape(32, -1).mean(axis=1), 1e-3)


def peaks(segment: Segment) -> Floats:
    """The level of the loudest 0.2% of 8 ms frames in 16 bands: the strength of clicks and knocks."""
    return _loudest(segment.inner_envelopes)


def repeated_peaks(segment: Segment) -> Floats:
    """As `peaks`, without each band's two loudest moments: what a stray sound or two cannot raise."""
    inner, reach = segment.inner_envelopes.copy(), round(_MOMENT_SECONDS * segment.envelope_rate / 2)
    for _ in range(2):
        inner[np.abs(np.arange(inner.shape[1]) - inner.argmax(axis=1)[:, None]) <= reach] = 0
    return _loudest(inner)


def _loudest(envelopes: Floats) -> Floats:
    count = max(1, round(0.002 * envelopes.shape[1]))
    return decibels(np.partition(envelopes, -count, axis=1)[:, -count:], FLOOR).mean(axis=1)


def rhythm(segment: Segment) -> Floats:
    """How strongly the low and the high half of the band pulse at each of 48 rates, in dB."""
    amplitudes = np.sqrt(segment.envelopes + FLOOR)
    amplitudes /= amplitudes.mean(axis=1, keepdims=True)
    frames = amplitudes.shape[1]
    swings = (amplitudes.reshape(RHYTHM_BANDS, -1, frames).mean(axis=1) - 1) * np.sqrt(hann(frames))
    length = fast_length(frames)
    density = np.abs(fft.rfft(swings, length)) ** 2 / frames
    frame_rate = segment.envelope_rate if segment.framing.is_usual else _USUAL_ENVELOPE_RATE
    edges = RHYTHM_EDGES / frame_rate * length  # in bins
    bins = np.arange(density.shape[1]) + 0.5
    totals = np.array([np.interp(edges, bins, band) for band in density.cumsum(axis=1, dtype=float)])
    return decibels(np.diff(totals) / np.diff(edges), 1e-6).astype(np.float32).ravel()


def level(segment: Segment) -> Floats:
    return np.array([segment.level], np.float32)


VIEWS: dict[str, Callable[[Segment], Floats]] = {
    view.__name__: view for view in (spectrum, lines, floor, flux, peaks, rhythm, level)
} | pulses.DESCRIPTORS
LEVEL_VIEWS = ("spectrum", "lines", "floor", "peaks", "level")  # a change of gain adds to each of their elements

# Every model keeps these of its normal sound, whatever its method compares: states and explanations need them.
DESCRIPTORS = ("spectrum", "peaks", "rhythm", "level", *pulses.DESCRIPTORS)


def hand_made(segment: Segment, names: Iterable[str]) -> Views:
    return {name: VIEWS[name](segment) for name in names}


class SegmentViews(dict[str, Floats]):
    """The views of one segment, each computed when it is first looked up.

    `method_view` gives those that are not hand-made, and `whole_seconds` is the length of a whole segment.
    """

    def __init__(self, segment: Segment, method_view: Callable[[Segment, str], Floats], whole_seconds: float) -> None:
        self.segment, self._method_view, self._whole_seconds = segment, method_view, whole_seconds

    def __missing__(self, name: str) -> Floats:
        self[name] = VIEWS[name](self.segment) if name in VIEWS else self._method_view(self.segment, name)
        return self[name]

    @property
    def share(self) -> float:
        """Of a whole segment."""
        return self.segment.seconds / self._whole_seconds

    def of(self, segment: Segment, known: Views | None = None) -> "SegmentViews":
        """The same views of an edited segment, of which some may be `known` already."""
        views = SegmentViews(segment, self._method_view, self._whole_seconds)
        views.update(known or {})
        return views


@dataclass(frozen=True, eq=False)
class Axis:
    """What the elements of a view of levels stand for."""

    hertz: Floats  # the middle of each
    white: float  # the power that each shows for white noise at 0 dB


@lru_cache(maxsize=16)
def axes(sample_rate: int, band: float, whole_seconds: float = inf) -> dict[str, Axis]:
    """For each of `LEVEL_VIEWS` but `level`."""

    def bin_power(length: int) -> float:
        return 3 / 16 * length * sample_rate / band  # a Hann window keeps 3/8 of the power

    def mel_power(length: int) -> float:
        return bin_power(length) * length / sample_rate

    empty = Segment(np.empty(0, np.float32), sample_rate, band, whole_seconds)
    long, short, lowest = empty.framing.length, empty.framing.envelope_length, empty.framing.lowest_hz
    bins = line_frequencies(empty)
    # The factors set noise's mean level, its quiet frames and its loudest frames against its mean power.
    return {
        "spectrum": Axis(bins, bin_power(long)),
        "lines": Axis(bins, 0.56 * bin_power(long)),
        "floor": Axis(
            mel_edges(lowest, band, MEL_BANDS)[1:-1], (0.7 if empty.framing.is_short else 0.4) * mel_power(long)
        ),
        "peaks": Axis(mel_edges(lowest, band, ENVELOPE_BANDS)[1:-1], 3.0 * mel_power(short)),
    }
