"""Which changes to name, and in which order.

One cause leaves several traces: impacts also raise the noise, and a change of speed also makes new tones. So the
most specific account comes first, and it takes the place of those that follow from it.
"""

from dataclasses import replace

from offkey.explanation import spectral, temporal
from offkey.explanation.changes import Change
from offkey.explanation.comparison import Comparison
from offkey.explanation.envelopes import EnvelopeSpectrum
from offkey.explanation.speed import speed
from offkey.explanation.timing import timed
from offkey.features.edits import slowed
from offkey.scoring.shift import MAX_GAIN_DB, MAX_SPEED_PERCENT

# Where the score found nothing, only a plain change counts. Where it did, a faint one is sought if there is no other.
_CAUTIONS = {False: (1.4,), True: (1.0, 0.6, 0.4)}
_FEWEST_FREQUENCIES = 20  # in the spectrum of a short or slow segment: with fewer, the rules name wrong kinds
_LEAST_BESIDE_SPEED_DB = 1.0  # the usual clicks at another rate look like new impacts, but add no sound


def find_changes(comparison: Comparison, flagged: bool) -> list[Change]:
    """The main change first. Empty where nothing stands out from the normal variation."""
    for caution in _CAUTIONS[flagged]:
        if found := list(filter(None, _candidates(replace(comparison, caution=caution)))):
            return [timed(change, comparison) for change in found]
    return []


def fault_first(changes: list[Change], comparison: Comparison) -> list[Change]:
    """For a segment that no shift explains: a small change of gain or speed in it is not the main one."""
    if not changes:
        return changes
    first, *others = changes
    if first.kind == "speed" and abs(first.speed_percent or 0) <= MAX_SPEED_PERCENT:
        return [*_beside_speed(first, comparison), first]
    return [*others, first] if first.kind == "level" and abs(first.decibels) <= MAX_GAIN_DB else changes


def _beside_speed(moved: Change, comparison: Comparison) -> list[Change]:
    """The plain changes that remain at the usual speed, with their figures as heard."""
    segment = slowed(comparison.segment, 1 + (moved.speed_percent or 0) / 100)
    steady = replace(comparison, segment=segment, caution=_CAUTIONS[False][0])
    remaining = list(filter(None, _at_usual_speed(steady, EnvelopeSpectrum(steady))))
    heard = filter(None, _at_usual_speed(comparison, EnvelopeSpectrum(comparison)) if remaining else [])
    return [
        timed(change, comparison)
        for change in heard
        if abs(change.decibels) >= _LEAST_BESIDE_SPEED_DB
        and any(change.kind == other.kind and not _apart(change, other) for other in remaining)
    ]


def _candidates(comparison: Comparison) -> list[Change | None]:
    if not comparison.segment.framing.is_usual and len(comparison.hertz) < _FEWEST_FREQUENCIES:
        return [spectral.coarse_change(comparison)]
    envelope = EnvelopeSpectrum(comparison)
    moved = speed(comparison, envelope)
    return [moved] if moved else _at_usual_speed(comparison, envelope)


def _at_usual_speed(comparison: Comparison, envelope: EnvelopeSpectrum) -> list[Change | None]:
    tone, gain = spectral.tone(comparison), spectral.level(comparison)
    repetition = temporal.new_repetition(comparison, envelope, beside_tone=tone is not None)
    if gain and spectral.is_plain_gain(gain, comparison):
        return [gain, repetition or tone]
    if not (repetition or gain):
        repetition = temporal.fast_impacts(comparison, envelope, beside_tone=tone is not None)
    if lost := temporal.lost_rhythm(comparison, envelope):
        return [tone, lost]
    noise, moments = gain or spectral.broad_change(comparison, 1), temporal.loud_moments(comparison)
    if repetition and noise and noise.decibels > 3 + 2 * max(repetition.decibels, 0) and _steady(noise, comparison):
        return [noise, repetition]
    if repetition and repetition.kind == "impacts":
        return [repetition, tone if _apart(tone, repetition) else None]
    if repetition:
        return [tone, repetition]
    if (clicks := temporal.changed_clicks(comparison)) and not (moments and moments.title == temporal.ONE_BURST):
        return [clicks, tone]
    if moments and (tone is None or (noise and moments.decibels > tone.decibels)):
        return [moments, *(each for each in (tone, noise) if _apart(each, moments))]
    less = spectral.broad_change(comparison, -1) or spectral.lost_tone(comparison)
    if tone:
        return spectral.by_surprise(tone, noise or less, comparison)
    if gain:
        return [gain]
    more = noise or spectral.raised_floor(comparison)
    return [less, more] if less and more and -less.decibels > more.decibels else [more, less]


def _steady(noise: Change, comparison: Comparison) -> bool:
    return bool(comparison.level_changes[0].max() > 0.8 * noise.decibels)


def _apart(first: Change | None, second: Change) -> bool:
    return first is not None and (first.high_hz < 0.7 * second.low_hz or 0.7 * first.low_hz > second.high_hz)
