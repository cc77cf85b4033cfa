"""All that the monitor knows of a machine at one moment. It is stored with every change."""

import time
from datetime import datetime
from typing import Literal, TypeAlias, get_args

from pydantic import BaseModel

from offkey.judging.tracker import Tracker
from offkey.monitor.config import Kind
from offkey.scoring.states import State

MachineState: TypeAlias = Literal[
    "alarm", "mismatch", "warning", "sensor_fault", "no_data", "disturbed", "stopped", "paused", "learning", "healthy"
]
WORST_FIRST: tuple[MachineState, ...] = get_args(MachineState)

RECENT_SCORES = 48


class Progress(BaseModel, frozen=True):
    """Of learning, in seconds of usable sound."""

    heard: float = 0.0
    running: float = 0.0  # without its stops, as far as they are known
    segments: int = 0
    meant_stops: float = 0.0  # of `heard`: while the plant said that the machine stands still
    reviewed: float = 0.0  # what had been heard at the latest search for stops
    stop_level: float | None = None  # dBFS; quieter sound is a stop
    first_time: float | None = None  # Unix times of the first and the latest segment, where recordings have times
    last_time: float | None = None

    @property
    def span(self) -> float:
        return self.last_time - self.first_time if self.first_time and self.last_time else 0.0


class Refinement(BaseModel):
    """Of going on learning. All times but `time` are in seconds since the first model."""

    anchor: int  # the id of that model
    time: float | None = None  # Unix time, of the latest segment
    elapsed: float = 0.0
    is_over: bool = False
    resting: bool = False  # while a model of an earlier learning is in use
    next_sample: float = 0.0
    next_extra: float = 0.0
    refined_at: float = 0.0
    calm_at: float = 0.0  # the latest sound that was plainly normal
    suspect_since: float | None = None  # what was sampled since then is yet to be taken out
    rise: tuple[float, float] | None = None  # of the distance from the anchor, from and to, while it pauses learning
    ran_at: float = 0.0
    is_stopped: bool = False
    stop_levels: tuple[float, ...] = ()  # since the latest refinement,
    longest_stop: float = 0.0  # and the longest of those stops after which it ran again

    def at(self, recorded: datetime | None, seconds: float) -> float:
        """`elapsed` after a segment of this length. One without a time of its own goes by the monitor's clock."""
        now = recorded.timestamp() if recorded else time.time()
        return self.elapsed + max(seconds, now - (self.time or now))

    def suspect(self, since: float) -> None:
        self.suspect_since = since if self.suspect_since is None else min(since, self.suspect_since)


class SetAside(BaseModel, frozen=True):
    """What learning again has ended, and giving that up brings back."""

    tracker: Tracker
    events: tuple[int, ...]
    refinement: Refinement | None = None


class Status(BaseModel):
    tracker: Tracker = Tracker()
    trend_since: float | None = None  # of the tracker's trend, also where the recordings have no times
    paused: bool = False
    silence: str = ""  # why the source gives nothing, once that has lasted too long
    learning: Progress | None = None
    refinement: Refinement | None = None
    set_aside: SetAside | None = None
    went_back: bool = False  # whether the latest thing that a person did to its model was to undo something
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
    def is_provisional(self) -> bool:
        """Whether its model is still refined, so that only clear faults alarm."""
        return bool(self.refinement and not (self.refinement.is_over or self.refinement.resting))

    @property
    def is_wearing(self) -> bool:
        """Whether the warning is open that its sound moves away from the first model."""
        return bool(self.refinement and self.refinement.rise)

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
        if tracker.concern == "healthy" and self.is_wearing:
            return "warning"
        if tracker.concern == "healthy" and "disturbance" in episodes:
            return "disturbed"
        return tracker.concern

    @property
    def open_kinds(self) -> list[Kind]:
        """The worst first."""
        kinds: set[Kind] = {episode.kind for episode in self.tracker.open.values()}
        if self.silence:
            kinds.add("no_data")
        if self.is_wearing:
            kinds.add("warning")
        return sorted(kinds, key=WORST_FIRST.index)
