"""Places and lengths of time in a review, in words: by the clock where times are known."""

from datetime import datetime

import numpy as np

from offkey.judging.clock import LONG_GAP
from offkey.judging.review import Review
from offkey.scoring.states import State
from offkey.text import count, duration

_LONG_FILE = 120  # seconds


def clock(seconds: float, length: float = 0.0) -> str:
    """A place in a recording of this length, as a player shows it.

    >>> clock(110), clock(110, length=600)
    ('110 s', '0:01:50')
    """
    if max(seconds, length) < _LONG_FILE:
        return f"{round(seconds, 1):g} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


class Wording:
    """Rows go by their number. Where a row has neither a time nor a place in the only file, the words are empty."""

    def __init__(self, review: Review) -> None:
        self._review = review
        self._file_length = float(np.nan_to_num(review.ends).max())

    def moment(self, row: int) -> datetime | None:
        time = self._review.times[row]
        return datetime.fromtimestamp(time, self._review.zone) if np.isfinite(time) else None

    def place(self, row: int) -> str:
        review = self._review
        if moment := self.moment(row):
            return f"{moment:%Y-%m-%d %H:%M}"
        if review.files == 1 and np.isfinite(review.starts[row]):
            return clock(review.starts[row], self._file_length)
        return ""

    def since(self, first: int, last: int = -1) -> str:
        """Such as " since 2026-03-02 16:00 (5 days)"."""
        if not (place := self.place(first)):
            return ""
        seconds = self._seconds(first, last)
        return f" since {place} ({duration(seconds)})" if seconds > 0 else f" since {place}"

    def span(self, first: int, last: int) -> str:
        start, end = self.place(first), self.place(last)
        if not start:
            return ""
        if not self.moment(first):
            end = clock(self._review.ends[last], self._file_length)
        return f" at {start}" if start == end else f" from {start} to {end}"

    def _seconds(self, first: int, last: int) -> float:
        review = self._review
        places = review.times if self.moment(first) else review.starts
        length = np.nan_to_num(review.ends[last] - review.starts[last])
        return float(places[last] + length - places[first])

    def time_in(self, *states: State) -> float:
        """A timed row lasts until the next, unless that comes after a gap far longer than the usual one."""
        review = self._review
        if not review.timed:
            return sum(review.seconds[state] for state in states)
        steps, lengths = np.diff(review.times, append=np.nan), np.nan_to_num(review.ends - review.starts)
        gaps = steps[steps > lengths + 1]
        usual = float(np.median(gaps)) if len(gaps) > 2 else 0.0
        known = (steps >= 0) & (steps <= np.maximum(lengths + 1, min(2 * usual, 3 * LONG_GAP)))
        return float(np.where(known, steps, lengths)[review.having(*states)].sum())

    @staticmethod
    def tally(flagged: int, total: int) -> str:
        return f"{flagged:,} of {count(total, 'segment')} {'is' if flagged == 1 else 'are'} above the threshold"
