"""Each segment's score, and trends over any span."""

import sqlite3
import time
from datetime import UTC, datetime
from math import ceil

from pydantic import BaseModel, Field

from offkey.model.rows import Row
from offkey.monitor.history.database import Database
from offkey.monitor.status import MachineState
from offkey.monitor.units import DAY, HOUR
from offkey.scoring.states import RUNNING, State

TREND_POINTS = 360

_FEW_SCORES = 5000  # so many are quickly drawn one by one, over whatever span
_WINDOW = "machine = ?1 AND time < ?2 + 0.001 AND time > ?2 - ?3"  # a machine, an end and a span


class Score(BaseModel):
    id: int = Field(description="Its number in the history.")
    time: datetime = Field(description="When the segment was recorded, or else when it was scored.")
    file: str | None = Field(description="Below the watched folder; null for a stream.")
    start: float | None = Field(description="Seconds into the file, or since the stream was opened.")
    score: float | None = Field(description="0 is typical and 1 is the threshold.")
    level: float | None = Field(description="dBFS.")
    state: State = Field(description="As `offkey score` gives it.")
    note: str = Field(description="Why it has that state, where that needs saying.")


class TrendPoint(BaseModel):
    time: datetime = Field(description="Of the step's first segment, or of its first hour in a long trend.")
    lowest: float = Field(description="The lowest score in this step.")
    mean: float = Field(description="The mean score in this step.")
    highest: float = Field(description="The highest score in this step.")
    segments: int = Field(description="How many segments of the running machine the step holds.")
    shifted: int = Field(description="How many of them were shifted.")
    disturbed: int = Field(description="How many of them were disturbed.")


class StateChange(BaseModel):
    time: datetime = Field(description="When the state began.")
    state: MachineState = Field(description="The machine's state from then on.")


def as_time(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def add(database: Database, machine: int, row: Row, when: float, level: float | None, file: int | None) -> None:
    now = round(time.time())
    columns = {"start": row.start, "score": row.score, "state": row.state, "note": row.note}
    database.insert("scores", machine=machine, stored=now, time=round(when, 6), file=file, level=level, **columns)
    if row.state in RUNNING and row.score is not None:
        database.change(
            """INSERT INTO hours VALUES (?1, ?2, ?3, 1, ?4, ?4, ?4, ?5, ?6) ON CONFLICT (machine, time) DO UPDATE SET
            stored = excluded.stored, segments = segments + 1, total = total + excluded.total,
            lowest = min(lowest, excluded.lowest), highest = max(highest, excluded.highest),
            shifted = shifted + excluded.shifted, disturbed = disturbed + excluded.disturbed""",
            *(machine, int(when // HOUR * HOUR), now, row.score, row.state == "shifted", row.state == "disturbed"),
        )


def latest(database: Database, machine: int, limit: int, before: float | None = None) -> list[Score]:
    """The newest first."""
    rows = database.rows(
        """SELECT scores.*, files.name FROM scores LEFT JOIN files ON files.id = scores.file
        WHERE scores.machine = ? AND time < ? ORDER BY time DESC, scores.id DESC LIMIT ?""",
        *(machine, float("inf") if before is None else before, limit),
    )
    return [Score(**{**row, "time": as_time(row["time"]), "file": row["name"]}) for row in rows]


def time_before(database: Database, machine: int, later_rows: int) -> float | None:
    """That of the score which has so many after it."""
    query = "SELECT time FROM scores WHERE machine = ? ORDER BY time DESC LIMIT 1 OFFSET ?"
    when: float | None = database.value(query, machine, later_rows)
    return when


def states(database: Database, machine: int, limit: int) -> list[StateChange]:
    """The newest first."""
    rows = database.rows("SELECT time, state FROM states WHERE machine = ? ORDER BY rowid DESC LIMIT ?", machine, limit)
    return [StateChange(time=datetime.fromtimestamp(when, UTC), state=state) for when, state in rows]


def times_around(database: Database, machine: int, first: float, last: float, rows: int) -> tuple[float, float]:
    """The times of the scores that lie so many rows before `first` and after `last`, or as far off as there are any."""
    near = "SELECT time FROM scores WHERE machine = ? AND time {} ? ORDER BY time {} LIMIT ?"
    before = database.value(f"SELECT min(time) FROM ({near.format('<', 'DESC')})", machine, first, rows)
    after = database.value(f"SELECT max(time) FROM ({near.format('>', 'ASC')})", machine, last, rows)
    return before or first, after or last


def within(database: Database, machine: int, end: float, span: float) -> list[sqlite3.Row]:
    """Each segment's time, score and state, the earliest first."""
    return database.rows(f"SELECT time, score, state FROM scores WHERE {_WINDOW} ORDER BY time", machine, end, span)


def needs_hours(database: Database, machine: int, end: float, span: float) -> bool:
    """Where the single scores are too many, or some of them have expired."""
    summed = _covered(database, "hours", machine, end, span)
    if summed > _covered(database, "scores", machine, end, span) + HOUR:
        return True
    beyond_few = f"SELECT 1 FROM scores WHERE {_WINDOW} LIMIT 1 OFFSET {_FEW_SCORES}"
    return span > DAY and summed > DAY and bool(database.value(beyond_few, machine, end, span))


def _covered(database: Database, table: str, machine: int, end: float, span: float) -> float:
    return end - float(database.value(f"SELECT min(time) FROM {table} WHERE {_WINDOW}", machine, end, span) or end)


def trend(database: Database, machine: int, end: float, span: float) -> list[TrendPoint]:
    """The running machine's scores in about `TREND_POINTS` even steps. Steps without any are left out."""
    if needs_hours(database, machine, end, span):
        step: float = ceil(_covered(database, "hours", machine, end, span) / TREND_POINTS / HOUR) * HOUR
        source = """min(lowest) AS lowest, sum(total) / sum(segments) AS mean, max(highest) AS highest,
            sum(segments) AS segments, sum(shifted) AS shifted, sum(disturbed) AS disturbed FROM hours WHERE"""
    else:
        step = max(_covered(database, "scores", machine, end, span) / TREND_POINTS, 0.001)
        source = f"""min(score) AS lowest, avg(score) AS mean, max(score) AS highest, count(*) AS segments,
            sum(state = 'shifted') AS shifted, sum(state = 'disturbed') AS disturbed
            FROM scores WHERE state IN {RUNNING} AND score IS NOT NULL AND"""
    query = f"SELECT min(time) AS first, {source} {_WINDOW} GROUP BY CAST(time / ?4 AS INTEGER) ORDER BY 1"
    rows = database.rows(query, machine, end, span, step)
    return [TrendPoint(**{**row, "time": as_time(row["first"])}) for row in rows]
