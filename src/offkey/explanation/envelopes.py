"""Envelope analysis: at which rates a segment's loudness swings, and which of them are new."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from offkey.arrays import Floats
from offkey.explanation.comparison import Comparison
from offkey.features import pulses
from offkey.features.segment import ENVELOPE_BANDS, FLOOR, once
from offkey.features.spectra import decibels

LINE_DB = 9.0  # above its surroundings, a peak of the envelope spectrum is a line

_FINENESS = 4
_DEEP_DB = -28.0  # the line of a sound whose power swings by about a third
_FASTEST_RATE, _HIGHEST_HARMONIC = 400.0, 900.0  # Hz


@dataclass(frozen=True)
class Train:
    """Something that repeats."""

    rate: float  # Hz
    harmonics: int  # how many of its multiples are lines: a swell has one, and sharp knocks have many


@dataclass(frozen=True, eq=False)
class EnvelopeSpectrum:
    """Arrays have a row for each of the bands of `pulses`. Levels are in dB."""

    comparison: Comparison

    @once
    def _spectrum(self) -> tuple[Floats, Floats]:
        segment = self.comparison.segment
        return pulses.swing_spectrum(pulses.swings(segment.envelopes), segment.envelope_rate, _FINENESS)

    @property
    def rates(self) -> Floats:
        return self._spectrum[0]

    @once
    def levels(self) -> Floats:
        return decibels(np.abs(self._spectrum[1]) ** 2, FLOOR)

    @once
    def prominence(self) -> Floats:
        return np.array([_prominence(band) for band in self.levels])

    @once
    def edges(self) -> Floats:
        return pulses.cell_edges(self.comparison.segment.envelope_rate)

    @once
    def cells(self) -> Floats:
        return pulses.strongest_in_cells(self.levels, self.rates, self.edges)

    @once
    def cell_floor(self) -> Floats:
        """How high chance alone reaches in each cell."""
        return pulses.strongest_in_cells(self.levels - self.prominence, self.rates, self.edges) + LINE_DB

    @once
    def peers(self) -> Floats:
        return self.comparison.normal.peers.views["pulse_lines"].reshape(-1, *self.cells.shape)

    @once
    def expected(self) -> Floats:
        return self.comparison.normal.mean("pulse_lines").reshape(self.cells.shape)

    @once
    def novelty(self) -> Floats:
        """By how much a line passes all that the peers have at about its rate. Below 0 for whatever is no new line."""
        highest, play = self.peers.max(axis=0), 0.01 * self.rates + _FINENESS * self.rates[1]
        cells = [np.searchsorted(self.edges[1:-1], self.rates + side * play) for side in (-1, 0, 1)]
        known = np.maximum.reduce([highest[:, each] for each in cells])
        novelty = np.minimum(self.levels - known - 1, self.prominence - LINE_DB)
        novelty[:, self.rates < max(pulses.SLOWEST_RATE, 4 / self.comparison.segment.seconds)] = -LINE_DB
        return novelty

    def envelope_bands(self, band: int) -> slice:
        width = ENVELOPE_BANDS // pulses.PULSE_BANDS
        return slice(band * width, (band + 1) * width)

    def skewness_of_new(self, band: int, rate: float) -> float:
        """Of the swings that the new lines make: high for knocks, near 0 for a swell, negative for gaps."""
        multiples = np.abs((self.rates + rate / 2) % rate - rate / 2) < _FINENESS * self.rates[1]
        faint = multiples & (self.rates > rate / 2) & (self.novelty[band] > -LINE_DB / 2)
        new = ndimage.maximum_filter1d((self.novelty[band] > 0) | faint, 2 * _FINENESS + 1)
        swings = fft.irfft(self._spectrum[1][band] * new)[: self.comparison.segment.envelopes.shape[1]]
        return float(np.mean(swings**3) / (np.mean(swings**2) ** 1.5 + 1e-30))

    def new_train(self, band: int) -> Train:
        """The repetition that best accounts for this band's new lines."""
        rates, _, prominence = self._quick_envelope(self.envelope_bands(band))
        frame_rate = self.comparison.segment.envelope_rate
        aliases = np.abs((rates + frame_rate / 2) % frame_rate - frame_rate / 2)  # where the 8 ms frames show a rate
        new = np.interp(aliases, self.rates, ndimage.maximum_filter1d(self.novelty[band], _FINENESS + 1)) > 0
        new &= rates <= _FASTEST_RATE
        return _train(rates, np.where(new, prominence - LINE_DB / 2, np.minimum(prominence - LINE_DB, 0)), prominence)

    def fast_train(self, bands: slice) -> Train | None:
        """One too fast for the model to keep. In bands that rose, a deep swing must come from the added sound."""
        rates, levels, prominence = self._quick_envelope(bands)
        fast = rates > 0.4 * self.comparison.segment.envelope_rate
        new = fast & (levels > _DEEP_DB) & (prominence > LINE_DB + 5)
        if not new[rates <= _FASTEST_RATE].any():
            return None
        return _train(rates, np.where(fast, prominence - LINE_DB, -LINE_DB), prominence)

    def _quick_envelope(self, bands: slice) -> tuple[Floats, Floats, Floats]:
        """Rates, levels and prominences from the analytic signal, which follows what frames are too slow for."""
        comparison, seconds = self.comparison, self.comparison.segment.seconds
        low, high = comparison.band_limits(bands)
        bins = np.arange(int(low * seconds), max(int(high * seconds), int(low * seconds) + 1))
        whitening = 10 ** (-np.interp(bins / seconds, comparison.hertz, comparison.heard) / 20)
        frames = fft.next_fast_len(round(3 * _HIGHEST_HARMONIC * seconds))
        steps = -(-2 * len(bins) // frames)
        analytic = fft.ifft(fft.rfft(comparison.segment.centred)[bins] * whitening, steps * frames)
        envelope = (np.abs(analytic) ** 2).reshape(frames, steps).mean(axis=1)
        rates, amplitudes = pulses.swing_spectrum(pulses.swings(envelope[None], 1), frames / seconds, _FINENESS)
        kept = rates <= _HIGHEST_HARMONIC
        levels = decibels(np.abs(amplitudes[0, kept]) ** 2, FLOOR)
        return rates[kept], levels, _prominence(levels)


def _prominence(levels: Floats) -> Floats:
    coarse = ndimage.median_filter(levels[::_FINENESS], 61, mode="mirror")
    return levels - np.repeat(coarse, _FINENESS)[: len(levels)]


def _train(rates: Floats, evidence: Floats, prominence: Floats) -> Train:
    """The rate whose multiples gather the most `evidence`. Half of it pays for its gaps, and twice it misses lines."""
    slowest = max(pulses.SLOWEST_RATE, 2 * _FINENESS * rates[1])
    evidence = np.where(rates < slowest, -LINE_DB, evidence)
    nearby = ndimage.maximum_filter1d(evidence, _FINENESS + 1)
    peaks = np.flatnonzero((evidence == nearby) & (rates >= slowest))
    lines = rates[peaks[np.argsort(-evidence[peaks])[:6]]]
    candidates = (lines[:, None] / np.arange(1, 13)).ravel()

    def multiples(rate: float) -> np.ndarray:
        return (np.arange(1, int(rates[-1] / rate) + 1) * rate / rates[1]).round().astype(int)

    def support(rate: float) -> float:
        found = nearby[multiples(rate)]
        return float(np.cumsum(found / np.arange(1, len(found) + 1) ** 0.3).max(initial=-np.inf))

    rate = float(max(candidates[(candidates >= slowest) & (candidates <= _FASTEST_RATE)], key=support, default=slowest))
    first_few = ndimage.maximum_filter1d(prominence, _FINENESS + 1)[multiples(rate)[:6]]
    return Train(rate, int(np.count_nonzero(first_few > LINE_DB)))
