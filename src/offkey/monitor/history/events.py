"""Events: the times during which something was the matter with a machine, and what people did about them."""

import json
import sqlite3
import time
from datetime import datetime
from typing import Any, Literal, TypeAlias

from pydantic import BaseModel, Field

from offkey.errors import OffkeyError
from offkey.judging import episodes
from offkey.monitor.config import Kind
from offkey.monitor.history.database import Database
from offkey.monitor.history.scores import as_time
from offkey.monitor.segment_fields import ExplanationJson

Change: TypeAlias = Literal[
    "began",
    "escalated",
    "worsened",
    "ended",
    "reopened",
    "acknowledged",
    "noted",
    "shelved",
    "unshelved",
    "marked_normal",
    "partly_normal",
    "undone",
    "closed",
]

Topic: TypeAlias = Literal[episodes.Topic, "source", "anchor"]

_TIMES = ("began", "ended", "trend_since", "acknowledged", "shelved_until", "marked_normal")


class Event(BaseModel):
    id: int = Field(description="Its number, which is never given again. Events are numbered as they are raised.")
    machine: str = Field(description="The name of its machine.")
    kind: Kind = Field(description="A warning that becomes an alarm stays the same event.")
    topic: Topic = Field("sound", description="What it is about. A machine has at most one open event of each topic.")
    began: datetime = Field(description="Its first sign, which is earlier than its first notice.")
    ended: datetime | None = Field(description="Null while it is open.")
    file: str | None = Field(description="The recording that raised it.")
    start: float | None = Field(description="Seconds into that recording.")
    peak: float | None = Field(description="Its highest score.")
    trend: episodes.Direction | None = Field(None, description="Of an open warning or alarm about the sound.")
    trend_since: datetime | None = Field(None, description="Since when it has had that trend.")
    text: str = Field(description="What is the matter, in sentences.")
    cause: str = Field("", description="The part of `text` that no single segment shows, such as a doubled score.")
    explanation: ExplanationJson | None = Field(description="Of a segment that shows it; null where there is none.")
    acknowledged: datetime | None = Field(description="When someone saw it; null again once it has got worse.")
    shelved_until: datetime | None = Field(description="Until then no notices go out about it, unless it gets worse.")
    marked_normal: datetime | None = Field(description="When its sound was taught to the model as normal.")
    acknowledged_by: str = Field("", description="The name that came with `acknowledged`.")
    note: str = Field("", description="The latest that came with an action. Its log has them all.")
    finding: str = Field("", description="What was found, as it was given when the event was closed.")

    @property
    def sound_topic(self) -> Literal["sound", "shift", "operating_point"]:
        """Of a warning or an alarm: the tracker's episode that calling it normal ends."""
        return self.topic if self.topic in ("shift", "operating_point") else "sound"

    @property
    def is_anomaly(self) -> bool:
        return self.kind in ("warning", "alarm")


class Entry(BaseModel):
    """A line of an event's log."""

    time: datetime = Field(description="By the monitor's clock.")
    change: Change = Field(description="What happened.")
    detail: str = Field(description="What the monitor has to add.")
    by: str = Field(description="Empty if no name was given, or if the monitor did it.")
    note: str = Field(description="That came with the action.")


def _event(row: sqlite3.Row) -> Event:
    times = {name: as_time(row[name]) for name in _TIMES}
    return Event(**{**row, **times, "machine": row["name"], "explanation": json.loads(row["explanation"] or "null")})


def select(database: Database, condition: str, *values: Any) -> list[Event]:
    """`condition` is all that follows WHERE."""
    query = f"SELECT events.*, name FROM events JOIN machines ON machines.id = machine WHERE {condition}"
    return [_event(row) for row in database.rows(query, *values)]


def get(database: Database, event: int) -> Event | None:
    return next(iter(select(database, "events.id = ?", event)), None)


def existing(database: Database, event: int) -> Event:
    if (found := get(database, event)) is None:
        raise OffkeyError("this event has expired")
    return found


def latest(database: Database, machine: int | None = None, *, only_open: bool = False, limit: int = -1) -> list[Event]:
    """The one that was raised last comes first."""
    conditions = f"{'machine = ?' if machine else '? IS NULL'} {'AND ended IS NULL' * only_open}"
    order = "+events.id" if only_open else "events.id"  # the plus makes SQLite use the small index of open events
    return select(database, f"{conditions} ORDER BY {order} DESC LIMIT ?", machine, limit)


def open_id(database: Database, machine: int, topic: Topic) -> int | None:
    event: int | None = database.value(
        "SELECT id FROM events WHERE machine = ? AND topic = ? AND ended IS NULL", machine, topic
    )
    return event


def past_their_shelf(database: Database) -> list[int]:
    return [row[0] for row in database.rows("SELECT id FROM events WHERE shelved_until <= ?", time.time())]


def undrawn(database: Database) -> list[tuple[int, str]]:
    """The events that wait for their cards, and their machines."""
    rows = database.rows("SELECT events.id, name FROM events JOIN machines ON machines.id = machine WHERE drawn = 0")
    return [(event, machine) for event, machine in rows]


def card(database: Database, event: int) -> str:
    return bytes(database.value("SELECT html FROM cards WHERE event = ?", event) or b"").decode()


def update(database: Database, event: int, **columns: Any) -> None:
    settings = ", ".join(f"{name} = ?" for name in columns)
    database.change(f"UPDATE events SET stored = ?, {settings} WHERE id = ?", time.time(), *columns.values(), event)


def changes(database: Database, event: int) -> list[Entry]:
    rows = database.rows("SELECT * FROM changes WHERE event = ? ORDER BY rowid", event)
    return [Entry(**{**row, "time": as_time(row["time"]), "by": row["person"]}) for row in rows]
