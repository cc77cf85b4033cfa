"""What the plant has said of one machine, and when. Sound is scored later than it is made, so the past is kept."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import inf, isclose, isfinite
from pathlib import Path
from typing import Literal, Self, TypeAlias

from pydantic import BaseModel, Field

from offkey.datasets.reading import Stretch
from offkey.datasets.signals import OperatingPoint, parse_operating_point, parse_running, point_in_words
from offkey.monitor.config import Machine
from offkey.monitor.plant.addresses import SIMULATED, Options, parse_address, shown
from offkey.monitor.units import DAY
from offkey.scoring.operating_points import NEAR
from offkey.text import duration

Role: TypeAlias = Literal["running", "condition"]
Value: TypeAlias = bool | OperatingPoint

TRUSTED_FOR = 5.0  # seconds after a reader last confirmed a value

_MOST_CHANGES = 10_000  # that are remembered
_LATEST_LIVE_SOUND = 1200.0  # seconds: a stream's segment is scored within this, and a folder's file within a day
_SAME = 0.002  # a number that moves by less than this share has not changed
_WIDEST_MOVE = 4 * NEAR  # within one segment: beyond it, no single operating point describes the sound
_CLOCK_AHEAD = 60.0  # seconds by which a recorder's clock may run ahead of the monitor's
_WAITING = "no value has come yet"

log = logging.getLogger("offkey.monitor")


class SignalView(BaseModel):
    role: Role = Field(description="The key of the machine that names it.")
    address: str = Field(description="Without its user and password.")
    value: bool | float | str | None = Field(description="Null while it is lost or stale.")
    problem: str = Field(description="Why the machine is judged without it.")

    @property
    def in_words(self) -> str:
        if isinstance(self.value, bool):
            return "running" if self.value else "stopped"
        return "" if self.value is None else point_in_words(self.value)


class Signal:
    """One reader writes to it, and any thread may read."""

    def __init__(self, machine: str, role: Role, address: str | None, remembered: float) -> None:
        """Without an address it is simulated. `remembered` is for how many seconds."""
        self.role, self.shown = role, shown(address) if address else "a simulated PLC"
        self.address = parse_address(address) if address else SIMULATED
        self._machine, self._remembered = machine, remembered
        self._changes: deque[tuple[float, Value | None]] = deque(maxlen=_MOST_CHANGES)
        self._confirmed = self._renewed = -inf
        self._stamp: object = None
        self._problem = _WAITING
        self._missed = False  # whether the latest sound lay outside the time that is remembered
        self._lock = threading.Lock()

    def report(self, raw: object, stamp: object) -> None:
        """What the device says now. `stamp` changes whenever the device has renewed the value."""
        now, limit = time.time(), self.address.options.stale_after
        if stamp != self._stamp:
            self._stamp, self._renewed = stamp, now
        if limit and now - self._renewed > limit:
            self.lose(f"it is stale: nothing new has come for {duration(limit)}")
        elif (value := _interpreted(raw, self.role, self.address.options)) is None:
            expected = "true or false" if self.role == "running" else "a number or a recipe's name"
            self.lose(f"it gives {raw!r:.40}, and not {expected}")
        else:
            self._note(value, "")

    def lose(self, problem: str) -> None:
        self._note(None, problem)

    def _note(self, value: Value | None, problem: str) -> None:
        now = time.time()
        with self._lock:
            changes = self._changes
            if changes and changes[-1][1] is not None and (value is None or now - self._confirmed > TRUSTED_FOR):
                changes.append((self._confirmed, None))  # nobody knows what it did since
            if not changes or not _is_same(changes[-1][1], value):
                changes.append((now, value))
            while len(changes) > 1 and changes[1][0] < now - self._remembered:
                changes.popleft()
            before, self._problem, self._confirmed = self._problem, problem, now
        if problem and problem != before:
            log.warning("%s: judged without its %s signal, %s: %s", self._machine, self.role, self.shown, problem)
        elif not problem and before not in ("", _WAITING):
            log.info("%s: its %s signal is back.", self._machine, self.role)

    def during(self, start: float, end: float) -> Value | None:
        """Between these Unix times. None unless it is known for all that time, and stayed as it was."""
        now = time.time()
        with self._lock:
            self._missed = bool(self._changes) and (end < self._changes[0][0] or end > now + _CLOCK_AHEAD)
            if self._missed or min(end, now) > self._confirmed + TRUSTED_FOR:
                return None
            values = []
            for since, value in reversed(self._changes):
                if since <= end:
                    values.append(value)
                    if since <= start:
                        break
        return _steady(values)

    def view(self) -> SignalView:
        with self._lock:
            problem, value = self._problem, self._changes[-1][1] if self._changes else None
            if not problem and time.time() - self._confirmed > TRUSTED_FOR:
                problem, value = "it does not answer", None
            if not problem and self._missed:
                problem = "no value is known for the time of the latest recording; if that is new, check its clock"
        return SignalView(role=self.role, address=self.shown, value=value, problem=problem)


def _interpreted(raw: object, role: Role, options: Options) -> Value | None:
    value = parse_operating_point(raw) if isinstance(raw, str) else float(raw) if isinstance(raw, int | float) else None
    if isinstance(value, float):
        value *= options.scale
        if not isfinite(value):
            return None
    if value is None or role == "condition":
        return f"recipe {value:.12g}" if options.recipe and isinstance(value, float) else value
    if isinstance(value, float) and options.above is not None:
        return (value > options.above) != options.invert
    running = parse_running(str(value))
    return None if running is None else running != options.invert


def _is_same(before: Value | None, now: Value | None) -> bool:
    if isinstance(before, float) and isinstance(now, float):
        return isclose(before, now, rel_tol=_SAME)
    return before == now


def _steady(values: list[Value | None]) -> Value | None:
    numbers = sorted(each for each in values if isinstance(each, float))
    if numbers and len(numbers) == len(values):
        return numbers[len(numbers) // 2] if isclose(numbers[0], numbers[-1], rel_tol=_WIDEST_MOVE) else None
    return values[0] if len(set(values)) == 1 else None


@dataclass(frozen=True)
class Signals:
    """Of one machine."""

    running: Signal | None = None
    condition: Signal | None = None

    @classmethod
    def of(cls, machine: Machine) -> Self:
        remembered = DAY if isinstance(machine.source, Path) else _LATEST_LIVE_SOUND
        addresses: dict[Role, str | None] = {"running": machine.running, "condition": machine.condition}
        used = {role: each for role, each in addresses.items() if each and not machine.paused}
        return cls(**{role: Signal(machine.name, role, each, remembered) for role, each in used.items()})

    def __iter__(self) -> Iterator[Signal]:
        return (each for each in (self.running, self.condition) if each)

    def told(self, stretch: Stretch, start: float, end: float) -> Stretch:
        """With what the plant said between these Unix times."""
        running = self.running.during(start, end) if self.running else None
        point = self.condition.during(start, end) if self.condition else None
        assert running is None or isinstance(running, bool)
        return replace(stretch, recording=replace(stretch.recording, running=running, operating_point=point))
