"""The one judge of a machine over time: rows in, transitions out.

The monitor stores a tracker with every segment; the report, replays and uploads fold their rows through one.
"""

# ruff: noqa: RUF009 (the defaults are frozen, which ruff cannot see across files)

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

from offkey.judging.clock import Clock, Place
from offkey.judging.conditions import Activity, Condition, LastingShift, Sensor, after_disturbance
from offkey.judging.episodes import Episode, Severity, Topic, Transition, Trend, ending
from offkey.judging.growth import Growth
from offkey.judging.plant_signals import Mismatch, after_operating_point
from offkey.judging.rules import Rules
from offkey.judging.sound import Sound
from offkey.model.rows import Row
from offkey.scoring.states import RUNNING

_TOPICS: dict[Severity, Topic] = {
    "alarm": "sound",
    "warning": "sound",
    "disturbed": "disturbance",
    "sensor_fault": "sensor",
    "stopped": "stop",
    "mismatch": "mismatch",
}


@dataclass(frozen=True, slots=True)
class Tracker:
    """Small, immutable, and fit for JSON through pydantic."""

    clock: Clock = Clock()
    sound: Sound = Sound()
    growth: Growth = Growth()
    shift: LastingShift = LastingShift()
    disturbance: Condition = Condition()
    sensor: Sensor = Sensor()
    activity: Activity = Activity()
    mismatch: Mismatch = Mismatch()
    operating_point: Condition = Condition()

    def after(self, row: Row, rules: Rules) -> tuple["Tracker", list[Transition]]:
        """With the machine's next row."""
        clock, step = self.clock.after(row, rules.segment_seconds)
        sound, growth, shift, disturbance = self.sound, self.growth, self.shift, self.disturbance
        activity, mismatch, operating_point = self.activity, self.mismatch, self.operating_point
        sensor, transitions = self.sensor.after(row, step, rules)
        if step.after_long_gap:  # what had not yet become an episode never will
            sound = sound if sound.episode else Sound()
            shift = shift if shift.warning.episode else LastingShift()
        if row.state in RUNNING or row.state == "stopped":
            activity, of_activity = activity.after(row, step, rules)
            disturbance, of_disturbance = after_disturbance(disturbance, row, step, rules)
            mismatch, of_mismatch = mismatch.after(row, step, rules)
            transitions += of_activity + of_disturbance + of_mismatch
        if row.state in RUNNING:
            operating_point, of_point = after_operating_point(operating_point, row, step, rules)
            transitions += of_point
        # Only running, undisturbed sound may add evidence or take it away. One segment within a long stop is a bang.
        is_bang = activity.episode and not self.activity.disagreed
        if row.state in RUNNING and row.state != "disturbed" and row.score is not None and not is_bang:
            if row.state != "anomalous" and not row.unlearned:
                growth = growth.after(row, step, rules)
            sound, of_sound = sound.after(row, growth.goes_on_in(row), step, rules)
            alarmed = bool(sound.episode and sound.episode.kind == "alarm")
            transitions += of_sound
            if shift.warning.episode or not rules.excuses_shifts:
                shift, of_shift = shift.after(row, step, rules, alarmed=alarmed)
                transitions += of_shift
        elif sound.just_flagged:
            sound = replace(sound, just_flagged=False)
        after = Tracker(clock, sound, growth, shift, disturbance, sensor, activity, mismatch, operating_point)
        return after, transitions

    @property
    def wants_explanation(self) -> bool:
        """Whether the latest row's segment should be explained, and the result given to `after_explanation`."""
        return self.sound.wants_explanation

    def after_explanation(self, kinds: Collection[str]) -> tuple["Tracker", list[Transition]]:
        """With the kind of each change that an explanation found, or with none if it failed."""
        sound, transitions = self.sound.after_explanation(kinds)
        return replace(self, sound=sound), transitions

    @property
    def open(self) -> dict[Topic, Episode]:
        """The most urgent first."""
        urgent = (self.sound, self.mismatch.condition, self.sensor.fault, self.disturbance)
        parts = (*urgent, self.activity, self.shift.warning, self.operating_point)
        return {part.episode.topic: part.episode for part in parts if part.episode}

    @property
    def concern(self) -> Literal["healthy", "warning", "alarm"]:
        """About the machine itself, whether or not it can be heard now."""
        if self.sound.episode and self.sound.episode.kind == "alarm":
            return "alarm"
        warned = self.sound.episode or self.shift.warning.episode or self.operating_point.episode
        return "warning" if warned else "healthy"

    @property
    def stopped(self) -> bool:
        """Also in a routine stop, which is no episode."""
        return self.activity.stopped

    @property
    def trend(self) -> Trend | None:
        """Of the open `sound` episode."""
        return self.sound.trend

    @property
    def sustained_score(self) -> float | None:
        """The median of the latest flagged sound."""
        return self.sound.recent.sustained

    @property
    def is_gathering(self) -> bool:
        """Whether recent sound may yet become part of a warning or an alarm."""
        held = self.shift.warning.held or self.shift.slight.held or self.operating_point.held
        return bool(self.sound.onset.phases or held)

    def opened(self, kind: Severity, time: float | None, topic: Topic | None = None) -> "Tracker":
        """With an episode open since this Unix time, as from an older history. It ends as any other does."""
        place = Place(time, self.clock.heard, row=-1)
        episode = Episode(topic or _TOPICS[kind], kind, place, place, place)
        match episode.topic:
            case "sound":
                return replace(self, sound=Sound(episode=episode))
            case "shift":
                return replace(self, shift=LastingShift(Condition(episode)))
            case "disturbance":
                return replace(self, disturbance=Condition(episode))
            case "sensor":
                return replace(self, sensor=Sensor(Condition(episode)))
            case "mismatch":
                return replace(self, mismatch=Mismatch(Condition(episode)))
            case "operating_point":
                return replace(self, operating_point=Condition(episode))
            case "stop":
                return replace(self, activity=Activity(stopped=True, since=place, episode=episode))

    def accepted(self, *topics: Literal["sound", "shift", "operating_point"]) -> tuple["Tracker", list[Transition]]:
        """A person has called this sound normal: its episode ends, and its evidence goes. Growth is still counted."""
        place = Place(self.clock.time, self.clock.heard, self.clock.rows)
        transitions = [each for topic in topics for each in ending(self.open.get(topic), place)]
        sound = Sound() if "sound" in topics else self.sound
        shift = LastingShift() if "shift" in topics else self.shift
        operating_point = Condition() if "operating_point" in topics else self.operating_point
        return replace(self, sound=sound, shift=shift, operating_point=operating_point), transitions

    def afresh(self) -> tuple["Tracker", list[Transition]]:
        """For a machine that is learned anew: only what is known of its sensor stays."""
        place = Place(self.clock.time, self.clock.heard, self.clock.rows)
        ended = [each for topic, episode in self.open.items() if topic != "sensor" for each in ending(episode, place)]
        return Tracker(self.clock, sensor=self.sensor), ended
