"""Noticing that a different kind of sound has joined an alarm, from the explanations of a few of its segments."""

from collections.abc import Collection
from dataclasses import dataclass, replace

_FIRST_LOOKS = 2  # what these find is the alarm's own sound
_LOOKS_TO_CONFIRM = 3  # in a row: one explanation can be wrong, and a bang is no new fault


@dataclass(frozen=True, slots=True)
class SoundKinds:
    known: tuple[str, ...] = ()
    suspected: tuple[str, ...] = ()  # new, and in each of the latest `streak` explanations
    streak: int = 0
    looks: int = 0
    waited: float = 1.0  # flagged sound since the latest look, in units of `alarm_after`

    @property
    def is_due(self) -> bool:
        """Explaining costs many times as much as scoring, so it is rare unless there is something to settle."""
        unsettled = self.looks < _FIRST_LOOKS or self.suspected
        return self.waited >= (0.1 if unsettled else 0.99)

    def waiting(self, share: float) -> "SoundKinds":
        return replace(self, waited=min(self.waited + share, 1.0))

    def after(self, kinds: Collection[str]) -> tuple["SoundKinds", tuple[str, ...]]:
        """Also the kinds that this explanation confirms as new."""
        new, looks = tuple(kind for kind in dict.fromkeys(kinds) if kind not in self.known), self.looks + 1
        if looks <= _FIRST_LOOKS:
            return SoundKinds((*self.known, *new), looks=looks, waited=0.0), ()
        again = tuple(kind for kind in new if kind in self.suspected)
        if not again:
            return SoundKinds(self.known, new, 1, looks, 0.0), ()
        if self.streak + 1 < _LOOKS_TO_CONFIRM:
            return SoundKinds(self.known, again, self.streak + 1, looks, 0.0), ()
        return SoundKinds((*self.known, *new), looks=looks, waited=0.0), again
