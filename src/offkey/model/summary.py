"""What training or an update found in the recordings, for the user to check."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby, islice
from math import ceil

from offkey.model.coverage import FEWEST_DAYS, days_heard, hours_heard, speaks_for_other_days
from offkey.model.manifest import Coverage
from offkey.model.ways_of_running import Regime
from offkey.text import count, duration

FEWEST_UNITS = 10  # that show how much units differ

_NAMED = 10  # the most that the text names of each kind


@dataclass(frozen=True)
class Finding:
    file: str
    start: float | None  # seconds; None for the whole file
    cause: str

    def __str__(self) -> str:
        return f"{self.file}{'' if self.start is None else f' at {self.start:g} s'}: {self.cause}"


@dataclass
class Summary:
    """`str` gives the text that `offkey train` prints."""

    false_alarm_rate: float
    seconds: float = 0.0  # of the sound that was learned
    segments: int = 0
    held_out: dict[str, int] = field(default_factory=dict)  # for each machine: the segments behind its threshold
    skipped: Counter[str] = field(default_factory=Counter)  # recordings that are not for training, by kind
    repeats: int = 0
    stopped_seconds: float = 0.0
    transitions: int = 0  # segments that hold a start or a stop
    regimes: list[Regime] = field(default_factory=list)
    coverage: dict[str, Coverage] = field(default_factory=dict)  # of each machine
    units: dict[str, int] = field(default_factory=dict)  # of each machine whose sound is of several
    unreadable: list[Finding] = field(default_factory=list)
    left_out: list[Finding] = field(default_factory=list)
    outliers: list[Finding] = field(default_factory=list)  # left out; the farthest first
    notes: list[str] = field(default_factory=list)

    @property
    def segments_needed(self) -> int:
        """With fewer, normal sound as rare as the false-alarm rate has probably not been heard."""
        return ceil(1 / self.false_alarm_rate)

    @property
    def too_few(self) -> dict[str, int]:
        return {name: number for name, number in self.held_out.items() if number < self.segments_needed}

    @property
    def small_regimes(self) -> list[Finding]:
        """A typical segment of each. They are learned as normal."""
        return [Finding(str(each.file), each.start, str(each)) for each in self.regimes if each.small]

    def __str__(self) -> str:
        machines = f", of {len(self.held_out)} machines" if len(self.held_out) > 1 else ""
        lines = [f"Learned from {duration(self.seconds)} of sound in {count(self.segments, 'segment')}{machines}."]
        lines += self._regime_lines()
        lines += [f"Left out {count(number, f'{kind} recording')}." for kind, number in self.skipped.items()]
        if self.repeats:
            lines.append(f"Left out {count(self.repeats, 'repeated segment')}.")
        if self.transitions:
            lines.append(f"Left out {count(self.transitions, 'segment')} with a start or a stop.")
        lines += listed(f"Could not read {count(len(self.unreadable), 'file')}:", self.unreadable)
        lines += listed(f"Left out {count(len(self.left_out), 'unusable segment')}:", self.left_out)
        lines += listed(
            f"Left out {count(len(self.outliers), 'segment')} far from the rest. Teach any healthy one with update:",
            self.outliers,
        )
        lines += listed(
            "Rare ways of running, learned as normal. Listen, and remove any that is a fault:", self.small_regimes
        )
        return "\n".join([*lines, *self.notes, *self._coverage_lines(), *self._unit_lines(), self._verdict()])

    def _of(self, machine: str) -> str:
        return f" of {machine}" if len(self.held_out) > 1 else ""

    def _regime_lines(self) -> list[str]:
        by_machine = groupby(self.regimes, key=lambda each: each.machine)
        lines = [f"Regimes{self._of(name)}: {'; '.join(map(str, own))}." for name, own in islice(by_machine, _NAMED)]
        if len(self.held_out) > _NAMED:
            lines.append("offkey inspect lists those of the other machines.")
        if self.stopped_seconds:
            lines.append(
                f"{duration(self.stopped_seconds)} of stops do not count as training sound. "
                "If that is quiet running, add --stopped-below never, or a level in dB."
            )
        return lines

    def _coverage_lines(self) -> list[str]:
        timed = ((name, each) for name, each in self.coverage.items() if each.days)
        return [
            f"The running sound{self._of(name)} is from {days_heard(each)}, in the hours {hours_heard(each)}."
            for name, each in islice(timed, _NAMED)
        ]

    def _unit_lines(self) -> list[str]:
        return [
            f"The sound{self._of(name)} is of {number} units. Each was held out whole, so that the threshold suits a "
            "new one. If it is all one unit's, add --units none."
            for name, number in islice(self.units.items(), _NAMED)
        ]

    def _promise(self, rate: str) -> str:
        if min(self.units.values(), default=FEWEST_UNITS) < FEWEST_UNITS:
            return (
                f"Too few units to support {rate} on a new one: that takes {FEWEST_UNITS}. "
                "The threshold is wider for it, and faint faults may be missed."
            )
        timed = {name: each for name, each in self.coverage.items() if each.days}
        if few := [name for name, each in timed.items() if not speaks_for_other_days(each)]:
            which = f" for {', '.join(few[:_NAMED])}{', ...' * (len(few) > _NAMED)}" if len(self.held_out) > 1 else ""
            return (
                f"Too few days to support {rate}{which}: that takes {FEWEST_DAYS}, with a working day among them. "
                "Expect more false alarms on other days, and update the model with them."
            )
        if len(timed) < len(self.coverage):
            return (
                f"There is enough sound for {rate} on sound like this. Without times, other days cannot be vouched for."
            )
        all_day = all(len(each.hours) == 24 for each in timed.values())
        return f"There is enough sound for {rate}{'' if all_day else ' in those hours'}."

    def _verdict(self) -> str:
        rate = f"a false-alarm rate of {100 * self.false_alarm_rate:.3g}%"
        if not (few := self.too_few):
            return self._promise(rate)
        has = [f"{name} has {number}" for name, number in few.items()][:_NAMED]
        if len(self.held_out) == 1:
            has = [f"there are {min(few.values())}"]
        return (
            f"Too few segments to support {rate}: that takes {self.segments_needed}, and {', '.join(has)}"
            f"{', ...' if len(few) > _NAMED else ''}. The threshold is an estimate, and faint faults may be missed."
        )


def listed(title: str, findings: list[Finding]) -> list[str]:
    more = [f"  and {len(findings) - _NAMED} more"] if len(findings) > _NAMED else []
    return [title, *(f"  {finding}" for finding in findings[:_NAMED]), *more] if findings else []
