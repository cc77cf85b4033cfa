"""A segment beside its nearest normal sound: the measurements that several rules share."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import ndimage

from offkey.arrays import Floats
from offkey.features import pulses, views
from offkey.features.segment import ENVELOPE_BANDS, Segment, once
from offkey.features.spectra import mel_edges
from offkey.scoring.normal import Normal
from offkey.scoring.references import References

_BROAD_BANDS, _FEWEST_BINS = 24, 11
_DETAIL_BINS = 31  # what is narrower than half of this is detail


@dataclass(frozen=True, eq=False)
class Comparison:
    """Spectra and levels are in dB."""

    segment: Segment
    references: References
    start: float  # seconds into the file
    file_length: float  # as far as it is known: it decides how places are written
    caution: float = 1.0  # scales the least change that a rule names

    @once
    def hertz(self) -> Floats:
        return views.line_frequencies(self.segment)

    @once
    def heard(self) -> Floats:
        return views.spectrum(self.segment)

    @once
    def normal(self) -> Normal:
        return Normal.like(self.heard, self.references)

    @once
    def expected(self) -> Floats:
        return self.normal.mean("spectrum")

    @once
    def difference(self) -> Floats:
        return self.heard - self.expected

    @once
    def peer_spectra(self) -> Floats:
        return self.normal.peers.views["spectrum"]

    @once
    def broad_bins(self) -> list[slice]:
        """Bands that are evenly spaced in mel, and each too wide for a tone to fill."""
        edges = [0]
        for edge in np.searchsorted(
            self.hertz, mel_edges(self.segment.framing.lowest_hz, self.segment.band, _BROAD_BANDS - 1)
        ):
            if edges[-1] + _FEWEST_BINS <= edge <= len(self.hertz) - _FEWEST_BINS:
                edges.append(int(edge))
        return [slice(first, last) for first, last in pairwise([*edges, len(self.hertz)])]

    def broadly(self, spectra: Floats) -> Floats:
        return np.stack([np.median(spectra[..., bins], axis=-1) for bins in self.broad_bins], axis=-1)

    @once
    def broad_difference(self) -> Floats:
        return self.broadly(self.difference)

    @once
    def broad_peers(self) -> Floats:
        """(peers, bands): how each peer differs from their mean."""
        return self.broadly(self.peer_spectra - self.peer_spectra.mean(axis=0))

    def rise(self, low: float, high: float) -> float:
        """Of the power between these frequencies."""
        first = min(int(np.searchsorted(self.hertz, low)), len(self.hertz) - 1)
        bins = slice(first, max(first + 1, int(np.searchsorted(self.hertz, high, "right"))))
        heard, expected = (np.sum(10 ** (each[bins] / 10.0)) for each in (self.heard, self.expected))
        return float(10 * np.log10(heard / expected))

    def band_limits(self, bands: slice) -> tuple[float, float]:
        """In Hz, of these bands of the envelopes."""
        corners = mel_edges(self.segment.framing.lowest_hz, self.segment.band, ENVELOPE_BANDS)
        edges = np.r_[corners[0], (corners[1:-2] + corners[2:-1]) / 2, corners[-1]]
        return float(edges[bands.start]), float(edges[bands.stop])

    @once
    def levels(self) -> Floats:
        """(3, bands): each envelope's median, mean and maximum."""
        return pulses.pulse_levels(self.segment).reshape(3, -1)

    @once
    def peer_levels(self) -> Floats:
        return self.normal.peers.views["pulse_levels"].reshape(-1, 3, ENVELOPE_BANDS)

    @once
    def level_changes(self) -> Floats:
        return self.levels - self.normal.mean("pulse_levels").reshape(3, -1)


def detail(spectrum: Floats, bins: int = _DETAIL_BINS) -> Floats:
    """A spectrum's peaks and dips, without its broad shape."""
    return spectrum - ndimage.median_filter(spectrum, bins, mode="mirror")


def run_around(values: Floats, peak: int, least: float) -> slice:
    """The neighbours of `peak` as far as they reach `least`."""
    short = np.flatnonzero(values < least)
    return slice(int(short[short < peak].max(initial=-1)) + 1, int(short[short > peak].min(initial=len(values))))
