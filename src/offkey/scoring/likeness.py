"""The faults that a machine has had, and which of them a sound is like."""

from collections.abc import Sequence
from datetime import date
from itertools import combinations
from statistics import median

from pydantic import BaseModel, Field

from offkey.scoring.signature import Signature, same_sort, similarity

_ALIKE = 0.6  # lower, and new faults are misnamed; higher, and known ones go unnamed
_CLEARLY_NEARER = 0.03  # than any other fault
_FEWEST_TO_VARY = 3  # examples
_ONE_SORT = 0.7


class Example(BaseModel, frozen=True):
    signature: Signature
    day: date | None = None  # of its recording


class Fault(BaseModel, frozen=True):
    name: str
    examples: list[Example] = Field(min_length=1)

    @property
    def day(self) -> date | None:
        """Of its latest example."""
        return max((each.day for each in self.examples if each.day), default=None)

    def __str__(self) -> str:
        return _dated(self.name, self.day)


def _dated(name: str, day: date | None) -> str:
    return f"{name}, {day.day} {day:%B %Y}" if day else name


def most_like(heard: Signature, faults: Sequence[Fault]) -> str:
    """Its name, with the day of its nearest example. Empty where it is like none, or as much like one as another."""
    ranked = sorted(((_nearness(heard, each), each) for each in faults), key=lambda pair: -pair[0])
    (best, fault), rival = ranked[0], ranked[1][0] if len(ranked) > 1 else 0.0
    if best < _ALIKE or best - rival < _CLEARLY_NEARER:
        return ""
    return _dated(fault.name, max(fault.examples, key=lambda each: similarity(heard, each.signature)).day)


def _nearness(heard: Signature, fault: Fault) -> float:
    known = [each.signature for each in fault.examples]
    nearness = max(similarity(heard, each) for each in known)
    by_sort = 0.9 * median(same_sort(heard, each) for each in known) ** 2
    return by_sort if by_sort > max(nearness, _ALIKE) and _varies(known) else nearness


def _varies(known: Sequence[Signature]) -> bool:
    """Whether examples of one sort differ so much in pitch or rate that these cannot be what defines the fault."""
    if len(known) < _FEWEST_TO_VARY:
        return False
    pairs = list(combinations(known, 2))
    is_one_sort = median(same_sort(*pair) for pair in pairs) > _ONE_SORT
    return is_one_sort and median(similarity(*pair) / max(same_sort(*pair), _ONE_SORT) for pair in pairs) < _ALIKE
