"""Changes that show in time: impacts, rhythms and single loud events."""

import numpy as np

from offkey.explanation.changes import Change, between, from_to, louder
from offkey.explanation.comparison import Comparison, run_around
from offkey.explanation.envelopes import EnvelopeSpectrum, Train
from offkey.explanation.timing import spans
from offkey.judging.wording import clock

ONE_BURST = "A short, loud sound"

_LEAST_NEW_DB = 3.0
_FASTEST_SWELL = 20.0  # Hz; anything faster is heard as a rattle
_CLICK_DB = 15.0  # above the sound between them
_LONGEST_KNOCK = 0.5  # seconds


def new_repetition(comparison: Comparison, envelope: EnvelopeSpectrum, beside_tone: bool) -> Change | None:
    """New lines in the envelope spectrum. The shape of their swings tells knocks from swells and gaps."""
    band = int(envelope.novelty.clip(0).sum(axis=1).argmax())
    if envelope.novelty[band].max() < _LEAST_NEW_DB * max(comparison.caution, 0.8):
        return None
    train = envelope.new_train(band)
    skewness = envelope.skewness_of_new(band, train.rate)
    if beside_tone and train.harmonics < 3:  # a new tone beats with its neighbours
        return None
    bands, rate = envelope.envelope_bands(band), f"{train.rate:.3g} times a second"
    least_skewness = -0.3 if train.rate > _FASTEST_SWELL else {0: 2.0, 1: 1.0, 2: 0.5}.get(train.harmonics, 0.2)
    if skewness > least_skewness:
        return _impacts(comparison, train, bands)
    low, high = comparison.band_limits(bands)
    how = "part of the sound drops out" if skewness < -0.5 else "the sound swells and fades"
    text = f"The rhythm has changed: {how} {rate}, most plainly {between(low, high)}."
    title = f"A changed rhythm, {rate}"
    return Change("rhythm", title, text, comparison.rise(low, high), low, high, rate_hz=train.rate)


def fast_impacts(comparison: Comparison, envelope: EnvelopeSpectrum, beside_tone: bool) -> Change | None:
    """Impacts at over about 100 a second, sought in the band that rose most."""
    means = comparison.level_changes[1]
    peak = int(means.argmax())
    if means[peak] < 2 * comparison.caution:
        return None
    bands = slice(max(peak - 1, 0), min(peak + 2, len(means)))
    train = envelope.fast_train(bands)
    # The low overtones of a hum also beat at its pitch, and are better called tones.
    if train is None or (beside_tone and (train.harmonics < 3 or comparison.band_limits(bands)[0] < 6 * train.rate)):
        return None
    return _impacts(comparison, train, bands)


def _impacts(comparison: Comparison, train: Train, bands: slice) -> Change:
    means, title = comparison.level_changes[1], f"Repeated impacts, {train.rate:.3g} times a second"
    peak = bands.start + int(means[bands].argmax())
    low, high = comparison.band_limits(run_around(means, peak, 0.4 * means[peak]) if means[peak] > 1 else bands)
    size = comparison.rise(low, high)
    strength = f", where the sound is {louder(size)} than normal" if size > 0.5 else ""
    text = f"{title}, {{when}}. They ring {between(low, high)}{strength}."
    return Change("impacts", title, text, size, low, high, rate_hz=train.rate)


def lost_rhythm(comparison: Comparison, envelope: EnvelopeSpectrum) -> Change | None:
    """The usual pulses have lost power. Noise that merely covers them has not taken any away."""
    medians, means, _ = comparison.level_changes
    peer_crests = comparison.peer_levels[:, 1] - comparison.peer_levels[:, 0]
    usual = np.median(envelope.peers, axis=0)
    lines = np.sort(usual - np.median(usual, axis=1, keepdims=True), axis=1)[:, -1]
    strongest = usual >= np.sort(usual, axis=1)[:, -4:-3]
    peer_strengths = np.where(strongest, envelope.peers, 0).sum(axis=2) / strongest.sum(axis=1)
    strengths = np.where(strongest, envelope.cells, 0).sum(axis=1) / strongest.sum(axis=1)
    fades = peer_strengths.mean(axis=0) - strengths
    line_loss = np.where(lines > 6, fades / np.maximum(1.0, 3 * peer_strengths.std(axis=0)), 0)
    crest_loss = (medians - means) / np.maximum(0.7, 3 * peer_crests.std(axis=0))
    loss = np.maximum(crest_loss, np.repeat(line_loss, len(means) // len(line_loss)))
    pulsing = peer_crests.mean(axis=0) * (loss > comparison.caution)
    peak = int(pulsing.argmax())
    covered = medians[peak] > 0.5 and means[peak] > -2 * comparison.peer_levels[:, 1, peak].std() - 0.5
    if not pulsing[peak] or covered or means[peak] > min(0.3, medians[peak] - 0.2):
        return None
    low, high = comparison.band_limits(run_around(-means, peak, -0.4 * means[peak]))
    size = comparison.rise(low, high)
    gone = comparison.levels[1, peak] - comparison.levels[0, peak] < 0.25 * pulsing[peak]
    title = "The usual rhythm is missing" if gone else "The usual rhythm is weaker, or skips beats"
    text = f"{title}. Its pulses lie {between(low, high)}, where the sound is {louder(size)} than normal."
    return Change("rhythm", title, text, size, low, high)


def changed_clicks(comparison: Comparison) -> Change | None:
    """A machine that clicks does so harder or more softly, and the sound between its clicks does not account for it."""
    medians, maxima = comparison.peer_levels[:, 0], comparison.peer_levels[:, 2]
    clicking = np.flatnonzero(np.median(maxima - medians, axis=0) > _CLICK_DB)
    shifts = comparison.levels[2] - np.median(maxima, axis=0)
    surprise = np.abs(shifts) / np.maximum(maxima.std(axis=0), 1.0)
    bands = np.sort(clicking[np.argsort(-surprise[clicking])[:3]])
    if len(bands) < 3 or surprise[bands].min() < 3 * max(comparison.caution, 0.8):
        return None
    size = float(shifts[bands].mean())
    if np.ptp(np.sign(shifts[bands])) or comparison.level_changes[0, bands].mean() / size > 0.5:
        return None
    moved = clicking[shifts[clicking] / size > 1 / 3]  # the most surprising bands alone would overstate it
    size, (low, high) = float(np.median(shifts[moved])), comparison.band_limits(slice(moved[0], moved[-1] + 1))
    title = f"The usual clicks are {louder(size)}"
    return Change("clicks", title, f"{title} than normal, {between(low, high)}.", size, low, high)


def loud_moments(comparison: Comparison) -> Change | None:
    """Brief moments above the peers' loudest, at no steady rate, while the sound between them has hardly changed."""
    medians = comparison.level_changes[0]
    ceiling = np.quantile(comparison.peer_levels[:, 2], 0.9, axis=0) + medians.clip(0)
    excess = comparison.levels[2] - ceiling
    peak = int(excess.argmax())
    if excess[peak] < max(4 * max(comparison.caution, 0.8) ** 1.5, medians.max()):
        return None
    bands, segment = run_around(excess, peak, excess[peak] / 2), comparison.segment
    over = segment.envelopes[bands] / 10 ** (ceiling[bands, None] / 10)
    heard = spans(over.max(axis=0) > 10 ** (excess[peak] / 30), segment.envelope_rate, 0.06) + comparison.start
    if np.diff(heard).max() > _LONGEST_KNOCK:
        return None
    low, high = comparison.band_limits(bands)
    size = float(comparison.level_changes[2, peak])
    first, last = float(heard[0, 0]), float(heard[-1, 1])
    strength = f"{between(low, high)}, up to {louder(size)} than the usual peaks"
    if len(heard) > 3:
        title = "Irregular impacts"
        text = f"{title}: {len(heard)} {from_to(first, last, comparison.file_length)}, {strength}."
        return Change("impacts", title, text, size, low, high, start=first, end=last)
    title = ONE_BURST if len(heard) == 1 else "Short, loud sounds"
    places = " and ".join(clock(start, comparison.file_length) for start in heard[:, 0])
    text = f"{title} at {places}, {strength}."
    return Change("burst", title, text, size, low, high, start=first, end=last)
