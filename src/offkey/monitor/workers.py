"""The monitor's threads: a few that score, in the order in which work came, and many that mostly wait."""

import logging
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from offkey.errors import OffkeyError
from offkey.monitor.journal import MachineChanged
from offkey.monitor.plant.timing import with_signals
from offkey.monitor.sources.pieces import Piece
from offkey.monitor.watch import Watch
from offkey.parallel import CORES

log = logging.getLogger("offkey.monitor")


class Stopping(Exception):
    """The job or the whole monitor is being stopped, and takes no more work."""


class Job(threading.Thread):
    """A daemon, since a read from a dead network share or sound card may never return."""

    def __init__(self, name: str, rounds: Callable[["Job"], None]) -> None:
        super().__init__(target=rounds, args=(self,), name=name, daemon=True)
        self.stopping = threading.Event()
        self.failure = ""  # of its latest round

    def stop(self) -> None:
        """Without waiting for it. It begins no further round, and has nothing more scored."""
        self.stopping.set()


class Workers:
    def __init__(self) -> None:
        self.stopping = threading.Event()
        self._jobs: set[Job] = set()
        self._scoring = ThreadPoolExecutor(max(2, CORES), "scoring")

    @property
    def failures(self) -> dict[str, str]:
        """Of the jobs whose latest round failed."""
        return {job.name: job.failure for job in self._jobs.copy() if job.failure and not job.stopping.is_set()}

    @property
    def own_stop(self) -> threading.Event:
        """Set when the job that asks is to stop."""
        thread = threading.current_thread()
        return thread.stopping if isinstance(thread, Job) else self.stopping

    def process(self, watch: Watch, piece: Piece) -> None:
        """Wait for a turn, and until the piece is stored. A machine has one turn at a time, so none starves another."""
        try:
            turn = self._scoring.submit(self._process, watch, piece, self.own_stop)
        except RuntimeError:
            raise Stopping from None
        turn.result()

    def _process(self, watch: Watch, piece: Piece, stopping: threading.Event) -> None:
        with watch.lock:  # whoever stops a job under this lock knows that it stores nothing more
            if stopping.is_set():
                raise Stopping
            watch.process(with_signals(piece, watch.signals))

    def repeat(self, name: str, task: Callable[[], float], after: float = 0.0) -> Job:
        """Run `task` again and again in a thread of its own. It gives the seconds to wait before the next round."""

        def rounds(job: Job) -> None:
            pause = after
            while not self.stopping.is_set() and not job.stopping.wait(pause):
                try:
                    pause, job.failure = task(), ""
                except MachineChanged:  # the next round finds the new one
                    pause = 0.1
                except Exception as error:  # whatever it was, a monitor that gives up is worse
                    pause = 2.0
                    if not job.stopping.is_set():
                        _report(job, error)
            self._jobs.discard(job)

        self._jobs.add(job := Job(name, rounds))
        job.start()
        return job

    def stop(self) -> None:
        self.stopping.set()
        jobs = self._jobs.copy()
        for job in jobs:
            job.stop()
        self._scoring.shutdown()
        deadline = time.monotonic() + 3
        for job in filter(Job.is_alive, jobs):
            job.join(max(0.0, deadline - time.monotonic()))


def _report(job: Job, error: Exception) -> None:
    expected = isinstance(error, OffkeyError | OSError)
    # The text of an unforeseen error could quote an address with its password.
    cause = str(error) if expected else f"unexpected {type(error).__name__}"
    if job.failure != cause:
        log.error("%s: %s", job.name, cause)
        log.log(logging.DEBUG if expected else logging.ERROR, "".join(traceback.format_tb(error.__traceback__)))
    job.failure = cause


class Backoff:
    """Pauses that double up to a limit."""

    def __init__(self, longest: float) -> None:
        self._longest, self._pause = longest, 0.5

    def next(self) -> float:
        self._pause = min(2 * self._pause, self._longest)
        return self._pause

    def reset(self) -> None:
        self._pause = 0.5
