"""A machine as the API, the pages and MQTT show it."""

from datetime import datetime

from pydantic import BaseModel, Field

from offkey.monitor.config import Kind
from offkey.monitor.history.scores import as_time
from offkey.monitor.status import WORST_FIRST, MachineState
from offkey.monitor.watch import Watch


class Overview(BaseModel):
    name: str
    state: MachineState
    open: list[Kind] = Field(description="The kinds of its open events. An alarm stays open through a stop.")
    note: str
    score: float | None = Field(description="Of the latest segment: 0 is typical and 1 is the threshold.")
    alarm_score: float | None = Field(description="Sound above this score raises an alarm after `alarm_after`.")
    level: float | None = Field(description="Of the latest segment, in dBFS.")
    time: datetime | None = Field(description="When the latest segment was recorded.")
    heard_at: datetime | None = Field(description="When it reached the monitor.")
    learning_progress: float | None = Field(description="From 0 to 1, while it learns.")
    segments_scored: int = Field(description="Over its whole history.")
    segments_dropped: int = Field(description="Live sound that was lost because scoring fell behind.")
    segments_waiting: int = Field(description="Of a stream; for a folder, files.")
    source: str = Field(description="Of a URL, only the scheme and host.")

    @property
    def worst(self) -> MachineState:
        """Of its state and its open events."""
        return next(each for each in WORST_FIRST if each == self.state or each in self.open)


def overview(watch: Watch, waiting: int, unrecorded_drops: int) -> Overview:
    status, judge = watch.status, watch.judge
    watching = judge if status.learned is None else None
    note = status.note if status.silent else watch.source_problem or status.note
    return Overview(
        name=watch.name,
        state=status.state,
        open=list(filter(None, status.open_kinds)),
        note=note or ("waiting for the first sound" if status.heard_at is None else ""),
        score=status.recent[-1] if watching and status.recent and not status.silent else None,
        alarm_score=watching.rule.alarm[0].level if watching else None,
        level=status.level,
        time=as_time(status.time),
        heard_at=as_time(status.heard_at),
        learning_progress=None if status.learned is None else min(status.learned / watch.lesson.seconds, 1.0),
        segments_scored=status.segments_scored,
        segments_dropped=status.segments_dropped + unrecorded_drops,
        segments_waiting=waiting,
        source=watch.settings.shown_source,
    )
