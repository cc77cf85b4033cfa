"""The dashboard on a simulated fleet, whose sound comes ten times as fast as real sound would."""

import logging
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from offkey.arrays import Floats
from offkey.datasets.simulator import Fault, Machine, record, write_wav
from offkey.monitor.config import Config
from offkey.monitor.extra import check_installed

SECONDS = 5.0  # of each take
SPEED = 10
TAKES_TO_LEARN = 60

log = logging.getLogger("offkey.monitor")


@dataclass(frozen=True)
class Unit:
    machine: Machine
    fault: Callable[[int], Fault | None] = lambda take: None
    gain: Callable[[int], float] = lambda take: 1.0
    trained: bool = True

    def sound(self, take: int) -> Floats:
        return record(self.machine, TAKES_TO_LEARN + take, seconds=SECONDS, fault=self.fault(take)) * self.gain(take)


FLEET = {
    "feed-pump": Unit(
        Machine("pump"), lambda take: Fault("impacts", min((take - 20) / 40, 0.9)) if take > 20 else None
    ),
    "cooling-pump": Unit(Machine("pump", 1)),
    "exhaust-fan": Unit(Machine("fan"), gain=lambda take: 1.6 if 20 < take % 400 < 240 else 1.0),
    "roof-fan": Unit(Machine("fan", 1), gain=lambda take: 0.05 if 40 < take % 300 < 140 else 1.0),
    "dosing-valve": Unit(Machine("valve")),
    "new-pump": Unit(Machine("pump", 2), trained=False),
}


def run(folder: Path, port: int) -> None:
    """Until Ctrl-C or SIGTERM. Its files lie in `folder` meanwhile."""
    check_installed()
    from offkey.model.training import train
    from offkey.monitor import serve
    from offkey.monitor.fleet import Fleet

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="live-", dir=folder) as scratch:
        root, machines = Path(scratch), []
        for name, unit in FLEET.items():
            (root / "incoming" / name).mkdir(parents=True)
            settings = {"name": name, "source": f"incoming/{name}", "settle": "0.2s", "learn_for": "15min"}
            if unit.trained:
                for seed in range(TAKES_TO_LEARN):
                    write_wav(root / name / f"healthy_{seed:02}.wav", record(unit.machine, seed, seconds=SECONDS))
                train(root / name).save(root / f"{name}.offkey")
                settings["model"] = f"{name}.offkey"
            machines.append(settings)
        config = Config.model_validate({"web": {"port": port}, "machines": machines}, context={"folder": root})

        def start(fleet: Fleet) -> None:
            fleet.start()
            fleet.workers.repeat("simulating", _recorder(root / "incoming"))
            log.info(
                "The sound is simulated, at %d times real speed. Within a minute, feed-pump's bearing fails.", SPEED
            )

        serve.run(config, start)


def _recorder(incoming: Path) -> Callable[[], float]:
    takes = count()

    def path(name: str, take: int) -> Path:
        return incoming / name / f"take_{take}.wav"

    def write_next() -> float:
        due, take = time.monotonic() + SECONDS / SPEED, next(takes)
        for name, unit in FLEET.items():
            write_wav(path(name, take), unit.sound(take))
            path(name, take - 100).unlink(missing_ok=True)
        return max(due - time.monotonic(), 0.1)

    return write_next
