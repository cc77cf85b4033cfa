"""What a source hands to a machine's watch."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import log10

from offkey.audio.signal import SILENCE
from offkey.datasets.reading import Stretch, Unreadable
from offkey.monitor.history.files import Bookmark

_FAILURE = 0.001  # the seconds that a failure takes up, so that it too has a place in its file and is heard once


@dataclass(frozen=True, slots=True)
class Piece:
    stretch: Stretch | Unreadable
    seconds: float  # of sound that is new: a recording's last segment may reach back into the one before
    end: float
    file: str | None = None
    bookmark: Bookmark | None = None  # stored together with its score

    @property
    def level(self) -> float | None:
        return level_of(self.stretch) if isinstance(self.stretch, Stretch) else None


def level_of(stretch: Stretch) -> float:
    """In dBFS."""
    return round(20 * log10(max(float(stretch.samples.std()), SILENCE / 10)), 1)


def pieces(stretches: Iterable[Stretch | Unreadable], file: str | None = None) -> Iterator[Piece]:
    """Of one recording."""
    heard = 0.0
    for stretch in stretches:
        heard = max(heard, stretch.start if isinstance(stretch, Stretch) else stretch.recording.start)  # past any gap
        end = stretch.end if isinstance(stretch, Stretch) else heard + _FAILURE
        if end > heard:
            yield Piece(stretch, end - heard, end, file)
            heard = end
