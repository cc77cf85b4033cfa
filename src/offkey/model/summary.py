"""What training or an update found in the recordings, for the user to check."""

from collections import Counter
from dataclasses import dataclass, field
from math import ceil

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
    unreadable: list[Finding] = field(default_factory=list)
    left_out: list[Finding] = field(default_factory=list)
    outliers: list[Finding] = field(default_factory=list)  # the farthest first
    notes: list[str] = field(default_factory=list)

    @property
    def segments_needed(self) -> int:
        """With fewer, normal sound as rare as the false-alarm rate has probably not been heard."""
        return ceil(1 / self.false_alarm_rate)

    @property
    def too_few(self) -> dict[str, int]:
        return {name: number for name, number in self.held_out.items() if number < self.segments_needed}

    def __str__(self) -> str:
        machines = f", of {len(self.held_out)} machines" if len(self.held_out) > 1 else ""
        lines = [f"Learned from {duration(self.seconds)} of sound in {count(self.segments, 'segment')}{machines}."]
        lines += [f"Left out {count(number, f'{kind} recording')}." for kind, number in self.skipped.items()]
        if self.repeats:
            lines.append(f"Left out {count(self.repeats, 'repeated segment')}.")
        lines += _listed(f"Could not read {count(len(self.unreadable), 'file')}:", self.unreadable)
        lines += _listed(f"Left out {count(len(self.left_out), 'unusable segment')}:", self.left_out)
        lines += _listed(
            "Far from the rest, and learned as normal. Listen, and remove any that are not:", self.outliers
        )
        return "\n".join([*lines, *self.notes, self._verdict()])

    def _verdict(self) -> str:
        rate = f"a false-alarm rate of {100 * self.false_alarm_rate:.3g}%"
        if not (few := self.too_few):
            return f"There is enough sound for {rate}."
        has = [f"{name} has {number}" for name, number in few.items()][:_NAMED]
        if len(self.held_out) == 1:
            has = [f"there are {min(few.values())}"]
        return (
            f"Too few segments to support {rate}: that takes {self.segments_needed}, and {', '.join(has)}"
            f"{', ...' if len(few) > _NAMED else ''}. The threshold is an estimate, and faint faults may be missed."
        )


def _listed(title: str, findings: list[Finding]) -> list[str]:
    more = [f"  and {len(findings) - _NAMED} more"] if len(findings) > _NAMED else []
    return [title, *(f"  {finding}" for finding in findings[:_NAMED]), *more] if findings else []


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.3g} {unit}"
    return f"{seconds:.3g} s"
