"""All that the monitor knows of a machine at one moment. It is stored with every change."""

from typing import Literal, TypeAlias, get_args

from pydantic import BaseModel

from offkey.judging.tracker import Tracker
from offkey.monitor.config import Kind
from offkey.scoring.states import State

MachineState: TypeAlias = Literal[
    "alarm", "warning", "sensor_fault", "no_data", "disturbed", "stopped", "paused", "learning", "healthy"
]
WORST_FIRST: tuple[MachineState, ...] = get_args(MachineState)

RECENT_SCORES = 48


class Progress(BaseModel, frozen=True):
    """Of learning, in seconds of usable sound."""

    heard: float = 0.0
    running: float = 0.0  # without its stops, as far as they are known
    reviewed: float = 0.0  # what had been heard at the latest search for stops
    stop_level: float | None = None  # dBFS; quieter sound is a stop


class Status(BaseModel):
    tracker: Tracker = Tracker()
    trend_since: float | None = None  # of the tracker's trend, also where the recordings have no times
    paused: bool = False
    silence: str = ""  # why the source gives nothing, once that has lasted too long
    learning: Progress | None = None
    base: str = ""  # the checksum of the configured model
    segments_scored: int = 0
    segments_dropped: int = 0
    files_damaged: int = 0
    damaged_at: float | None = None  # when the latest of those was read, by the clock
    added_at: float | None = None  # when the machine was last added or resumed
    heard_at: float | None = None  # when the latest segment came
    time: float | None = None  # when that segment was recorded
    level: float | None = None  # its dBFS
    segment_state: State | None = None  # None while it learns
    note: str = ""
    recent: tuple[float | None, ...] = ()  # the latest scores

    @property
    def state(self) -> MachineState:
        """What it is doing now. A stop or a dead cable ends no alarm: `open_kinds` has that."""
        tracker, episodes = self.tracker, self.tracker.open
        if self.paused:
            return "paused"
        if self.silence:
            return "no_data"
        if "sensor" in episodes:
            return "sensor_fault"
        if self.learning:
            return "learning"
        if self.heard_at is None:
            return "no_data"
        if tracker.stopped:
            return "stopped"
        if tracker.concern == "healthy" and "disturbance" in episodes:
            return "disturbed"
        return tracker.concern

    @property
    def open_kinds(self) -> list[Kind]:
        """The worst first."""
        kinds: set[Kind] = {episode.kind for episode in self.tracker.open.values()}
        if self.silence:
            kinds.add("no_data")
        return sorted(kinds, key=WORST_FIRST.index)
