"""From one segment to its score and state: first the sensor, then a stop, then the room, then a shift."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field, replace

from offkey.arrays import Flags
from offkey.datasets.reading import Stretch
from offkey.features.edits import Excerpt
from offkey.features.gaps import frames_between, frames_within_padding
from offkey.features.room import Canceller
from offkey.features.segment import Segment
from offkey.features.talk import talk_frames
from offkey.features.views import SegmentViews, repeated_peaks
from offkey.methods.recipes import RECIPES
from offkey.model.manifest import Machine, Manifest
from offkey.model.rows import Row, scaled
from offkey.scoring import flaws
from offkey.scoring.bounds import Bounds
from offkey.scoring.detector import Detector
from offkey.scoring.excuses import best_excuse
from offkey.scoring.flaws import Signal
from offkey.scoring.likeness import most_like
from offkey.scoring.masking import beside_neighbour
from offkey.scoring.shift import Shift
from offkey.scoring.signature import signature
from offkey.scoring.states import State
from offkey.scoring.stops import FAR_BELOW_DB, running_frames

# Above this score a shift is fitted even to a normal segment, so that scores rank alike on both sides of the threshold.
_WORTH_A_FIT = 0.55
_SHIFT_WEIGHT = 0.3  # how much of a score the shift itself makes up. It ranks a fault that is mostly loudness
_SHIFT_BY_CHANCE = 0.25  # of the bounds: leaving out part of the sound can move its level this much
_LEAST_LEFT = 0.2  # of a segment: less sound is not scored
_FEWEST_FRAMES = 6
_UNREADABLY_CLIPPED = 0.8
STARTS_OR_STOPS = "the machine starts or stops"


@dataclass(frozen=True, slots=True)
class Assessment:
    """The fields of a `Row` that depend on the sound."""

    score: float | None
    raw_score: float | None
    state: State
    note: str = ""
    shift: Shift | None = None
    drift: Shift | None = None
    remainder: float | None = None
    talk: bool = False
    like: str = ""
    shares: Mapping[str, float] = field(default_factory=dict)

    def noting(self, more: str) -> "Assessment":
        return replace(self, note="; ".join(filter(None, [self.note, more])))

    def row(self, stretch: Stretch) -> Row:
        recording, note = stretch.recording, self.noting(stretch.note).note if stretch.note else self.note
        place = recording.file, str(recording.machine), stretch.start, stretch.end
        details = self.shift, self.drift, self.remainder, self.talk
        return Row(
            *place,
            self.score,
            self.raw_score,
            self.state,
            note,
            stretch.time,
            *details,
            like=self.like,
            shares=self.shares,
        )


class Assessor:
    """For one machine. `describe` gives a segment's views."""

    def __init__(
        self, manifest: Manifest, machine: Machine, detector: Detector, describe: Callable[[Segment], SegmentViews]
    ) -> None:
        self._manifest, self._machine, self._detector, self._describe = manifest, machine, detector, describe
        self._bounds = Bounds.of(detector.references, machine.stops.loudest if machine.stops else None)
        self._makes_allowances = bool(machine.calibration.standards)  # a paper's recipe makes none
        self._scores_unfit_sound = not RECIPES[manifest.recipe].checks_sound
        self._canceller = machine.room_path and Canceller(machine.room_path, manifest.front_end.sample_rate)
        # Sound is assessed against the lower of the trained and the tuned threshold, so that shifts and talk are still
        # found below a raised one. On that scale, which only `assess` leaves, the machine's threshold is `_raised`.
        self._lowered, self._raised = min(machine.threshold_factor, 1.0), max(machine.threshold_factor, 1.0)

    def using(self, detector: Detector) -> "Assessor":
        """With the same bounds, for a part of the machine's normal sound."""
        other = copy(self)
        other._detector = detector
        return other

    def assess(self, stretch: Stretch, views: SegmentViews | None = None) -> Assessment:
        """`views` are those of the stretch, if some may be known already."""
        found = self._of_stretch(stretch, views)
        if self._raised == 1 or found.score is None:
            return found
        remainder = found.remainder and found.remainder / self._raised
        return replace(found, score=found.score / self._raised, remainder=remainder)

    def _of_stretch(self, stretch: Stretch, views: SegmentViews | None) -> Assessment:
        front_end = self._manifest.front_end
        refusal = None
        if front_end.is_too_short(stretch):
            refusal = Assessment(None, None, "too_short", f"shorter than half a segment of {front_end.seconds:g} s")
        elif stretch.sample_rate / 2 < front_end.band:
            refusal = self._too_narrow(stretch.sample_rate / 2)
        if refusal and self._scores_unfit_sound:
            return self._judged(self._as_heard(self._describe(front_end.segment(stretch)))).noting(refusal.note)
        if refusal:
            return refusal
        if views is None:
            views = self._describe(front_end.segment(stretch))
        found = self._assess(views, Signal.of(stretch, front_end.in_units))
        if stretch.channel_hint and found.state not in ("normal", "error"):
            return replace(found, state="sensor_fault", note=stretch.channel_hint)
        return self._named(found, views) if found.state == "anomalous" and self._machine.faults else found

    def _named(self, found: Assessment, views: SegmentViews) -> Assessment:
        heard = signature(views, self._detector.references, self._manifest.front_end.axes["spectrum"].hertz)
        like = most_like(heard, self._machine.faults)
        return replace(found.noting(f"like {like}"), like=like) if like else found

    def _judged(self, found: Assessment) -> Assessment:
        """Against the machine's own threshold."""
        passes = found.state == "anomalous" and found.score is not None and found.score <= self._raised
        return replace(found, state="normal", note="", shift=None, remainder=None) if passes else found

    def _assess(self, views: SegmentViews, signal: Signal) -> Assessment:
        heard, segment = self._as_heard(views), views.segment
        flagged = heard.state == "anomalous"
        if signal.silence:
            return replace(heard, state="sensor_fault", note=signal.silence)
        if interruption := flaws.interruption(signal.stuck, self._machine.stuck):
            return self._between_gaps(views, signal, replace(heard, state="sensor_fault", note=interruption))
        if signal.clipping:
            is_readable = signal.health.clipped < _UNREADABLY_CLIPPED
            if self._judged(heard).state == "anomalous" and is_readable and self._bounds.is_loud_and_new(segment):
                return replace(heard, note=f"a new loud sound: {signal.clipping}")
            return replace(heard, state="sensor_fault", note=flaws.plain_flaw(signal))
        if flagged and (dead_input := self._dead_input(segment, signal)):
            return replace(heard, state="sensor_fault", note=dead_input)
        if self._is_stopped(segment, flagged):
            return self._stopped(heard, segment)
        if cut_off := self._bounds.cut_off_at(segment):
            refusal = self._too_narrow(cut_off)
            return self._judged(heard).noting(refusal.note) if self._scores_unfit_sound else refusal
        if not self._makes_allowances:
            return self._judged(heard)
        found = self._running(views, heard)
        if found.state not in ("anomalous", "shifted"):
            return found
        alone = self._without_neighbours(views, heard, signal.stretch)
        if alone is None or (found.state == "shifted" and alone.state in ("shifted", "anomalous")):
            return found
        return replace(alone, talk=found.talk)

    def _without_neighbours(self, views: SegmentViews, heard: Assessment, stretch: Stretch) -> Assessment | None:
        """None without a room's microphone, or if that hears nothing from elsewhere."""
        if not self._canceller or stretch.room is None:
            return None
        segment, front_end = views.segment, self._manifest.front_end
        foreign = self._canceller.foreign_sound(segment.samples, front_end.converted(stretch.room, stretch.sample_rate))
        if foreign is None:
            return None
        cleaned = views.of(replace(segment, samples=segment.samples - foreign))
        if self._is_stopped(cleaned.segment, flagged=True):
            return self._stopped(heard, cleaned.segment)
        normal = self._detector.references.views
        rest = beside_neighbour(cleaned, replace(segment, samples=foreign), self._canceller.unpredictable, normal)
        found = self._allowing_for_shifts(rest, self._as_heard(rest))
        return _disturbed(replace(found, raw_score=heard.raw_score), "sound from elsewhere in the room")

    def _as_heard(self, views: SegmentViews) -> Assessment:
        match = self._detector.as_heard(views)
        score = scaled(match.raw_score, self._machine.calibration.threshold, self._manifest.false_alarm_rate)
        score /= self._lowered
        state: State = "anomalous" if score > 1 else "normal"
        return Assessment(
            score, match.raw_score, state, drift=self._machine.accepted_shifts.get(match.condition), shares=match.shares
        )

    def _too_narrow(self, heard: float) -> Assessment:
        cause = flaws.too_narrow(heard, self._manifest.front_end.band)
        return Assessment(None, None, "error", f"{cause}; train a model on this recorder's sound")

    def _dead_input(self, segment: Segment, signal: Signal) -> str:
        """A leak hisses too, but only near the running level can it be told from a dead input."""
        if self._ruled_stopped(segment) or not self._bounds.lacks_most(segment):
            return ""
        cause = signal.dead_input()
        return "" if cause == flaws.HISS and segment.level > self._bounds.quietest - FAR_BELOW_DB else cause

    def _between_gaps(self, views: SegmentViews, signal: Signal, interrupted: Assessment) -> Assessment:
        """A fault in the sound that did arrive outranks the loss."""
        if not self._makes_allowances or not len(signal.gaps):
            return interrupted
        rest = _excerpt(views, frames_between(signal.gaps, views.segment, signal.seconds))
        if rest is None or signal.clipping or self._bounds.is_stopped(rest.segment):
            return interrupted
        found = self._running(rest, self._as_heard(rest))
        if found.state == "anomalous":
            return found.noting(interrupted.note)
        return replace(interrupted, score=found.score, raw_score=found.raw_score, talk=found.talk)

    def _ruled_stopped(self, segment: Segment) -> bool:
        ruling = self._machine.stopped_below
        return isinstance(ruling, float) and segment.level - self._manifest.front_end.gain_db < ruling

    def _is_stopped(self, segment: Segment, flagged: bool) -> bool:
        if self._machine.stopped_below is not None:
            return self._ruled_stopped(segment)
        return (flagged or segment.level < self._bounds.quietest) and self._bounds.is_stopped(segment)

    def _stopped(self, heard: Assessment, segment: Segment, note: str = "") -> Assessment:
        """A stop of a machine that is known to stop is as typical as its running."""
        note = note or f"{self._bounds.quietest - segment.level:.0f} dB quieter than the machine is when it runs"
        return Assessment(
            0.0 if self._machine.stops else heard.score, heard.raw_score, "stopped", note, talk=heard.talk
        )

    def _running(self, views: SegmentViews, heard: Assessment) -> Assessment:
        """Leave out talk and any part in which the machine stands still, and assess the rest."""
        if heard.state == "normal":
            return self._allowing_for_shifts(views, heard)
        inner = frames_within_padding(views.segment)
        if inner is not None and (unpadded := _excerpt(views, inner)) is not None:
            views, heard = unpadded, replace(self._as_heard(unpadded), raw_score=heard.raw_score)
        rest, talk = views, talk_frames(views.segment)
        heard = replace(heard, talk=talk is not None)
        if talk is not None and (quiet := _excerpt(views, ~talk)) is not None:
            if self._is_stopped(quiet.segment, flagged=True):
                return self._stopped(heard, quiet.segment)
            rest = self._without_stray_syllables(quiet)
        without_talk = rest is not views
        running = running_frames(rest.segment, self._bounds.usual_frame, self._bounds.loudest_stop)
        if self._machine.stopped_below == "never":
            running = None
        if running is not None:
            if (steady := _excerpt(rest, running)) is None:
                return self._stopped(heard, rest.segment, STARTS_OR_STOPS)
            rest = steady
        found = self._allowing_for_shifts(rest, heard if rest is views else self._as_heard(rest))
        found = replace(found, raw_score=heard.raw_score, talk=heard.talk)
        if without_talk:
            found = _disturbed(found, "somebody is talking")
        return found if running is None else found.noting(STARTS_OR_STOPS)

    def _without_stray_syllables(self, views: SegmentViews) -> SegmentViews:
        """One missed consonant is enough to raise `peaks`, where a fault's knocks come again and again."""
        before = self._detector.as_heard(views).raw_score
        if "peaks" not in views:
            return views
        trimmed = views.of(views.segment, views | {"peaks": repeated_peaks(views.segment)})
        return trimmed if self._detector.as_heard(trimmed).raw_score < before else views

    def _allowing_for_shifts(self, views: SegmentViews, heard: Assessment) -> Assessment:
        return self._judged(self._with_best_excuse(views, heard))

    def _with_best_excuse(self, views: SegmentViews, heard: Assessment) -> Assessment:
        assert heard.score is not None
        if self._manifest.strict or heard.score < _WORTH_A_FIT:
            return heard
        flagged = heard.score > 1
        excuse = best_excuse(self._detector, views, self._manifest.false_alarm_rate, flagged=flagged)
        remainder = excuse.remainder / self._lowered
        blend = (1 - _SHIFT_WEIGHT) * remainder + _SHIFT_WEIGHT * min(heard.score, 1)
        found = replace(heard, score=min(heard.score, max(remainder, blend)))
        if not flagged:
            return found
        # The reference that fits best may be from before an accepted shift. What counts is the way from the nearest.
        accepted = self._machine.accepted_shifts
        drift = accepted.get(excuse.condition, Shift()) + excuse.shift
        nearest = min([Shift(), *accepted.values()], key=lambda each: (drift - each).size)
        shift = replace(drift - nearest, moved=excuse.shift.moved)
        if remainder > 1 and not remainder <= self._raised < heard.score:
            # A shift beyond its bounds takes nothing off, or a failing bearing's roar would score low
            return heard if shift.size > 1 else found
        if shift.is_negligible:
            return replace(found, state="normal", drift=None if drift.is_negligible else drift)
        found = replace(found, shift=shift, drift=drift, remainder=remainder)
        if shift.size > 1:
            return replace(found, score=heard.score, note=f"the usual sound, but {shift}: too much to excuse")
        return replace(found, state="shifted", note=f"the usual sound, {shift}")


def _disturbed(found: Assessment, cause: str) -> Assessment:
    """Of sound from which `cause` was taken out."""
    if found.state == "normal" or (found.shift and found.shift.size < _SHIFT_BY_CHANCE):
        return replace(found, state="disturbed", note=cause, shift=None, drift=None, remainder=None)
    return found.noting(cause)


def _excerpt(views: SegmentViews, frames: Flags) -> SegmentViews | None:
    """None if too little is left."""
    if frames.sum() < _FEWEST_FRAMES or frames.mean() * views.share < _LEAST_LEFT:
        return None
    return views.of(Excerpt(views.segment, frames))
