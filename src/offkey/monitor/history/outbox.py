"""Notices that wait for their outputs. Each is written in the same transaction as the change that it tells of."""

import time
import uuid
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import BaseModel, Field

from offkey.monitor.config import Kind
from offkey.monitor.history.database import Database
from offkey.monitor.history.events import Change, Event
from offkey.monitor.units import DAY

LONGEST_WAIT = 7 * DAY

LABELS = {
    "alarm": "Alarm",
    "warning": "Warning",
    "sensor_fault": "Sensor fault",
    "no_data": "No data",
    "stopped": "Stopped",
    "learning": "Learning",
    "healthy": "Healthy",
}
CHANGES: dict[Change, str] = {
    "began": "began",
    "escalated": "raised from a warning",
    "ended": "ended",
    "acknowledged": "acknowledged",
    "shelved": "shelved",
    "unshelved": "off the shelf",
    "marked_normal": "marked as normal",
    "undone": "no longer marked as normal",
}


class Notice(BaseModel):
    id: str = Field(default_factory=lambda: uuid.uuid4().hex)  # the same each time that it is sent
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    kind: Kind | Literal["test", "monitor"]
    change: Change = "began"
    title: str
    text: str
    machine: str | None = None
    event: Event | None = None
    url: str | None = None

    @classmethod
    def about(cls, event: Event, change: Change, public_url: str | None) -> Self:
        title = f"{event.machine}: {LABELS[event.kind].lower()}{'' if change == 'began' else f', {CHANGES[change]}'}"
        url = public_url and f"{public_url}/events/{event.id}"
        return cls(
            kind=event.kind, change=change, title=title, text=event.text, machine=event.machine, event=event, url=url
        )

    @classmethod
    def test(cls) -> Self:
        return cls(kind="test", title="offkey: test alarm", text="This is a test. Nothing is wrong with any machine.")


class Outbox:
    def __init__(self, database: Database, wanted: Mapping[str, Callable[[Notice], bool]]) -> None:
        """`wanted` tells for each output whether it takes a notice."""
        self._database, self._wanted = database, wanted

    def post(self, notice: Notice) -> None:
        with self._database.transaction():
            for output, wants in self._wanted.items():
                if wants(notice):
                    self._database.insert("outbox", stored=time.time(), output=output, notice=notice.model_dump_json())

    def first(self, output: str) -> tuple[int, Notice] | None:
        rows = self._database.rows("SELECT id, notice FROM outbox WHERE output = ? ORDER BY id LIMIT 1", output)
        return (rows[0]["id"], Notice.model_validate_json(rows[0]["notice"])) if rows else None

    def remove(self, row: int) -> None:
        self._database.change("DELETE FROM outbox WHERE id = ?", row)

    def waiting(self, output: str) -> int:
        return int(self._database.value("SELECT count(*) FROM outbox WHERE output = ?", output))

    def give_up_on_old(self) -> int:
        return self._database.change("DELETE FROM outbox WHERE stored < ?", time.time() - LONGEST_WAIT)
