"""A machine as the API, the pages and MQTT show it."""

from datetime import datetime

from pydantic import BaseModel, Field

from offkey.judging.episodes import Direction
from offkey.monitor.config import Kind
from offkey.monitor.history.scores import as_time
from offkey.monitor.plant.signals import SignalView
from offkey.monitor.status import WORST_FIRST, MachineState
from offkey.monitor.watch import Watch
from offkey.scoring.states import State


class Overview(BaseModel):
    name: str = Field(description="As it is configured.")
    state: MachineState = Field(description="What it is doing now.")
    open: list[Kind] = Field(description="The kinds of its open events. An alarm stays open through a stop.")
    worst: MachineState = Field(description="Of its state and its open events.")
    note: str = Field(description="What needs saying of its source or its latest segment, in words.")
    score: float | None = Field(description="Of the latest segment: 0 is typical and 1 is the threshold.")
    segment_state: State | None = Field(description="Of the latest segment, as `offkey score` gives it.")
    alarm_score: float | None = Field(description="Sound above this score raises an alarm after `alarm_after`.")
    sustained_score: float | None = Field(description="Of its open warning or alarm: the median of the latest flags.")
    trend: Direction | None = Field(description="Of its open warning or alarm.")
    trend_since: datetime | None = Field(description="Since when it has had that trend.")
    level: float | None = Field(description="Of the latest segment, in dBFS.")
    time: datetime | None = Field(description="When the latest segment was recorded.")
    heard_at: datetime | None = Field(description="When it reached the monitor.")
    learning_progress: float | None = Field(description="From 0 to 1, while it learns.")
    alarms_on: bool = Field(description="False while no model is in use.")
    provisional: bool = Field(description="Whether the model is still being refined, so that only clear faults alarm.")
    segments_scored: int = Field(description="Over its whole history.")
    segments_dropped: int = Field(description="Live sound that was lost because scoring fell behind.")
    segments_waiting: int = Field(description="Of a stream; for a folder, files.")
    files_damaged: int = Field(description="Over its whole history: those of which all or part could not be read.")
    damaged_at: datetime | None = Field(description="When the latest of those was read.")
    source: str = Field(description="Of a URL, only the scheme and host.")
    source_problem: str = Field(description="What is known to be wrong with the source now.")
    signals: list[SignalView] = Field(description="What the plant says of it now, where it names any signals.")

    @property
    def lost_signals(self) -> list[SignalView]:
        return [each for each in self.signals if each.problem]


def overview(watch: Watch, waiting: int, unrecorded_drops: int) -> Overview:
    status, judge, problem = watch.status, watch.judge, watch.source_problem
    is_heard, trend = judge is not None and not status.silence and not status.paused, status.tracker.trend
    paused = "it is paused: nothing is heard, and no alarm can be raised" if status.paused else ""
    awaited = "" if status.heard_at else "waiting for the first sound"
    return Overview(
        name=watch.name,
        state=status.state,
        open=status.open_kinds,
        worst=min([status.state, *status.open_kinds], key=WORST_FIRST.index),
        note=paused or status.silence or problem or status.note or awaited,
        score=status.recent[-1] if is_heard and status.recent else None,
        segment_state=status.segment_state if is_heard else None,
        alarm_score=judge.rules.alarm[0].level if judge else None,
        sustained_score=status.tracker.sustained_score if trend else None,
        trend=trend.direction if trend else None,
        trend_since=as_time(status.trend_since),
        level=status.level,
        time=as_time(status.time),
        heard_at=as_time(status.heard_at),
        learning_progress=watch.learner.share_done,
        alarms_on=judge is not None,
        provisional=status.is_provisional,
        segments_scored=status.segments_scored,
        segments_dropped=status.segments_dropped + unrecorded_drops,
        segments_waiting=waiting,
        files_damaged=status.files_damaged,
        damaged_at=as_time(status.damaged_at),
        source=watch.settings.shown_source,
        source_problem=problem,
        signals=[each.view() for each in watch.signals],
    )
