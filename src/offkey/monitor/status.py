"""All that the monitor knows of a machine at one moment. It is stored with every change."""

from typing import Literal, TypeAlias, get_args

from pydantic import BaseModel

from offkey.monitor.config import Kind
from offkey.monitor.rules import Activity, Evidence

MachineState: TypeAlias = Literal["alarm", "sensor_fault", "no_data", "warning", "stopped", "learning", "healthy"]
WORST_FIRST: tuple[MachineState, ...] = get_args(MachineState)

RECENT_SCORES = 48


class Status(BaseModel):
    evidence: Evidence = Evidence()
    activity: Activity = Activity()
    silent: bool = False  # the source has given nothing for too long
    learned: float | None = None  # seconds of sound so far, while it learns
    base: str = ""  # the checksum of the configured model
    segments_scored: int = 0
    segments_dropped: int = 0
    heard_at: float | None = None  # when the latest segment came, by the clock
    time: float | None = None  # when that segment was recorded
    level: float | None = None  # its dBFS
    recent: tuple[float | None, ...] = ()  # the latest scores
    note: str = ""

    @property
    def state(self) -> MachineState:
        if self.silent or (self.heard_at is None and self.learned is None):
            return "no_data"
        if self.activity.doing != "running":
            return self.activity.doing
        return self.evidence.concern if self.learned is None else "learning"

    @property
    def open_kinds(self) -> tuple[Kind | None, Kind | None, Kind | None]:
        """Events of the sound, the activity and the source are apart: a stop or a dead cable does not end an alarm."""
        concern, doing = self.evidence.concern, self.activity.doing
        return (
            None if concern == "healthy" else concern,
            None if doing == "running" else doing,
            "no_data" if self.silent else None,
        )
