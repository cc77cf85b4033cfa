"""The tour: simulate a small fleet, learn its healthy sound, score a day of it, and report."""

import hashlib
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from offkey.datasets.recording import Label, Recording
from offkey.datasets.simulator import FAINT, OBVIOUS, Fault, Machine, record, write_wav
from offkey.errors import OffkeyError
from offkey.evaluation.evaluate import evaluate
from offkey.evaluation.results import Result
from offkey.files import check_writable, replacing
from offkey.methods.base import can_train_networks
from offkey.model.model import load
from offkey.model.training import train
from offkey.parallel import ordered_map
from offkey.progress import progress_bar
from offkey.reporting.report import Report, report

SECONDS = 4.0  # of each recording
HEALTHY_TAKES = 100  # for each machine: what a false-alarm rate of 1% takes
LATER_TAKES = 36  # a fault develops in the second half of them
NETWORK_STEPS = 150  # far fewer than the default, to keep the tour short

_FIRST_DAY = datetime(2025, 3, 3, 6)
_INTERVAL = timedelta(minutes=20)
_RECEIPTS = ".offkey-demo"


@dataclass(frozen=True)
class Unit:
    name: str
    machine: Machine
    speeds: tuple[float, ...]
    fault: Fault | None


FLEET = (
    Unit("fan-1", Machine("fan", unit=0), (1.0, 0.85), Fault("tone", frequency=3150)),
    Unit("pump-1", Machine("pump", unit=1, position=1), (1.0,), Fault("impacts", frequency=2400, rate=23.5)),
    Unit("pump-2", Machine("pump", unit=2, position=2, noise=-4), (1.0, 1.1), None),
    Unit("valve-1", Machine("valve", unit=0, position=3), (1.0,), Fault("noise", frequency=4200)),
)


@dataclass(frozen=True)
class Take:
    recording: Recording
    machine: Machine
    seed: int
    fault: Fault | None = None


@dataclass(frozen=True)
class Trial:
    method: str
    seconds: float  # of training
    result: Result  # the mean over the machines with a fault


class Demo:
    """The steps, in order: `simulate`, `try_method` for each of `methods`, and `write_report`."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.report_path = folder, folder / "report.html"
        self.methods: dict[str, dict[str, Any]] = {"profile": {}}
        if can_train_networks():
            self.methods |= {name: {"steps": NETWORK_STEPS} for name in ("dptrans", "aithu")}
        self.healthy = [take for unit in FLEET for take in _healthy_takes(folder, unit)]
        self.later = [take for unit in FLEET for take in _later_takes(folder, unit)]
        takes = (take.recording.path for take in [*self.healthy, *self.later])
        self._files = _OwnFiles(folder, [*takes, *map(self.model_path, self.methods), self.report_path])

    def model_path(self, method: str) -> Path:
        return self.folder / f"{method}.offkey"

    def simulate(self) -> None:
        takes = [*self.healthy, *self.later]
        sounds = ordered_map(lambda take: record(take.machine, take.seed, seconds=SECONDS, fault=take.fault), takes)
        with progress_bar("Simulating", len(takes)) as advance:
            for take, samples in zip(takes, sounds, strict=True):
                with self._files.writing(take.recording.path) as scratch:
                    write_wav(scratch, samples)
                advance()

    def try_method(self, method: str) -> Trial:
        began = time.perf_counter()
        model = train([take.recording for take in self.healthy], method, settings=self.methods[method])
        seconds = time.perf_counter() - began
        with self._files.writing(self.model_path(method)) as scratch:
            model.save(scratch)
        return Trial(method, seconds, evaluate(model, [take.recording for take in self.later]).mean)

    def write_report(self) -> Report:
        model, recordings = load(self.model_path("profile")), [take.recording for take in self.later]
        with self._files.writing(self.report_path) as scratch:
            return report(model, recordings, scratch, title="Demo on simulated machines")


def _take(folder: Path, unit: Unit, seed: int, label: Label, fault: Fault | None = None) -> Take:
    name = f"{unit.name}_{_FIRST_DAY + seed * _INTERVAL:%Y%m%d_%H%M%S}.wav"
    machine = replace(unit.machine, speed=unit.speeds[seed // 5 % len(unit.speeds)])
    return Take(Recording(str(folder / name), unit.name, label), machine, seed, fault)


def _healthy_takes(folder: Path, unit: Unit) -> list[Take]:
    return [_take(folder / "healthy" / unit.name, unit, seed, "normal") for seed in range(HEALTHY_TAKES)]


def _later_takes(folder: Path, unit: Unit) -> list[Take]:
    own, first = folder / "today" / unit.name, 144  # two days on
    sound = LATER_TAKES // 2 if unit.fault else LATER_TAKES
    takes = [_take(own / "normal", unit, first + number, "normal") for number in range(sound)]
    for number, severity in enumerate(np.linspace(FAINT, OBVIOUS, LATER_TAKES - sound).tolist(), sound):
        fault = unit.fault and replace(unit.fault, severity=severity)
        takes.append(_take(own / "faulty", unit, first + number, "anomalous", fault))
    return takes


class _OwnFiles:
    """A file is replaced only if its content is something that the demo wrote: each write leaves a receipt."""

    def __init__(self, folder: Path, paths: Iterable[Path]) -> None:
        self._receipts = folder / _RECEIPTS
        check_writable(self._receipts)
        self._known = set(self._receipts.read_bytes().split()) if self._receipts.exists() else set()
        for path in paths:
            if path.is_symlink() or (path.exists() and not (path.is_file() and _digest(path) in self._known)):
                raise OffkeyError(f"{path} is not as the demo left it, and would be replaced: choose another folder")

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        with replacing(path) as scratch:
            yield scratch
            if (digest := _digest(scratch)) not in self._known:
                with self._receipts.open("ab") as receipts:
                    receipts.write(digest + b"\n")


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode()
