"""A microphone that has moved: how to know one, and what can still be compared afterwards.

In a room, a move of a hand's breadth changes every frequency by a few decibels, up or down at random. No fault does
that to the whole spectrum at once. The ripple averages out over broad bands, so those are what is then compared.
"""

from collections.abc import Mapping

import numpy as np

from offkey.arrays import Floats
from offkey.features.segment import ENVELOPE_BANDS
from offkey.features.spectra import decibels, detail
from offkey.features.views import Views
from offkey.scoring.neighbourhood import Neighbourhood
from offkey.scoring.room_floor import RoomFloor

BROAD_WEIGHTS = {"floor": 1.5, "spectrum": 0.8, "peaks": 1.3, "flux": 0.5, "rhythm": 0.3}

_STRETCHES = 6  # of the spectrum; all but one must show the ripple
_LEAST_RIPPLE_DB = 0.7
_ABOVE_USUAL = 1.6  # times the ripple between two normal segments
_NEW_TONE = 3.5  # times the ripple
_MOST_COMB_LIKE = 0.7  # a fault's harmonics repeat exactly, and only add. An echo's dips repeat too, but loosely
_NEAREST = 4

# What a move does to broad bands, in dB.
_GAIN_DB, _TILT_DB, _BAND_DB, _SCATTER_DB = 4.0, 1.0, 0.85, 0.25
_TONE_DB, _TONE_SWING_DB = 5.0, 5.0  # a tone is one frequency, and no others even out its swing


def is_rippled(spectrum: Floats, known: Floats) -> bool:
    """Whether `spectrum` differs all over from the nearest of the `known` spectral details."""
    if len(spectrum) < 2 * _STRETCHES:
        return False
    nearest = _nearest(detail(spectrum), known)
    expected = nearest[1:].mean(axis=0)
    ripple, usual = _ripple(detail(spectrum) - expected), _ripple(nearest[0] - expected)
    return bool(np.count_nonzero(ripple < np.maximum(_ABOVE_USUAL * usual, _LEAST_RIPPLE_DB)) <= 1)


def has_moved(spectrum: Floats, known: Floats) -> bool:
    """Whether it `is_rippled` as a room does that, with no new tone and no comb of harmonics."""
    if not is_rippled(spectrum, known):
        return False
    heard = detail(spectrum)
    expected = _nearest(heard, known).mean(axis=0)
    change = heard - expected
    # A tone that was there before may swing far, since no neighbouring frequency evens it out.
    limit = _NEW_TONE * np.median(_ripple(change))
    if np.any((change > limit) & (heard > limit) & (expected < limit / 3)):
        return False
    correlation = np.correlate(change, change, "full")[len(change) - 1 :]
    regularity, skew = correlation[3:].max() / correlation[0], np.mean(change**3) / np.mean(change**2) ** 1.5
    return bool(regularity + max(skew, 0) / 3 < _MOST_COMB_LIKE)


def _nearest(heard: Floats, known: Floats) -> Floats:
    return known[np.argsort(np.einsum("rf,rf->r", known, known) - 2 * known @ heard)[:_NEAREST]]


def _ripple(change: Floats) -> Floats:
    """Its robust standard deviation in each stretch of the spectrum."""
    stretches = change[: len(change) // _STRETCHES * _STRETCHES].reshape(_STRETCHES, -1)
    return 1.4826 * np.median(np.abs(stretches), axis=1)


def broad_views(views: Mapping[str, Floats], names: list[str], floor: RoomFloor) -> Views:
    """The named views over the room's floor, with `floor` and `spectrum` averaged into the 16 bands of `peaks`."""
    broad = {name: floor.under(name, views[name]) for name in names}
    if "floor" in broad:
        broad["floor"] = _band_means(broad["floor"], "floor", floor)
    broad["spectrum"] = decibels(_band_means(10 ** (broad["spectrum"] / 10), "spectrum", floor))  # so that tones count
    return broad


def _band_means(values: Floats, view: str, floor: RoomFloor) -> Floats:
    centres, hertz = floor.axes["peaks"].hertz, floor.axes[view].hertz
    firsts = np.searchsorted(hertz, np.r_[0, (centres[1:] + centres[:-1]) / 2]).clip(max=len(hertz) - 1)
    return np.add.reduceat(values, firsts, axis=-1) / np.diff(firsts, append=len(hertz)).clip(1).astype(np.float32)


def _tonality(neighbourhood: Neighbourhood) -> Floats:
    """For each broad band, the share of the usual sound's power that lies in tones."""
    floor = neighbourhood.floor
    usual = floor.under("spectrum", neighbourhood.normal["spectrum"].mean(axis=0))
    power = 10 ** (usual / 10)
    in_tones = power * (detail(usual) > _TONE_DB)
    return _band_means(in_tones, "spectrum", floor) / _band_means(power, "spectrum", floor)


def moved_neighbourhood(neighbourhood: Neighbourhood) -> Neighbourhood:
    """Each reference in broad bands, as another move of the microphone would give it."""
    names = [name for name in BROAD_WEIGHTS if name in neighbourhood.normal]
    broad = broad_views(neighbourhood.normal, names, neighbourhood.floor)
    random = np.random.RandomState(
        0
    )  # NumPy promises that its numbers never change, and a model's calibration needs that
    shape = len(neighbourhood.guests), ENVELOPE_BANDS
    widths = np.gradient(neighbourhood.floor.axes["peaks"].hertz)
    move = _BAND_DB * np.sqrt(widths[0] / widths) * random.standard_normal(shape)
    move += _TILT_DB * random.standard_normal((shape[0], 1)) * np.linspace(-1, 1, ENVELOPE_BANDS)
    of_tones = _TONE_SWING_DB * _tonality(neighbourhood) * random.standard_normal(shape)
    for name in names:
        scatter = _SCATTER_DB * random.standard_normal(broad[name].shape)
        if name in neighbourhood.floor.axes:
            change = move + scatter + of_tones * (0.4 if name == "floor" else 1)  # a mean of levels feels a tone less
        else:
            change = scatter / 2
        broad[name] = (broad[name] + change).astype(np.float32)
    return Neighbourhood(broad, neighbourhood.guests, RoomFloor({}, 0), drift=_GAIN_DB)
