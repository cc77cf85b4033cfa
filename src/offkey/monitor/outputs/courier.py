"""Carrying notices from the outbox to one output, in order, until each has arrived."""

import logging
from collections import deque
from typing import Protocol

from offkey.errors import OffkeyError
from offkey.monitor.history.outbox import Notice, Outbox
from offkey.monitor.workers import Backoff

log = logging.getLogger("offkey.monitor")


class Undelivered(OffkeyError):
    """The output did not confirm a notice. The message holds no password."""


class Output(Protocol):
    key: str  # in the outbox
    name: str  # for people
    longest_pause: float  # between attempts

    def wants(self, notice: Notice) -> bool: ...

    def send(self, notice: Notice) -> None: ...


class Courier:
    """A notice leaves the outbox only after it has arrived, so a crash between the two sends it twice, never not."""

    def __init__(self, output: Output, outbox: Outbox) -> None:
        self.output, self._outbox = output, outbox
        self.problem = ""
        self._unstored: deque[Notice] = deque(maxlen=20)
        self._delivered: int | None = None  # but still in the outbox, which a full disk keeps from changing
        self._backoff = Backoff(output.longest_pause)

    @property
    def waiting(self) -> int:
        return self._outbox.waiting(self.output.key) + len(self._unstored)

    def post_unstored(self, notice: Notice) -> None:
        """For the monitor's own troubles, one of which is that nothing can be stored."""
        if self.output.wants(notice):
            self._unstored.append(notice)

    def deliver(self) -> float:
        try:
            if self._unstored:
                self.output.send(self._unstored[0])
                self._unstored.popleft()
            elif first := self._outbox.first(self.output.key):
                row, notice = first
                if row != self._delivered:
                    self.output.send(notice)
                self._delivered = row
                self._outbox.remove(row)
                self._delivered = None
            else:
                return 0.3
        except Undelivered as error:
            if str(error) != self.problem:
                log.warning("%s: %s; its notices wait until it is back", self.output.name, error)
            self.problem = str(error)
            return self._backoff.next()
        self.problem = ""
        self._backoff.reset()
        return 0.0
