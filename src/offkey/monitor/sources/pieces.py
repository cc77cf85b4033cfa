"""What a source hands to a machine's watch."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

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


def pieces(stretches: Iterable[Stretch | Unreadable], file: str | None = None, heard: float = 0.0) -> Iterator[Piece]:
    """Of one recording, after its first `heard` seconds."""
    end = 0.0
    for stretch in stretches:
        end = stretch.end if isinstance(stretch, Stretch) else max(end, stretch.recording.start) + _FAILURE
        if end > heard:
            yield Piece(stretch, end - heard, end, file)
            heard = end
