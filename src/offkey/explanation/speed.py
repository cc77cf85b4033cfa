"""A change of speed: the machine's tones, its rhythm or its whole spectrum have moved by one factor."""

import numpy as np
from scipy import ndimage

from offkey.arrays import Floats
from offkey.explanation.changes import Change
from offkey.explanation.comparison import Comparison, detail
from offkey.explanation.envelopes import EnvelopeSpectrum
from offkey.features import pulses

_FACTORS = np.exp(np.arange(-200, 201) * 0.002)  # from 33% slower to 49% faster
_UNCHANGED = len(_FACTORS) // 2
_LEAST_CHANGE = 0.01
_LEAST_MATCH = 0.45
_SHARP_BINS = 13  # resonances are wider, and they do not move with the speed


def speed(comparison: Comparison, envelope: EnvelopeSpectrum) -> Change | None:
    by_spectrum, by_rhythm = np.maximum(_by_tones(comparison), _by_pattern(comparison)), _by_rhythm(envelope)
    best = int(np.argmax(by_spectrum + by_rhythm))
    change, match = float(_FACTORS[best]) - 1, max(by_spectrum[best], by_rhythm[best])
    if match < _LEAST_MATCH * max(comparison.caution, 1) ** 0.3 or abs(change) < _LEAST_CHANGE:
        return None
    amount = f"{100 * abs(change):.{int(abs(change) < 0.05)}f}% {'faster' if change > 0 else 'slower'}"
    if by_spectrum[best] >= by_rhythm[best]:
        evidence = f"the usual tones have moved {'up' if change > 0 else 'down'} together"
    else:
        evidence = f"the usual beat has {'quickened' if change > 0 else 'slowed'}"
    low, high = float(comparison.hertz[0]), float(comparison.hertz[-1])
    title, text = f"A speed change: {amount}", f"The speed has changed, to about {amount} than normal: {evidence}."
    return Change("speed", title, text, comparison.rise(low, high), low, high, speed_percent=100 * change)


def _moved(spectrum: Floats, hertz: Floats) -> Floats:
    """A row for each factor. Splines keep the height of a peak that lands between two bins."""
    places = np.interp(hertz / _FACTORS[:, None], hertz, np.arange(len(hertz)))
    return ndimage.map_coordinates(spectrum, places[None], mode="nearest")


def _by_tones(comparison: Comparison) -> Floats:
    heard, expected = (detail(each, _SHARP_BINS).clip(0) for each in (comparison.heard, comparison.expected))
    noise = 3 * float(np.median(np.abs(detail(comparison.difference, _SHARP_BINS))))
    # A tone that louder noise has covered has not moved away.
    uncovered = np.minimum(comparison.difference - np.median(comparison.broad_difference).clip(max=4), 0)
    seen = np.maximum(heard - expected, uncovered)
    return _match(seen, _moved(expected, comparison.hertz) - expected, noise)


def _by_pattern(comparison: Comparison) -> Floats:
    """How much better the fine ripple of the whole spectrum fits once it is moved. No single tone can sway this."""

    def ripple(spectrum: Floats) -> Floats:
        return np.tanh(detail(spectrum, _SHARP_BINS))

    heard = ripple(comparison.heard)
    moved = _moved(np.mean([ripple(each) for each in comparison.normal.nearest.views["spectrum"]], 0), comparison.hertz)
    heard, moved = heard - heard.mean(), moved - moved.mean(axis=1, keepdims=True)
    fits = moved @ heard / (np.linalg.norm(moved, axis=1) * np.linalg.norm(heard) + 1e-9)
    chance = max(float(fits.std()), 1.3 / np.sqrt(len(heard)))
    return np.minimum(fits / (8 * chance), 3 * (fits - fits[_UNCHANGED])).clip(0)


def _by_rhythm(envelope: EnvelopeSpectrum) -> Floats:
    """The model keeps cells of rates, which are too coarse to move. So this moves the segment's lines back."""
    moved_back = np.array(
        [pulses.strongest_in_cells(envelope.levels, envelope.rates, envelope.edges * each) for each in _FACTORS]
    )
    floor = np.maximum(envelope.cell_floor, envelope.expected.max(axis=1, keepdims=True) - 20)
    moved_back, expected = np.maximum(moved_back, floor), np.maximum(envelope.expected, floor)
    heard = moved_back[_UNCHANGED]
    return _match((expected - heard).ravel(), (moved_back - heard).reshape(len(_FACTORS), -1), 2.0)


def _match(seen: Floats, predicted: Floats, noise: float) -> Floats:
    """From 0 to 1 for each row of `predicted`. Peaks must both leave and arrive where it says that they do."""
    overlaps = []
    for sign in (1, -1):
        actual, foreseen = (sign * seen - noise).clip(0), (sign * predicted - noise).clip(0)
        total = actual @ actual + np.square(foreseen).sum(axis=1) + (4 * noise) ** 2 + 4
        overlaps.append(2 * foreseen @ actual / total)
    return np.minimum(*overlaps)
