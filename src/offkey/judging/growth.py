"""Telling a shift that keeps growing, as wear does, from a step that stays put, as a new gain does."""

from dataclasses import dataclass, replace

from offkey.judging.clock import Step
from offkey.judging.rules import Rules
from offkey.model.rows import Row
from offkey.scoring.shift import Shift

# Sizes are shares of a shift's bounds: 1 is 7 dB, or 6% of speed.
_STAGE = 0.14  # about 1 dB: well above the scatter of one segment's estimate
_STAGES = 3  # two steps can be two turns of a knob
_LARGE = 0.65  # warming up and the time of day stay below this
_NO_FURTHER = 0.05


@dataclass(frozen=True, slots=True)
class Growth:
    """The stages by which the sound has moved from the first training. Accepting a shift does not reset them."""

    size: float = 0.0  # at the latest stage
    stages: int = 0
    above: float = 0.0  # seconds a stage above `size`,
    mean_above: float = 0.0  # and their mean size
    below: float = 0.0  # seconds well below it

    def after(self, row: Row, step: Step, rules: Rules) -> "Growth":
        drift = drift_of(row)
        size = drift.size if drift else 0.0
        if not (size or self.size or self.above):
            return Growth()
        is_above = size >= self.size + _STAGE
        above, mean_above = rules.growth.after(self.above, is_above, step), self.mean_above
        if is_above and above:
            mean_above += (size - mean_above) * (above - self.above) / above
        if rules.growth.is_over(above):
            return Growth(mean_above, self.stages + 1)
        below = rules.clear.after(self.below, size <= max(self.size - 2 * _STAGE, 0.0), step)
        if rules.clear.is_over(below):
            return Growth(size, int(size > _STAGE))
        return replace(self, above=above, mean_above=mean_above, below=below)

    def goes_on_in(self, row: Row) -> bool:
        """Whether this row is a shift that has grown too far, and beyond what has been accepted."""
        drift = drift_of(row)
        if row.state != "shifted" or not (row.shift and drift):
            return False
        accepted = Shift(
            drift.gain_db - row.shift.gain_db,
            drift.tone_db - row.shift.tone_db,
            drift.speed_percent - row.shift.speed_percent,
        )
        has_grown = self.stages >= _STAGES and self.size >= _LARGE
        return drift.size > accepted.size + _NO_FURTHER and (drift.size > 1 or has_grown)


def drift_of(row: Row) -> Shift | None:
    """Against the first training."""
    return row.drift or row.shift
