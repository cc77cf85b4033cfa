"""What a source hands to a machine's watch."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import log10

from offkey.arrays import Floats
from offkey.audio.signal import SILENCE
from offkey.audio.times import recording_time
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
    failed_at: datetime | None = None  # in place of an unreadable stretch's own time

    @property
    def time(self) -> datetime | None:
        return self.stretch.time if isinstance(self.stretch, Stretch) else self.failed_at

    @property
    def level(self) -> float | None:
        return level_of(self.stretch) if isinstance(self.stretch, Stretch) else None


def level_of(stretch: Stretch) -> float:
    return level_in_db(stretch.samples)


def level_in_db(samples: Floats) -> float:
    """In dB, against full scale or against one physical unit."""
    return round(20 * log10(float(samples.std(dtype=float)) or SILENCE / 10), 1)


def pieces(stretches: Iterable[Stretch | Unreadable], file: str | None = None) -> Iterator[Piece]:
    """Of one recording."""
    heard, reached = 0.0, None
    for stretch in stretches:
        if isinstance(stretch, Unreadable):
            heard = max(heard, stretch.recording.start) + _FAILURE
            failed_at = reached or recording_time(stretch.recording.path.stem, {})
            yield Piece(stretch, _FAILURE, heard, file, failed_at=failed_at)
        elif stretch.end > heard:
            yield Piece(stretch, stretch.end - max(heard, stretch.start), stretch.end, file)
            heard = stretch.end
            reached = stretch.time and stretch.time + timedelta(seconds=stretch.end - stretch.start)
