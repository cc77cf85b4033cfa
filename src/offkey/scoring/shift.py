"""A change in how the usual sound arrives, or in how fast the machine turns, that is no fault."""

from dataclasses import dataclass
from typing import Self

# Beyond these, a change is anomalous even if nothing else is new.
MAX_GAIN_DB = 7.0
MAX_TONE_DB = 7.0
MAX_SPEED_PERCENT = 6.0

_WORTH_NAMING = 0.1  # of a bound
_NEGLIGIBLE = 0.08  # of each bound: about half a decibel, and half a percent


@dataclass(frozen=True, slots=True)
class Shift:
    gain_db: float = 0.0  # above 0 is louder
    tone_db: float = 0.0  # the most that a smooth change of tone moves any band, beyond the gain; above 0 is brighter
    speed_percent: float = 0.0  # above 0 is faster
    moved: bool = False  # whether the microphone has moved

    @property
    def size(self) -> float:
        """The largest part against its bound: 0 is no shift, and above 1 is too much to excuse."""
        return max(self._shares())

    @property
    def is_negligible(self) -> bool:
        return self.size < _NEGLIGIBLE and not self.moved

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.gain_db + other.gain_db,
            self.tone_db + other.tone_db,
            self.speed_percent + other.speed_percent,
            self.moved or other.moved,
        )

    def __sub__(self, other: Self) -> Self:
        return self + type(self)(-other.gain_db, -other.tone_db, -other.speed_percent)

    def __str__(self) -> str:
        """Such as "4 dB louder and 2% slower"."""
        parts = (
            f"{_rounded(self.gain_db)} dB {'louder' if self.gain_db > 0 else 'quieter'}",
            f"{_rounded(self.tone_db)} dB {'brighter' if self.tone_db > 0 else 'duller'} in tone",
            f"{_rounded(self.speed_percent)}% {'faster' if self.speed_percent > 0 else 'slower'}",
        )
        least = max(_WORTH_NAMING, self.size / 4)
        least = least if self.moved else min(least, self.size)
        named = [part for part, share in zip(parts, self._shares(), strict=True) if share >= least]
        return " and ".join(["from another microphone position"] * self.moved + named)

    def _shares(self) -> tuple[float, float, float]:
        return (
            abs(self.gain_db) / MAX_GAIN_DB,
            abs(self.tone_db) / MAX_TONE_DB,
            abs(self.speed_percent) / MAX_SPEED_PERCENT,
        )


def _rounded(amount: float) -> str:
    return f"{round(abs(amount), 1 if abs(amount) < 2 else 0):g}"
