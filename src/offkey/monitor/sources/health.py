"""Whether a machine's source gives sound. This alone goes by the monitor's clock, and not by the recordings'."""

import logging
import time
from dataclasses import dataclass
from math import inf

from offkey.monitor.config import Machine, in_settings_terms
from offkey.text import duration

log = logging.getLogger("offkey.monitor")


@dataclass(frozen=True)
class Silence:
    since: float  # by the clock
    cause: str


class SourceHealth:
    def __init__(self, settings: Machine, heard_at: float) -> None:
        """`heard_at` is when sound last came, in whichever run."""
        self._settings = settings
        self.problem = ""
        self.last_sound = time.monotonic() - max(time.time() - heard_at, 0.0)
        self._starting_until = -inf
        self._broken: tuple[float, float] | None = None  # since when, and from when that counts as no data

    @property
    def is_starting(self) -> bool:
        """Sound may be on its way that has not been looked for yet."""
        return time.monotonic() < self._starting_until

    @property
    def is_broken(self) -> bool:
        return self._broken is not None

    def allow_start(self, seconds: float) -> None:
        self._starting_until = time.monotonic() + seconds

    def note_sound(self) -> None:
        self.last_sound, self._starting_until = time.monotonic(), -inf

    def report(self, problem: str, *, broken_after: float | None = None) -> None:
        """Nothing, once it works again. A problem that lets no sound through is no data `broken_after` seconds on."""
        problem, now = in_settings_terms(problem), time.monotonic()
        if problem and problem != self.problem:
            log.warning("%s: %s: %s", self._settings.name, self._settings.shown_source, problem)
        self.problem = problem
        self._broken = None if broken_after is None else self._broken or (now, now + broken_after)

    def silence(self, segment_seconds: float) -> Silence | None:
        """If no whole segment has come for too long, or none can come."""
        now, source, broken = time.monotonic(), self._settings.shown_source, self._broken
        limit = self._settings.longest_silence + segment_seconds
        cause = self.problem and f": {self.problem}"
        if now - self.last_sound >= limit and not self.is_starting:
            return Silence(_by_clock(self.last_sound), f"no sound from {source} for over {duration(limit)}{cause}")
        if broken and now >= broken[1]:
            return Silence(_by_clock(broken[0]), f"no sound can come from {source}{cause}")
        return None


def _by_clock(monotonic: float) -> float:
    return time.time() - (time.monotonic() - monotonic)
