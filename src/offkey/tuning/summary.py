"""What tuning did to each machine, for the user to check."""

from dataclasses import dataclass, field

from offkey.model.summary import Summary, listed
from offkey.text import count
from offkey.tuning.cost import Cost
from offkey.tuning.limits import aligned
from offkey.tuning.placing import Tally

_ENOUGH_TO_CLAIM = 30  # examples of a label: with fewer, even no error leaves room for one in ten


@dataclass
class Tuned:
    """One machine."""

    machine: str
    threshold: float = 1.0  # the new one, as a score of the model before
    healthy: Tally | None = None
    faulty: Tally | None = None
    cost: Cost | None = None
    faults: dict[str, int] = field(default_factory=dict)  # the examples that were added to each
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        moved = f"moves from 1 to {self.threshold:.3g} on the old scale of scores" if self.threshold != 1 else "stays"
        lines = [f"{self.machine}: the threshold {moved}.", *self._tallies(), *(self.cost.lines() if self.cost else [])]
        if self.threshold > 1:
            lines.append("In the monitor, lasting sound between the old threshold and the new one still warns.")
        if self.faults:
            kept = ", ".join(f"{name} ({count(number, 'example')})" for name, number in self.faults.items())
            lines.append(f"It keeps these faults, and will say when a sound is like one: {kept}.")
        return "\n".join([*lines, *self.notes])

    def _tallies(self) -> list[str]:
        healthy, faulty = self.healthy, self.faulty
        if not (healthy and faulty):
            return []
        rows = [
            [name, f"{each.before} of {each.examples}", f"{each.after} of {each.examples}"]
            for name, each in (("healthy flagged", healthy), ("faulty caught", faulty))
        ]
        lines = ["Out of sample, with each example judged by a threshold that was set without it:"]
        lines += aligned([["", "before", "after"], *rows])
        if healthy.recordings < healthy.examples or faulty.recordings < faulty.examples:
            sources = f"{healthy.recordings} healthy and {count(faulty.recordings, 'faulty recording')}"
            return [*lines, f"These are parts of only {sources}: too few to say anything of others."]
        bounds = (
            f"at most {healthy.at_most:.0%} of healthy recordings will be flagged, "
            f"and at least {faulty.at_least:.0%} of such faults caught (95% confidence)"
        )
        if min(healthy.examples, faulty.examples) < _ENOUGH_TO_CLAIM:
            return [*lines, f"These are too few recordings to claim much. They show only that {bounds}."]
        return [*lines, f"They show that {bounds}."]


@dataclass
class TuningSummary(Summary):
    """`str` gives the text that `offkey tune` prints."""

    machines: dict[str, Tuned] = field(default_factory=dict)

    def __str__(self) -> str:
        lines = [*self.notes, *map(str, self.machines.values())]
        lines += listed(f"Could not read {count(len(self.unreadable), 'file')}:", self.unreadable)
        lines += listed(f"Left out {count(len(self.left_out), 'recording')}:", self.left_out)
        return "\n".join(lines)
