"""Changes that show in the mean spectrum: tones, noise, and the level."""

import numpy as np
from scipy import fft, ndimage

from offkey.arrays import Floats
from offkey.explanation.changes import Change, between, hertz, louder
from offkey.explanation.comparison import Comparison, detail, run_around

_LEAST_TONE_DB = 2.5
_LEAST_BROAD_DB = 1.0
_TONE_BINS, _TONE_SHARE = 5, 0.06  # a tone is no wider than this many bins, or this share of its frequency


def tone(comparison: Comparison) -> Change | None:
    """A narrow peak that is higher than in any peer, at its frequency or just beside it."""
    frequencies, narrow = comparison.hertz, detail(comparison.difference)
    excess = _tone_excess(comparison.heard, comparison.expected, comparison.peer_spectra)
    raggedness = float(np.median(np.abs(narrow)))  # a single bang has peaks all over its spectrum
    least = max(_LEAST_TONE_DB * comparison.caution, 5 * raggedness)
    peaks = np.flatnonzero((narrow == ndimage.maximum_filter1d(narrow, 7)) & (excess > least))
    found = []
    for peak in peaks[np.argsort(-excess[peaks])]:
        bins = run_around(narrow, peak, max(narrow[peak] - 6, narrow[peak] / 2))
        low, high = float(frequencies[bins][0]), float(frequencies[bins][-1])
        if bins.stop - bins.start <= _TONE_BINS or high - low <= _TONE_SHARE * low:
            found.append((peak, low, high))
    if not found:
        return None
    peak, low, high = _fundamental(found, frequencies)
    frequency, size = _exact_frequency(comparison, low, high), float(comparison.difference[peak])
    name = hertz(frequency, 4)
    title = f"A {'louder' if detail(comparison.expected)[peak] > 4 else 'new'} tone at {name}"
    others = sorted([frequencies[each] for each, _, _ in found if each != peak][:4])
    also = f" Tones also rose near {', '.join(hertz(each, 3) for each in others)}." if others else ""
    text = f"{title}, {louder(size)} than normal at that frequency, {{when}}.{also}"
    return Change("tone", title, text, size, low, high, frequency_hz=frequency)


def _tone_excess(heard: Floats, expected: Floats, peers: Floats) -> Floats:
    narrow = detail(heard - expected)
    highest = (peers - np.median(peers - expected, axis=1, keepdims=True)).max(axis=0)
    beyond = expected + narrow - ndimage.maximum_filter1d(highest, 3)
    return np.minimum.reduce([narrow, detail(heard), beyond + 1, heard - expected + 0.5])


def _stray_tones(peers: Floats) -> float:
    """The excess of the tones that come and go in normal sound, as they do in a busy factory."""
    if len(peers) < 2:
        return _LEAST_TONE_DB
    others = (np.delete(peers, index, axis=0) for index in range(len(peers)))
    strays = [_tone_excess(own, rest.mean(axis=0), rest).max() for own, rest in zip(peers, others, strict=True)]
    return max(float(np.quantile(strays, 0.85)), _LEAST_TONE_DB)


def by_surprise(tone: Change, broad: Change | None, comparison: Comparison) -> list[Change | None]:
    """In order: each is weighed against what its kind does among the peers."""
    if broad is None or (broad.high_hz < 1.6 * broad.low_hz and broad.low_hz <= tone.low_hz <= broad.high_hz):
        return [tone]  # a loud tone spills into the band around it
    peers = comparison.peer_spectra
    inside = (comparison.hertz >= broad.low_hz) & (comparison.hertz <= broad.high_hz)
    usual_broad = max(1.5 * float(np.median(peers[:, inside], axis=1).std()), _LEAST_BROAD_DB)
    excess = _tone_excess(comparison.heard, comparison.expected, peers).max()
    return [tone, broad] if excess / _stray_tones(peers) > abs(broad.decibels) / usual_broad else [broad, tone]


def _fundamental(tones: list[tuple[int, float, float]], frequencies: Floats) -> tuple[int, float, float]:
    """The first tone, or the lowest of those that it is an overtone of."""
    multiples = frequencies[tones[0][0]] / frequencies[[peak for peak, _, _ in tones]]
    whole = (np.abs(multiples - multiples.round()) < 0.015 * multiples) & (multiples < 5.5)
    return tones[int(np.argmax(multiples * whole))]


def _exact_frequency(comparison: Comparison, low: float, high: float) -> float:
    """The centre of the peak in the spectrum of the whole segment, whose bins are far finer."""
    segment, margin = comparison.segment, float(comparison.hertz[1] - comparison.hertz[0])
    frequencies = fft.rfftfreq(len(segment.centred), 1 / segment.sample_rate)
    near = (frequencies >= low - margin) & (frequencies <= high + margin)
    power = np.abs(fft.rfft(segment.centred)[near]).astype(float) ** 2
    return float(np.average(frequencies[near], weights=(power / power.max()) ** 3))


def level(comparison: Comparison) -> Change | None:
    """All frequencies have moved together, as far as the normal variation between them lets one tell."""
    changes, peers = comparison.broad_difference, comparison.broad_peers
    gain, peer_gains = float(np.median(changes)), np.median(peers, axis=1)
    play = (peers - peer_gains[:, None]).std(axis=0)
    uneven = np.sort(np.abs(changes - gain) - 2 * play)[-2:].mean()
    least = max(0.8, 1.5 * peer_gains.std()) * comparison.caution
    if abs(gain) < least or uneven > 0.25 * abs(gain):
        return None
    title = f"{louder(gain)} at all frequencies"
    text = f"{title}, {{when}}: check the gain, and whether the microphone was moved."
    return Change("level", title, text, gain, float(comparison.hertz[0]), float(comparison.hertz[-1]))


def coarse_change(comparison: Comparison) -> Change | None:
    """Where the spectrum has so few frequencies that only the place and the size of a change can be told."""
    changes, frequencies = comparison.difference, comparison.hertz
    least = np.maximum(_LEAST_TONE_DB, 3 * comparison.peer_spectra.std(axis=0)) * comparison.caution
    if not (np.abs(changes) > least).any():
        return None
    peak = int(np.argmax(np.abs(changes) * (np.abs(changes) > least)))
    size = float(changes[peak])
    bins = run_around(changes / size, peak, 0.5)
    low, high = float(frequencies[bins][0]), float(frequencies[bins][-1])
    title = f"{louder(size)} near {hertz(float(frequencies[peak]))}"
    text = f"The sound is {title}. Segments this short cannot tell a tone from noise or impacts."
    return Change(
        "noise" if size > 0 else "quieter",
        title,
        text,
        size,
        low,
        high,
        start=comparison.start,
        end=comparison.start + comparison.segment.seconds,
    )


def is_plain_gain(gain: Change, comparison: Comparison) -> bool:
    """Whether the level moved far more than it does among the peers, and in the quiet moments just as much."""
    usual = float(np.median(comparison.broad_peers, axis=1).std())
    steady = float(np.median(comparison.level_changes[0]))
    return abs(gain.decibels) > max(2.5, 3 * usual) and abs(steady - gain.decibels) < 1.5


def broad_change(comparison: Comparison, sign: int) -> Change | None:
    """A wide range of frequencies that rose (`sign` is 1) or fell (-1)."""
    changes = sign * comparison.broad_difference
    least = np.maximum(_LEAST_BROAD_DB, 2.5 * comparison.broad_peers.std(axis=0)) * comparison.caution
    if not (changes > least).any():
        return None
    peak = int(np.argmax(np.where(changes > least, changes, 0)))
    bands = comparison.broad_bins[run_around(changes, peak, 0.4 * changes[peak])]
    low, high = float(comparison.hertz[bands[0].start]), float(comparison.hertz[bands[-1].stop - 1])
    size = float(np.median(comparison.difference[bands[0].start : bands[-1].stop]))
    most = f"most near {hertz(float(comparison.hertz[comparison.broad_bins[peak]].mean()))}"
    title = f"{'More broadband noise' if sign > 0 else 'Less sound'} {between(low, high)}"
    text = f"{title}: {louder(size)} than normal, {most}, {{when}}."
    return Change("noise" if sign > 0 else "quieter", title, text, size, low, high)


def raised_floor(comparison: Comparison) -> Change | None:
    """More noise between a machine's clicks, which can outweigh it in the mean spectrum."""
    rises = comparison.level_changes[0]
    least = np.maximum(_LEAST_BROAD_DB, 2.5 * comparison.peer_levels[:, 0].std(axis=0)) * comparison.caution
    if not (rises > least).any():
        return None
    peak = int(np.argmax(np.where(rises > least, rises, 0)))
    bands = run_around(rises, peak, 0.4 * rises[peak])
    low, high = comparison.band_limits(bands)
    title, size = f"More broadband noise {between(low, high)}", float(np.median(rises[bands]))
    return Change("noise", title, f"{title}: its steady part is {louder(size)} than normal, {{when}}.", size, low, high)


def lost_tone(comparison: Comparison) -> Change | None:
    """A peak that every peer has, and that has faded in itself: louder noise around it does not count."""
    lowest = ndimage.maximum_filter1d(comparison.peer_spectra, 5, axis=1).min(axis=0)
    fall = lowest - ndimage.maximum_filter1d(comparison.heard, 5)
    fall = np.minimum.reduce([fall + 1, -detail(comparison.difference), detail(comparison.expected)])
    peak = int(fall.argmax())
    if fall[peak] < 4 * comparison.caution:
        return None
    frequency, size = float(comparison.hertz[peak]), float(comparison.difference[peak])
    title = f"The usual tone near {hertz(frequency, 3)} has faded"
    text = f"{title}: it is {louder(size)} than normal, {{when}}."
    return Change("quieter", title, text, size, frequency, frequency, frequency_hz=frequency)
