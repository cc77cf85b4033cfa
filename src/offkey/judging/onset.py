"""When a lasting change began, told apart from the stray flags before it."""

from dataclasses import dataclass
from math import log

from offkey.judging.clock import ROUNDING, Place

_SPARSE = 0.25  # of the time flagged: less, and far fainter than what follows, is the machine's own restlessness
_STRAY = 0.1  # less is never part of what follows
_FAR_FAINTER = log(2)
_MOST_PHASES = 8


@dataclass(frozen=True, slots=True)
class Phase:
    since: Place
    seconds: float
    flagged: float  # seconds
    log_scores: float  # summed over the flagged seconds

    @property
    def share(self) -> float:
        return self.flagged / self.seconds

    def joined(self, later: "Phase") -> "Phase":
        seconds, flagged = self.seconds + later.seconds, self.flagged + later.flagged
        return Phase(self.since, seconds, flagged, self.log_scores + later.log_scores)


@dataclass(frozen=True, slots=True)
class Onset:
    """The time since a first flag, in phases that are each flagged more densely than the one before.

    Only where flags become denser can a change have begun. Pooling the other phases, as isotonic regression does,
    keeps a handful of them for any length of time.
    """

    phases: tuple[Phase, ...] = ()

    def after(self, place: Place, seconds: float, score: float | None) -> "Onset":
        """`score` is None where the row is not flagged."""
        if not seconds or (score is None and not self.phases):
            return self
        last = Phase(place, seconds, seconds, seconds * log(score)) if score else Phase(place, seconds, 0.0, 0.0)
        phases = list(self.phases)
        while phases and (phases[-1].share >= last.share - ROUNDING or len(phases) >= _MOST_PHASES):
            last = phases.pop().joined(last)
        return Onset((*phases, last))

    def lasting(self, stray_seconds: float) -> Phase:
        """All phases as one, but for the first ones while they are stray. At least one row must have been flagged."""
        first, *later = self.phases
        if not later:
            return first
        rest = later[0]
        for phase in later[1:]:
            rest = rest.joined(phase)
        brief = first.flagged <= stray_seconds + ROUNDING and first.flagged < rest.flagged - ROUNDING
        fainter = first.log_scores / first.flagged < rest.log_scores / rest.flagged - _FAR_FAINTER
        if brief or first.share < (_SPARSE if fainter else _STRAY):
            return Onset(tuple(later)).lasting(stray_seconds)
        return first.joined(rest)
