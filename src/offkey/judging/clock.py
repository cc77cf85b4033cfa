"""Where each row lies in a machine's timeline, and how much time it stands for."""

import zlib
from dataclasses import dataclass, replace

from offkey.model.rows import Row

LONGEST_PERIOD = 3600.0  # seconds that a timed clip can stand for: more would let few clips fill the longest waits
LONG_GAP = 3 * 86_400.0  # sound on both sides of such a gap is unrelated, unless there was one like it before
ROUNDING = 1e-6  # seconds: three thirds of a wait must fill it

_JOIN = 0.5  # seconds of a file that may be missing between two segments of one clip


@dataclass(frozen=True, slots=True)
class Place:
    """The start of a row."""

    time: float | None = None  # Unix time; a recording's time without a zone counts as local
    after: float = 0.0  # seconds of the machine's sound before it
    row: int = 0  # how many rows came before it; -1 for a time that was given by hand


@dataclass(frozen=True, slots=True)
class Clip:
    """Unbroken sound: a file, or one connection of a stream."""

    heard: float = 0.0  # seconds so far
    expected: float = 0.0  # its length, to judge by the clips before it
    gap: float = 0.0  # seconds since the end of the one before; 0 if unknown

    def stands_for(self, heard: float, most: float) -> float:
        """Its first `heard` seconds count as themselves, or as their share of the time since the clip before."""
        if not self.gap:
            return heard
        period = min(self.gap + self.expected, LONGEST_PERIOD, most)
        return max(heard, period * min(heard / self.expected, 1.0))


@dataclass(frozen=True, slots=True)
class Step:
    """One row's part of the timeline."""

    place: Place
    seconds: float  # of sound that is new: a file's last segment may reach back into the one before
    clip: Clip  # before this row
    after_long_gap: bool = False

    def weight(self, most: float) -> float:
        """The seconds that the row counts for, where a whole timed clip may count for `most`."""
        heard = self.clip.heard
        return self.clip.stands_for(heard + self.seconds, most) - self.clip.stands_for(heard, most)

    @property
    def gap(self) -> float:
        """Seconds by the clock since the row before ended."""
        return 0.0 if self.clip.heard else self.clip.gap


@dataclass(frozen=True, slots=True)
class Clock:
    """What must be remembered of the rows so far to place the next."""

    rows: int = 0
    heard: float = 0.0  # seconds of sound
    time: float | None = None  # when the latest timed row ended
    file: int = 0  # a checksum of its name, which need not be valid text
    start: float = 0.0  # of the latest row, in that file
    end: float = 0.0
    clip: Clip = Clip()
    previous_clip: float = 0.0  # the length of the one before
    long_gap: float = 0.0  # the latest that there has been

    def after(self, row: Row, segment_seconds: float) -> tuple["Clock", Step]:
        time = row.time.timestamp() if row.time else None
        if row.start is None or row.end is None:
            # An unreadable file counts as one more clip like the latest.
            clip = Clip(0.0, segment_seconds, self.clip.gap)
            return replace(self, rows=self.rows + 1), Step(Place(time, self.heard, self.rows), segment_seconds, clip)
        file = zlib.crc32(row.file.encode(errors="surrogatepass"))
        if file == self.file and self.start < row.start <= self.end + _JOIN:
            seconds = max(row.end - max(row.start, self.end), 0.0)
            clip, previous_clip, after_long_gap = self.clip, self.previous_clip, False
        else:
            seconds = row.end - row.start
            clip, previous_clip = self._next_clip(time), self.clip.heard
            after_long_gap = clip.gap > max(LONG_GAP, 2 * self.long_gap)
        counted = Clip(clip.heard, clip.expected) if after_long_gap else clip
        step = Step(Place(time, self.heard, self.rows), seconds, counted, after_long_gap)
        ended = self.time if time is None else time + row.end - row.start
        clip = Clip(clip.heard + seconds, clip.expected, clip.gap)
        long_gap = clip.gap if clip.gap > LONG_GAP else self.long_gap
        heard = self.heard + seconds
        return Clock(self.rows + 1, heard, ended, file, row.start, row.end, clip, previous_clip, long_gap), step

    def _next_clip(self, time: float | None) -> Clip:
        if time is None or self.time is None or not self.clip.heard:
            return Clip()
        # The shorter of two, so that a short clip after a long one still counts in full.
        expected = min(self.clip.heard, self.previous_clip or self.clip.heard)
        return Clip(0.0, expected, max(time - self.time, 0.0))
