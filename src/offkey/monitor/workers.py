"""The monitor's threads: a few that score, in the order in which work came, and many that mostly wait."""

import logging
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from offkey.errors import OffkeyError
from offkey.monitor.sources.pieces import Piece
from offkey.monitor.watch import Watch
from offkey.parallel import CORES

log = logging.getLogger("offkey.monitor")


class Stopping(Exception):
    """The monitor is shutting down, and takes no more work."""


class Workers:
    def __init__(self) -> None:
        self.stopping = threading.Event()
        self.failures: dict[str, str] = {}  # of the jobs whose latest round failed
        self._threads: list[threading.Thread] = []
        self._scoring = ThreadPoolExecutor(max(2, CORES), "scoring")

    def process(self, watch: Watch, piece: Piece) -> None:
        """Wait for a turn, and until the piece is stored. A machine has one turn at a time, so none starves another."""
        try:
            turn = self._scoring.submit(self._process, watch, piece)
        except RuntimeError:
            raise Stopping from None
        turn.result()

    def _process(self, watch: Watch, piece: Piece) -> None:
        if self.stopping.is_set():
            raise Stopping
        watch.process(piece)

    def repeat(self, name: str, job: Callable[[], float], after: float = 0.0) -> None:
        """Run `job` again and again in a thread of its own. It gives the seconds to wait before the next round."""

        def rounds() -> None:
            pause = after
            while not self.stopping.wait(pause):
                try:
                    pause = job()
                    self.failures.pop(name, None)
                except Exception as error:  # whatever it was, a monitor that gives up is worse
                    pause = 2.0
                    if not self.stopping.is_set():
                        self._report(name, error)

        # A daemon, since a read from a dead network share or sound card may never return.
        self._threads.append(thread := threading.Thread(target=rounds, name=name, daemon=True))
        thread.start()

    def _report(self, name: str, error: Exception) -> None:
        expected = isinstance(error, OffkeyError | OSError)
        # The text of an unforeseen error could quote an address with its password.
        cause = str(error) if expected else f"unexpected {type(error).__name__}"
        if self.failures.get(name) != cause:
            log.error("%s: %s", name, cause)
            log.log(logging.DEBUG if expected else logging.ERROR, "".join(traceback.format_tb(error.__traceback__)))
        self.failures[name] = cause

    def stop(self) -> None:
        self.stopping.set()
        self._scoring.shutdown()
        deadline = time.monotonic() + 3
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))


class Backoff:
    """Pauses that double up to a limit."""

    def __init__(self, longest: float) -> None:
        self._longest, self._pause = longest, 0.5

    def next(self) -> float:
        self._pause = min(2 * self._pause, self._longest)
        return self._pause

    def reset(self) -> None:
        self._pause = 0.5
