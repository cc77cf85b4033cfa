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

_WINDOW = "machine = ?1 AND time < ?2 + 0.001 AND time > ?2 - ?3"  # a machine, an end and a span


class Score(BaseModel):
    id: int
    time: datetime
    file: str | None = Field(description="Below the watched folder; null for a stream.")
    start: float | None = Field(description="Seconds into the file, or since the stream was opened.")
    score: float | None = Field(description="0 is typical and 1 is the threshold.")
    level: float | None = Field(description="dBFS.")
    state: State
    note: str


class TrendPoint(BaseModel):
    time: datetime
    lowest: float
    mean: float
    highest: float
    segments: int
    shifted: int = Field(description="How many of them were shifted.")
    disturbed: int = Field(description="How many of them were disturbed.")


class StateChange(BaseModel):
    time: datetime
    state: MachineState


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


def within(database: Database, machine: int, end: float, span: float) -> list[sqlite3.Row]:
    """Each segment's time, score and state."""
    return database.rows(f"SELECT time, score, state FROM scores WHERE {_WINDOW}", machine, end, span)


def needs_hours(database: Database, machine: int, end: float, span: float) -> bool:
    return span > DAY and _covered(database, "hours", machine, end, span) > DAY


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
