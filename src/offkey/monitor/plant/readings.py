"""What both servers say of a machine."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypeAlias

from offkey.monitor.history.database import Database
from offkey.monitor.overview import Overview

# Why a machine's sound says nothing now, if it does not.
Quality: TypeAlias = Literal["good", "no_data", "sensor_fault", "paused", "monitor_fault"]


@dataclass(frozen=True)
class Reading:
    number: int  # the machine's own, for as long as the history lasts
    name: str
    state: str
    quality: Quality
    score: float | None
    level: float | None
    time: datetime | None
    open: Sequence[str]  # the kinds of its open events, the worst first
    text: str  # of the worst

    @property
    def alarm(self) -> bool:
        return "alarm" in self.open


@dataclass(frozen=True)
class Snapshot:
    machines: Sequence[Reading]
    highest_number: int  # of any machine that there has been
    trouble: str = ""  # of the monitor itself


def snapshot(database: Database, overviews: dict[int, Overview], troubles: dict[str, str]) -> Snapshot:
    """`overviews` are by the machines' numbers."""
    rows = database.rows("SELECT machine, kind, text FROM events WHERE ended IS NULL")
    texts = {(machine, kind): text for machine, kind, text in rows}
    machines = []
    for number, each in overviews.items():
        quality = "monitor_fault" if "history" in troubles else _quality(each.state)
        score, level = (each.score, each.level) if quality == "good" else (None, None)
        text = texts.get((number, each.open[0]), "") if each.open else ""
        machines.append(Reading(number, each.name, each.state, quality, score, level, each.time, each.open, text))
    highest = database.value("SELECT coalesce(max(id), 0) FROM machines")
    return Snapshot(machines, highest, " ".join(troubles.values()))


def _quality(state: str) -> Quality:
    match state:
        case "no_data" | "sensor_fault" | "paused":
            return state
    return "good"
