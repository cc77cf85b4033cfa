"""From a run of scores to warnings and alarms. Only seconds of sound count, never the clock.

An alarm takes `seconds` of sound above a rung's `level`, and no second counts towards two alarms. So if healthy sound
passes that level for a share p of the time, a month holds on average at most p * month / seconds false alarms, however
those seconds bunch together. Each level is the score at which that equals the rung's share of the budget.
"""

from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

from offkey.model.model import Model
from offkey.model.rows import scaled
from offkey.monitor.config import Alarms
from offkey.monitor.units import MONTH
from offkey.scoring.states import State

Concern: TypeAlias = Literal["healthy", "warning", "alarm"]
Doing: TypeAlias = Literal["running", "stopped", "sensor_fault"]

# Each rung's length, in units of `alarm_after`, and its share of the budget. The fainter a change, the longer it takes.
_LADDER = ((1, 0.4), (10, 0.2), (80, 0.2), (800, 0.2))
_FEWEST_SEGMENTS = 3
_FAINT_WARNING = 3  # in units of `alarm_after`
_INTERMITTENT = 0.1  # a second of anomalous sound outweighs ten normal ones


@dataclass(frozen=True, slots=True)
class Rung:
    seconds: float
    level: float  # on the scale of `score`
    drain: float  # how much a second below the level takes back

    def filled(self, held: float, score: float, seconds: float) -> float:
        return min(held + seconds, self.seconds) if score > self.level else max(held - self.drain * seconds, 0.0)


@dataclass(frozen=True, slots=True)
class Evidence:
    concern: Concern = "healthy"
    towards_alarm: tuple[float, ...] = ()  # the seconds held on each rung; none at first
    towards_warning: tuple[float, ...] = ()
    towards_clear: float = 0.0


@dataclass(frozen=True)
class Rule:
    alarm: tuple[Rung, ...]
    warning: tuple[Rung, ...]
    clear_after: float

    @classmethod
    def of(cls, model: Model, machine: str, alarms: Alarms) -> Self:
        threshold = model.machine(machine).calibration.threshold
        shortest = max(alarms.alarm_after, _FEWEST_SEGMENTS * model.front_end.seconds)

        def rung(seconds: float, share: float) -> Rung:
            rate = min(share * alarms.false_alarms_per_month * seconds / MONTH, model.manifest.false_alarm_rate)
            return Rung(seconds, scaled(threshold.at(rate), threshold, model.manifest.false_alarm_rate), drain=1.0)

        alarm = tuple(rung(length * shortest, share) for length, share in _LADDER)
        warning = (Rung(shortest / 2, alarm[0].level, _INTERMITTENT), Rung(_FAINT_WARNING * shortest, 1, _INTERMITTENT))
        return cls(alarm, warning, alarms.clear_after)

    def after(self, before: Evidence, score: float, seconds: float) -> Evidence:
        """With `seconds` more of the running machine's sound."""
        towards_alarm, alarm = _climbed(self.alarm, before.towards_alarm, score, seconds)
        towards_warning, warning = _climbed(self.warning, before.towards_warning, score, seconds)
        clear = 0.0
        if before.concern != "healthy":
            clear = max(before.towards_clear + (-seconds / _INTERMITTENT if score > 1 else seconds), 0.0)
            if clear >= self.clear_after:
                return Evidence()
        concern: Concern = before.concern
        if alarm or (warning and concern == "healthy"):
            concern = "alarm" if alarm else "warning"
        return Evidence(concern, towards_alarm, towards_warning, clear)


def _climbed(
    rungs: tuple[Rung, ...], before: tuple[float, ...], score: float, seconds: float
) -> tuple[tuple[float, ...], bool]:
    """The seconds held on each rung, and whether one is full."""
    held = tuple(
        rung.filled(each, score, seconds) for rung, each in zip(rungs, before or [0.0] * len(rungs), strict=True)
    )
    return held, any(each >= rung.seconds for rung, each in zip(rungs, held, strict=True))


@dataclass(frozen=True, slots=True)
class Activity:
    """Whether there is a running machine to judge. It changes only once the sound has disagreed for a while."""

    doing: Doing = "running"
    disagreed: float = 0.0

    def after(self, state: State, seconds: float, alarms: Alarms) -> "Activity":
        # Sound that cannot be scored is the recorder's fault: a machine must not look healthy without being heard.
        doing: Doing = "stopped" if state == "stopped" else "sensor_fault"
        if state in ("normal", "anomalous"):
            doing = "running"
        if doing == self.doing or self.disagreed + seconds >= alarms.alarm_after / 3:
            return Activity(doing)
        return Activity(self.doing, self.disagreed + seconds)
