"""Is a change only a shift? The shift that fits best is undone, and what remains is scored."""

from dataclasses import dataclass, replace

from offkey.features.edits import slowed
from offkey.features.views import SegmentViews
from offkey.scoring.calibration import Yardstick
from offkey.scoring.detector import Detector, Match
from offkey.scoring.microphone import has_moved, is_rippled
from offkey.scoring.shift import MAX_SPEED_PERCENT, Shift
from offkey.scoring.speed import likely_speeds

# A shift must explain the change, not only leave something that is not rare. So what remains is held to a threshold
# that this many times more of normal sound would pass. Under a lasting shift, that is the rate of false flags.
_STRICTER = 3.0
_MOST_ADDED_RATE = 0.1

_SPEED_RANGE = 1.3 * MAX_SPEED_PERCENT / 100
_WIDE_SPEED_RANGE = 0.35
_MOST_SPEEDS = 2  # that are tried, since each costs as much as scoring the segment again
_CLEARLY_LESS, _FAR_LESS = 0.3, 1.5
_EXPLAINED = 0.35  # a remainder below this needs no change of speed tried


@dataclass(frozen=True, slots=True)
class Excuse:
    shift: Shift
    remainder: float  # on the scale of `score`
    condition: int  # of the nearest reference


def best_excuse(detector: Detector, views: SegmentViews, rate: float, *, flagged: bool) -> Excuse:
    """Only a `flagged` segment is worth the search for a change of speed or of the microphone's position."""
    of_remainder, of_broad = detector.calibration.remainder, detector.calibration.broad
    assert of_remainder and of_broad
    best = _excuse(detector.without_gain_and_tone(views), of_remainder, rate)
    if not flagged or best.remainder < _EXPLAINED:
        return best
    # A large change of speed ripples the spectrum as a moved microphone does, and must not pass for one.
    seems_moved = best.remainder > 1 and has_moved(views["spectrum"], detector.spectral_detail)
    for factor in _speeds(detector, views, _WIDE_SPEED_RANGE if seems_moved else _SPEED_RANGE):
        steady = views.of(slowed(views.segment, factor))
        other = _excuse(detector.without_gain_and_tone(steady), of_remainder, rate)
        speed = Shift(speed_percent=100 * (factor - 1))
        # Some speed always fits a little better. One that would make the sound anomalous must fit far better.
        if other.remainder < best.remainder - (_CLEARLY_LESS if speed.size <= 1 else _FAR_LESS):
            best = replace(other, shift=other.shift + speed)
        if best.remainder <= 1:
            return best
        seems_moved = seems_moved and is_rippled(steady["spectrum"], detector.spectral_detail)
    if seems_moved:
        return min(best, _excuse(detector.in_broad_bands(views), of_broad, rate), key=lambda each: each.remainder)
    return best


def _speeds(detector: Detector, views: SegmentViews, widest: float) -> list[float]:
    fits = [each.tone for each in detector.standards]
    return likely_speeds(views[fits[0].spectral_view], fits[0].hertz, fits, widest)[:_MOST_SPEEDS]


def _excuse(match: Match, yardstick: Yardstick, rate: float) -> Excuse:
    threshold = yardstick.threshold
    limit = threshold.at(min(_STRICTER * rate, rate + _MOST_ADDED_RATE))
    # Above 1 it rises as slowly as a plain score does, so that a high score is about as rare on both.
    unit = (threshold.at(rate) if match.raw_score > limit else limit) - threshold.typical
    return Excuse(match.shift, 1 + (match.raw_score - limit) / unit, match.condition)
