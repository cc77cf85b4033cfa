"""A machine's regimes, as `train` and `inspect` list them."""

from dataclasses import dataclass

import numpy as np

from offkey.model.manifest import FrontEnd, Machine
from offkey.scoring.operating_points import Points
from offkey.scoring.references import STOP, References
from offkey.scoring.regimes import SMALL_SHARE


@dataclass(frozen=True)
class Regime:
    machine: str
    stopped: bool  # whether this is the machine standing still
    share: float  # of all the machine's sound
    level: float  # the usual one, in dB
    small: bool = False  # whether it is so rare that it may be a fault
    file: str | None = None  # a typical segment of it, to listen to
    start: float | None = None
    conditions: str = ""  # its operating points

    def __str__(self) -> str:
        share = f"{self.share:.0%}" if self.share >= 0.01 else "under 1%"
        conditions = self.conditions and f" (condition {self.conditions})"
        return f"{'stopped' if self.stopped else 'running'} {share} at {self.level:.0f} dB{conditions}"


def ways_of_running(machine: Machine, references: References, front_end: FrontEnd) -> list[Regime]:
    """The commonest running first, and any stops last."""
    stops = machine.stops
    running_share = machine.segments / (machine.segments + (stops.segments if stops else 0))
    fair = references.typical & (references.regimes != STOP)
    fair_sample, near = references.regimes[fair], Points.of(references).near
    regimes = []
    for number in range(references.regimes.max() + 1):
        rows = np.flatnonzero(references.regimes == number)
        spectra, share = references.views["spectrum"][rows], float(np.mean(fair_sample == number))
        middle = rows[np.square(spectra - spectra.mean(axis=0)).sum(axis=1).argmin()]
        level = float(np.median(references.views["level"][rows])) - front_end.gain_db
        example = references.files[middle], float(references.starts[middle])
        small = share < SMALL_SHARE * np.mean(references.bands[fair] == references.bands[middle])
        points = Points.of(references.take(rows)).in_words(near)
        regimes.append(Regime(machine.name, False, share * running_share, level, bool(small), *example, points))
    if stops:
        regimes.append(Regime(machine.name, True, 1 - running_share, stops.level - front_end.gain_db))
    return regimes
