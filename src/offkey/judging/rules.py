"""How much of which sound it takes to say something of a machine.

An alarm takes `seconds` above a rung's `level`, and no second counts towards two alarms. So if healthy sound passes
that level for a share p of the time, a month holds on average at most p * month / seconds false alarms, however those
seconds bunch together. Each level is the score at which that equals the rung's share of the budget. The bound also
holds for timed clips and for machines that cycle, since no sound counts for more than the time that has passed.
"""

from dataclasses import dataclass, replace
from math import inf
from typing import NamedTuple, Self

from offkey.judging.clock import ROUNDING, Step
from offkey.model.model import Model

MONTH = 365.25 / 12 * 86_400
WARNINGS_FOR_EACH_ALARM = 4  # in the budget
CLIPS_TO_ALARM = 3  # timed clips of an obvious fault; as many end an alarm
SETBACK = 10  # towards an episode's end, a second of its sound outweighs this many normal ones
CLEAR_SCORE = 3.0  # what a model of too few days still gives to a working day's sound stays mostly below this


class _Plan(NamedTuple):
    length: float  # in units of `alarm_after`
    share: float  # of the budget
    drain: float
    clips: int

    @property
    def is_slow(self) -> bool:
        return self.length >= 20


# The fainter a change, the longer it takes. The second rung drains slowly, for a loud fault that comes and goes.
_ALARMS = (
    _Plan(1, 0.2, 1.0, CLIPS_TO_ALARM),
    _Plan(4 / 3, 0.2, 0.125, 4),
    _Plan(10, 0.2, 0.4, 4),
    _Plan(80, 0.2, 0.4, 8),
    _Plan(800, 0.2, 0.4, 20),
)
# These shares add up to more than the whole, which gives earlier warnings of faint faults. A run of high scores is
# the worst case of only one rung, and benchmarks/monitor_month.py measures that the budget holds.
_WARNINGS = (_Plan(0.5, 0.15, 0.125, 2), _Plan(3, 0.4, 0.25, 3), _Plan(20, 0.5, 0.25, 4), _Plan(100, 0.75, 0.25, 6))


@dataclass(frozen=True, slots=True)
class Settings:
    """The monitor's `[alarms]`. The report uses the defaults."""

    false_alarms_per_month: float = 1.0
    alarm_after: float = 90.0  # seconds
    clear_after: float = 300.0
    mismatch_after: float | None = None  # longer than a start or a run-down; by default two thirds of `alarm_after`


@dataclass(frozen=True, slots=True)
class Wait:
    """Evidence gathers while something holds, and drains while it does not."""

    seconds: float
    drain: float  # how much a second without it takes back
    clips: int  # the fewest timed clips that fill it

    def weight(self, step: Step) -> float:
        return step.weight(self.seconds / self.clips)

    def after(self, held: float, holds: bool, step: Step) -> float:
        if holds:
            return min(held + self.weight(step), self.seconds)
        return max(held - self.drain * self.weight(step), 0.0) if held else 0.0

    def is_over(self, held: float) -> bool:
        return held >= self.seconds - ROUNDING


@dataclass(frozen=True, slots=True)
class Rung(Wait):
    level: float  # on the scale of `score`


@dataclass(frozen=True)
class Rules:
    """For one machine and one model. They are not stored, so new settings apply to an old tracker."""

    segment_seconds: float
    alarm_after: float
    clear: Wait  # normal sound that ends a warning or an alarm
    sensor: Wait  # unusable sound that is a sensor fault
    activity: Wait  # a stop, or running after one
    disturbed: Wait
    shifted: Wait
    slightly_shifted: Wait
    growth: Wait  # a shift at a new size, before that size counts
    remainder: Wait  # an unusual remainder under a shift
    mismatch: Wait  # sound that contradicts the `running` signal
    unlearned: Wait  # running at an operating point that was never learned
    alarm: tuple[Rung, ...] = ()
    warning: tuple[Rung, ...] = ()
    lowest_level: float = 1.0  # below it, a score is no evidence of anything
    longest_stop: float = 0.0  # that training heard
    excuses_shifts: bool = False  # whether a lasting shift passes without a word, unless it grows

    @classmethod
    def without_model(cls, segment_seconds: float, settings: Settings) -> Self:
        """While a machine learns. Its rows have no scores, so only its sensor is judged."""
        unit = max(settings.alarm_after, CLIPS_TO_ALARM * segment_seconds)
        return cls(
            segment_seconds,
            alarm_after=unit,
            clear=Wait(max(settings.clear_after, 2 * segment_seconds), SETBACK, CLIPS_TO_ALARM),
            sensor=Wait(settings.alarm_after / 3, 0.25, 2),
            activity=Wait(settings.alarm_after / 3, 1.0, 1),
            disturbed=Wait(5 * unit, 1.0, 6),
            shifted=Wait(3 * unit, 0.5, 4),
            slightly_shifted=Wait(100 * unit, 0.5, 8),
            growth=Wait(unit, 1.0, CLIPS_TO_ALARM),
            remainder=Wait(10 * unit, 1.0, 10),
            mismatch=Wait(max(settings.mismatch_after or 2 / 3 * unit, 2 * segment_seconds), SETBACK, 2),
            unlearned=Wait(unit, 1.0, CLIPS_TO_ALARM),
        )

    @classmethod
    def of(cls, model: Model, machine: str, settings: Settings) -> Self:
        rules, learned = cls.without_model(model.front_end.seconds, settings), model.machine(machine)
        manifest, budget = model.manifest, settings.false_alarms_per_month

        def rung(plan: _Plan, budget: float, lowest: float, highest: float = inf) -> Rung:
            seconds = plan.length * rules.alarm_after
            level = manifest.level(learned, min(plan.share * budget * seconds / MONTH, manifest.warning_rate))
            return Rung(seconds, plan.drain, plan.clips, min(max(level, lowest), highest))

        # Sound below a raised threshold warns as it did before, and never alarms. Above a lowered one, it warns.
        alarm = tuple(rung(plan, budget, 1.0) for plan in _ALARMS)
        warning = tuple(
            rung(
                plan,
                WARNINGS_FOR_EACH_ALARM * budget,
                0.0,
                1.0 if learned.threshold_factor < 1 and plan.is_slow else inf,
            )
            for plan in _WARNINGS
        )
        lowest_level = min(each.level for each in alarm + warning)
        return replace(
            rules, alarm=alarm, warning=warning, lowest_level=lowest_level, longest_stop=learned.longest_stop
        )

    def provisional(self) -> Self:
        """For a model that has yet to hear most of what is normal: only a clear fault counts, or a growing shift."""

        def raised(rungs: tuple[Rung, ...]) -> tuple[Rung, ...]:
            return tuple(replace(rung, level=max(rung.level, CLEAR_SCORE)) for rung in rungs)

        return replace(
            self,
            alarm=raised(self.alarm),
            warning=raised(self.warning),
            lowest_level=max(self.lowest_level, CLEAR_SCORE),
            excuses_shifts=True,
        )

    @property
    def clip_seconds(self) -> float:
        """What a timed clip counts for, towards the quickest alarm."""
        return self.alarm_after / CLIPS_TO_ALARM
