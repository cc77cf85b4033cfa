"""Two coarse questions about a segment, for where the plant's signals leave the fine comparison without ground."""

import numpy as np
import scipy

from offkey.arrays import Floats
from offkey.features.spectra import decibels, detail
from offkey.features.views import SegmentViews
from offkey.scoring.references import References

_BANDS = 24
_RANGE_DB = 35.0  # bands that lie further below the machine's loudest are ruled by the room
_ALIKE_DB, _MISSING_DB = 2.0, 4.0
# Lower, and other machines pass for this one. Higher, and a faulty machine with a stuck signal passes for the room.
_LEAST_ALIKE, _SAME_TONES = 0.55, 0.5
_MOST_MISSING = 0.25  # of the bands
_MOST_ALIKE = 5  # references, whose mean shows the tones
_SPEEDS = np.geomspace(1 / 1.15, 1.15, 71)
_FIRST_BIN = 2  # a spectrum begins at about this many bins above 0 Hz

# How far above the learned sound a score of 1 lies, in dB. Less finds fainter faults, and flags more healthy sound.
_NEW_TONE_DB, _NEW_BAND_DB, _NEW_PEAK_DB = 4.0, 2.0, 3.0
_DB_FOR_SPEED = 60.0  # for ten times the speed: the most that a fan's or a pump's level rises
_DB_FOR_ANY_CHANGE = 3.0
_DOUBT = 0.2  # of a change of level: how far a single band may differ from it


def _in_bands(spectra: Floats) -> Floats:
    """Mean levels in bands of about a third of an octave."""
    length = spectra.shape[-1]
    edges = np.unique(np.geomspace(4, length, _BANDS + 1).astype(int))[:-1]
    return decibels(np.add.reduceat(10 ** (spectra / 10), edges, axis=-1) / np.diff(edges, append=length), 1e-30)


def is_heard_running(spectrum: Floats, running: References) -> bool:
    """Whether the machine's own sound is in this spectrum, whatever else is.

    A fault adds to the sound. So little is missing, and either much is as it was or the machine's tones remain.
    """
    spectra = running.views["spectrum"]
    known = _in_bands(spectra)
    own = known > known.max(axis=1, keepdims=True) - _RANGE_DB
    gaps = _in_bands(spectrum) - known
    if np.mean(gaps < -_MISSING_DB, axis=1, where=own).min() > _MOST_MISSING:
        return False
    alike = np.mean(np.abs(gaps) < _ALIKE_DB, axis=1, where=own).max()
    return bool(alike >= _LEAST_ALIKE) or _likeness_of_tones(detail(spectrum), detail(spectra)) >= _SAME_TONES


def _likeness_of_tones(heard: Floats, normal: Floats) -> float:
    """The cosine between the spectrum's detail and the most similar normal one, at the speed that fits best."""
    bins = np.arange(len(heard)) + _FIRST_BIN
    candidates = np.array([np.interp(bins * each, bins, heard) for each in _SPEEDS])
    fits = candidates @ normal.T / (np.linalg.norm(normal, axis=1) + 1e-9)
    speed = fits.max(axis=1).argmax()
    ripple = normal[np.argsort(-fits[speed])[:_MOST_ALIKE]].mean(axis=0)
    highest = np.abs(ripple).max()
    best = candidates[speed].clip(-highest, highest)  # or a fault's own tone would outweigh the machine's
    return float(best @ ripple / (np.linalg.norm(best) * np.linalg.norm(ripple) + 1e-9))


def new_sound(views: SegmentViews, hertz: Floats, learned: References, ratio: float | None) -> float:
    """On the scale of `score`: how much of the segment lies above all that another speed or load would explain.

    `ratio` is its operating point over that of the `learned` sound. That may be a speed, which moves the machine's
    tones but not its casing's or the room's, so both places are allowed. Sound that is missing does not count.
    """
    spectra, spectrum = learned.views["spectrum"], views["spectrum"]
    change = _in_bands(_without_tones(spectrum)) - _in_bands(_without_tones(np.median(spectra, axis=0)))
    most_gain = _DB_FOR_ANY_CHANGE + (_DB_FOR_SPEED * np.log10(max(ratio, 1)) if ratio else _DB_FOR_ANY_CHANGE)
    gain = min(float(np.median(change)), most_gain)
    louder, doubt = max(gain, 0), _DOUBT * abs(gain)
    highest = spectra.max(axis=0)
    if ratio:
        highest = np.maximum(highest, np.interp(hertz / ratio, hertz, highest))
    ceiling = scipy.ndimage.maximum_filter1d(highest, 3) + louder * (1 + 2 * _DOUBT)
    excesses = (
        (spectrum - ceiling).max() / _NEW_TONE_DB,
        (_in_bands(spectrum) - _in_bands(ceiling)).max() / _NEW_BAND_DB,
        (views["peaks"] - learned.views["peaks"].max(axis=0) - louder).max() / _NEW_PEAK_DB,
        (_highest_hump(change[len(change) // 3 :]) - doubt) / _NEW_BAND_DB,  # tones fill the narrow low bands
    )
    return float(max(0, *excesses)) ** 2  # squared, so that a clear fault reaches the level of a quick alarm


def _highest_hump(change: Floats) -> float:
    """A slower machine is quieter, least so at the ends of the spectrum that the room rules. A leak makes a hump."""
    valley = np.maximum(np.minimum.accumulate(change), np.minimum.accumulate(change[::-1])[::-1])
    return float((change - valley).max())


def _without_tones(spectrum: Floats) -> Floats:
    return scipy.ndimage.median_filter(spectrum, 9)
