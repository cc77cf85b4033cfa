"""One way in which a sound differs from normal."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from offkey.judging.wording import clock

Kind: TypeAlias = Literal["tone", "noise", "impacts", "rhythm", "speed", "level", "clicks", "burst", "quieter"]


@dataclass(frozen=True)
class Change:
    """A figure that does not apply to the kind is None."""

    kind: Kind
    title: str  # a few words
    text: str  # a sentence or two
    decibels: float  # against the nearest normal sound,
    low_hz: float  # at these frequencies
    high_hz: float
    frequency_hz: float | None = None  # of a tone
    rate_hz: float | None = None  # of impacts, or of a rhythm
    speed_percent: float | None = None
    start: float = 0.0  # seconds into the file
    end: float = 0.0


def hertz(value: float, digits: int = 2) -> str:
    """
    >>> hertz(2513), hertz(2513, 4), hertz(87.2)
    ('2.5 kHz', '2,513 Hz', '87 Hz')
    """
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded / 1000:g} kHz" if rounded >= 1000 and digits < 4 else f"{rounded:,.0f} Hz"


def between(low: float, high: float) -> str:
    return f"between {hertz(low)} and {hertz(high)}"


def louder(decibels: float) -> str:
    size = f"{abs(decibels):.{int(abs(decibels) < 1.95)}f}"
    return f"{size} dB {'louder' if decibels >= 0 else 'quieter'}"


def from_to(start: float, end: float, file_length: float) -> str:
    return f"from {clock(start, file_length)} to {clock(end, file_length)}"
