"""Carrying notices from the outbox to one output, until each has arrived.

They go in order. But a failure does not show whether the output is down or refuses that one notice, so after a few
failures a later notice is tried too. If that arrives, the first is set aside, and tried when nothing else waits.
"""

import logging
import time
from collections import Counter
from itertools import count

from offkey.monitor.history.database import HistoryError
from offkey.monitor.history.outbox import Notice, Outbox
from offkey.monitor.outputs.output import Output, Undelivered, Unreachable
from offkey.monitor.workers import Backoff
from offkey.text import count as counted

_PATIENCE = 3  # failures before a notice may be overtaken: more keep the order better, and delay later alarms
_MOST_UNSTORED = 20
_LONGEST_PAUSE = 120.0  # seconds between attempts at one notice
_IDLE_PAUSE, _FAILING_PAUSE = 0.3, 1.0  # seconds between looks into the outbox

log = logging.getLogger("offkey.monitor")


class Courier:
    """A notice leaves the outbox only after it has arrived, so a crash between the two sends it twice, never not."""

    def __init__(self, output: Output, outbox: Outbox) -> None:
        self.output, self._outbox = output, outbox
        self._failure = ""  # of the latest attempt
        # Notices go by their rows in the outbox. Those that are not stored get negative numbers.
        self._unstored: dict[int, Notice] = {}
        self._unstored_numbers = count(-1, -1)
        self._failures: Counter[int] = Counter()
        self._set_aside: set[int] = set()
        self._delivered: set[int] = set()  # but still in the outbox, which a full disk keeps from changing
        self._backoff, self._retry_at = Backoff(_LONGEST_PAUSE), 0.0

    @property
    def waiting(self) -> int:
        return self._outbox.waiting(self.output.key) + len(self._unstored)

    @property
    def problem(self) -> str:
        if failure := self.output.problem or self._failure:
            return f"Notices to {self.output.name} must wait: {failure}."
        if refused := len(self._set_aside):
            return f"{self.output.name} refused {counted(refused, 'notice')}, and takes the others."
        return ""

    def post_unstored(self, notice: Notice) -> None:
        """For the monitor's own troubles, one of which is that nothing can be stored."""
        if self.output.wants(notice):
            number = next(self._unstored_numbers)
            self._unstored[number] = notice
            self._unstored.pop(number + _MOST_UNSTORED, None)

    def deliver(self) -> float:
        """Give the pause before the next call."""
        waiting = self._waiting()
        if not waiting:
            self._failure = ""
            return _IDLE_PAUSE
        in_line = [each for each in waiting if each not in self._set_aside]
        any_untried = any(not self._failures[each] for each in in_line)
        if time.monotonic() < self._retry_at and not any_untried:
            return _FAILING_PAUSE
        try:
            arrived = self._send_one(in_line, waiting)
        except Unreachable as error:
            self._note_failure(str(error))
            return _FAILING_PAUSE
        if arrived:
            self._failure, self._retry_at = "", 0.0
            self._backoff.reset()
            return 0.0
        self._retry_at = time.monotonic() + self._backoff.next()
        return _FAILING_PAUSE

    def _waiting(self) -> list[int]:
        """The oldest first: all that have been tried, and the next one, if there is any."""
        try:
            stored = self._outbox.due(self.output.key, limit=len(self._failures) + len(self._delivered) + 1)
        except HistoryError:
            if not self._unstored:
                raise
            stored = []
        waiting = [each for each in [*self._unstored, *stored] if each not in self._delivered]
        for gone in self._failures.keys() - waiting:
            del self._failures[gone]
            self._set_aside.discard(gone)
        self._remove_delivered()
        return waiting

    def _send_one(self, in_line: list[int], waiting: list[int]) -> bool:
        """Give whether a notice arrived."""
        if not in_line:
            return self._attempt(self._least_tried(waiting))
        first = in_line[0]
        if self._attempt(first):
            return True
        others = [each for each in waiting if each != first]
        if self._failures[first] < _PATIENCE or not others or not self._attempt(self._least_tried(others)):
            return False
        log.warning("%s refused a notice, and takes later ones; it is tried again for a week", self.output.name)
        self._set_aside.add(first)
        return True

    def _least_tried(self, numbers: list[int]) -> int:
        return min(numbers, key=self._failures.__getitem__)

    def _attempt(self, number: int) -> bool:
        try:
            notice = self._unstored.get(number) or self._outbox.get(number)
            if notice:
                self.output.send(notice.linked_to(self._outbox.dashboard))
        except (Unreachable, HistoryError):
            raise
        except Exception as error:  # whatever is wrong with one notice must not hold back the others
            self._failures[number] += 1
            if number not in self._set_aside:
                # The text of an unforeseen error could quote an address with its password.
                expected = isinstance(error, Undelivered)
                self._note_failure(str(error) if expected else f"unexpected {type(error).__name__}")
            return False
        self._failures.pop(number, None)
        self._set_aside.discard(number)
        if not self._unstored.pop(number, None):
            self._delivered.add(number)
            self._remove_delivered()
        return True

    def _note_failure(self, cause: str) -> None:
        if cause != self._failure:
            log.warning("%s: %s; its notices wait until it is back", self.output.name, cause)
        self._failure = cause

    def _remove_delivered(self) -> None:
        for row in list(self._delivered):
            try:
                self._outbox.remove(row)
            except HistoryError:  # the history reports that itself
                return
            self._delivered.discard(row)
