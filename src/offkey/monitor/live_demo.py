"""The dashboard on a simulated fleet, whose sound comes ten times as fast as real sound would."""

import logging
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from math import sin, tau
from pathlib import Path
from typing import TYPE_CHECKING

from offkey.arrays import Floats
from offkey.datasets.recording import Recording
from offkey.datasets.simulator import Fault, Machine, record, write_wav
from offkey.monitor.config import Config
from offkey.monitor.extra import check_installed
from offkey.monitor.plant.signals import Signal, Signals
from offkey.monitor.units import HOUR

if TYPE_CHECKING:
    from offkey.monitor.fleet import Fleet

SECONDS = 5.0  # of each take
SPEED = 10
TAKES_TO_LEARN = 60

_SPEED_CYCLE = 160  # takes
_FIRST_SEED = _SPEED_CYCLE  # of the live sound, after those that are learned

log = logging.getLogger("offkey.monitor")


@dataclass(frozen=True)
class Unit:
    machine: Machine
    fault: Callable[[int], Fault | None] = lambda take: None
    gain: Callable[[int], float] = lambda take: 1.0
    trained: bool = True
    commanded: Callable[[int], float] | None = None  # its speed in percent, as a PLC would give it
    runs_away: Callable[[int], bool] = lambda take: False  # at full speed, whatever is commanded

    def sound(self, take: int) -> Floats:
        machine = self._at(self.commanded(take)) if self.commanded and not self.runs_away(take) else self.machine
        return record(machine, _FIRST_SEED + take, seconds=SECONDS, fault=self.fault(take)) * self.gain(take)

    def healthy(self) -> Iterator[tuple[Floats, float | None]]:
        """To learn from, each with its commanded speed."""
        for take in range(_SPEED_CYCLE if self.commanded else TAKES_TO_LEARN):
            speed = self.commanded(take) if self.commanded else None
            yield record(self._at(speed or 100), take, seconds=SECONDS), speed

    def _at(self, speed: float) -> Machine:
        return replace(self.machine, speed=speed / 100)


FLEET = {
    "feed-pump": Unit(
        Machine("pump"), lambda take: Fault("impacts", min((take - 20) / 40, 0.9)) if take > 20 else None
    ),
    "cooling-pump": Unit(Machine("pump", 1)),
    "exhaust-fan": Unit(Machine("fan"), gain=lambda take: 1.6 if 20 < take % 400 < 240 else 1.0),
    "roof-fan": Unit(Machine("fan", 1), gain=lambda take: 0.05 if 40 < take % 300 < 140 else 1.0),
    "dosing-valve": Unit(Machine("valve")),
    "variable-pump": Unit(
        Machine("pump", 3),
        commanded=lambda take: round(80 + 20 * sin(tau * take / _SPEED_CYCLE), 1),
        runs_away=lambda take: 100 < take % (3 * _SPEED_CYCLE) < 140,
    ),
    "new-pump": Unit(Machine("pump", 2), trained=False),
}


def run(folder: Path, port: int) -> None:
    """Until Ctrl-C or SIGTERM. Its files lie in `folder` meanwhile."""
    check_installed()
    from offkey.model.training import train
    from offkey.monitor import serve

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="live-", dir=folder) as scratch:
        root, machines = Path(scratch), []
        for name, unit in FLEET.items():
            (root / "incoming" / name).mkdir(parents=True)
            settings = {"name": name, "source": f"incoming/{name}", "settle": "0.2s", "learn_for": "15min"}
            if unit.trained:
                train(_healthy_recordings(root / name, unit)).save(root / f"{name}.offkey")
                settings["model"] = f"{name}.offkey"
            machines.append(settings)
        config = Config.model_validate({"web": {"port": port}, "machines": machines}, context={"folder": root})

        def start(fleet: "Fleet") -> None:
            for name, unit in FLEET.items():
                if unit.commanded:
                    fleet.watches[name].signals = Signals(condition=Signal(name, "condition", None, HOUR))
            fleet.start()
            fleet.workers.repeat("simulating", _recorder(root / "incoming", fleet))
            log.info(
                "The sound is simulated, at %d times real speed. Within a minute, feed-pump's bearing fails.", SPEED
            )

        serve.run(config, start)


def _healthy_recordings(folder: Path, unit: Unit) -> list[Recording]:
    recordings = []
    for take, (samples, speed) in enumerate(unit.healthy()):
        write_wav(path := folder / f"healthy_{take:03}.wav", samples)
        recordings.append(Recording(str(path), operating_point=speed))
    return recordings


def _recorder(incoming: Path, fleet: "Fleet") -> Callable[[], float]:
    takes = count()

    def path(name: str, take: int) -> Path:
        return incoming / name / f"take_{take}.wav"

    def write_next() -> float:
        due, take = time.monotonic() + SECONDS / SPEED, next(takes)
        for name, unit in FLEET.items():
            if unit.commanded and (watch := fleet.watches.get(name)) and watch.signals.condition:
                watch.signals.condition.report(unit.commanded(take), stamp=take)
            write_wav(path(name, take), unit.sound(take))
            path(name, take - 100).unlink(missing_ok=True)
        return max(due - time.monotonic(), 0.1)

    return write_next
