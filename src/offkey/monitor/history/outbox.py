"""Notices that wait for their outputs. Each is written in the same transaction as the change that it tells of."""

import time
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import takewhile
from typing import Literal, Protocol, Self

from pydantic import BaseModel, Field

from offkey.monitor.config import Kind
from offkey.monitor.history.database import Database
from offkey.monitor.history.events import Change, Event
from offkey.monitor.history.migration import BY_POSITION
from offkey.monitor.units import DAY

LONGEST_WAIT = 7 * DAY

LABELS = {
    "alarm": "Alarm",
    "mismatch": "Signal mismatch",
    "warning": "Warning",
    "sensor_fault": "Sensor fault",
    "no_data": "No data",
    "disturbed": "Disturbed",
    "stopped": "Stopped",
    "paused": "Paused",
    "learning": "Learning",
    "healthy": "Healthy",
}
CHANGES: dict[Change, str] = {
    "began": "began",
    "escalated": "raised from a warning",
    "worsened": "getting worse",
    "ended": "ended",
    "reopened": "open again",
    "acknowledged": "acknowledged",
    "noted": "a note",
    "shelved": "shelved",
    "unshelved": "off the shelf",
    "marked_normal": "marked as normal",
    "partly_normal": "partly marked as normal",
    "undone": "no longer marked as normal",
    "closed": "closed",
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
    by: str = ""  # who acted,
    note: str = ""  # and what they wrote

    @classmethod
    def about(cls, event: Event, change: Change) -> Self:
        title = f"{event.machine}: {LABELS[event.kind].lower()}{'' if change == 'began' else f', {CHANGES[change]}'}"
        return cls(kind=event.kind, change=change, title=title, text=event.text, machine=event.machine, event=event)

    def linked_to(self, dashboard: str | None) -> Self:
        """As it is sent, so that one which has waited leads to where the dashboard is now."""
        url = f"{dashboard}/events/{self.event.id}" if dashboard and self.event else dashboard
        return self.model_copy(update={"url": url})

    @classmethod
    def test(cls) -> Self:
        return cls(kind="test", title="offkey: test alarm", text="This is a test. Nothing is wrong with any machine.")


class Addressee(Protocol):
    """An output, as the outbox knows it."""

    key: str  # under which its notices wait: its configured name, or else one made from its address
    address: str  # by which it is recognised when its key changes; it holds no secret
    name: str  # for people

    def wants(self, notice: Notice) -> bool: ...


class Outbox:
    def __init__(self, database: Database, outputs: Sequence[Addressee]) -> None:
        """`outputs` are in the order of the configuration, with those of `[[notify]]` first."""
        self._database, self._outputs = database, outputs
        self.dashboard: str | None = None  # its address for links, once it is being served
        self._register()

    def use(self, outputs: Sequence[Addressee]) -> None:
        """In the place of those so far."""
        with self._database.transaction():
            self._outputs = outputs
            self._register()

    def _register(self) -> None:
        """An output that was given a name, or another one, takes its waiting notices along."""
        database, keys = self._database, {output.key for output in self._outputs}
        known = {row["key"]: row["address"] for row in database.rows("SELECT key, address FROM outputs")}
        vanished = {address: key for key, address in known.items() if key not in keys}
        with database.transaction():
            for number, output in enumerate(self._outputs, 1):
                former = None if output.key in known else vanished.pop(output.address, None)
                if output.address != "mqtt":
                    former = former or vanished.pop(f"{BY_POSITION}{number}", None)
                if former:
                    database.change("UPDATE outbox SET output = ? WHERE output = ?", output.key, former)
                if known.get(output.key) != output.address:
                    database.change("INSERT OR REPLACE INTO outputs VALUES (?, ?)", output.key, output.address)
            for key in known.keys() - keys:
                if not self.waiting(key) or known[key].startswith(BY_POSITION):  # a position counts only once
                    database.change("DELETE FROM outputs WHERE key = ?", key)

    def post(self, notice: Notice, hold: float = 0.0) -> None:
        """A notice may be held for some seconds, for `release` to give it better words. After that it goes as it is."""
        now, text = time.time(), notice.model_dump_json()
        with self._database.transaction():
            for output in self._outputs:
                if output.wants(notice):
                    held_until = now + hold if hold else None
                    self._database.insert("outbox", stored=now, output=output.key, notice=text, held_until=held_until)

    def release(self, notice: Notice) -> None:
        """Put this in the place of the held notice with the same id."""
        self._database.change(
            """UPDATE outbox SET notice = ?, held_until = NULL
            WHERE held_until IS NOT NULL AND json_extract(notice, '$.id') = ?""",
            *(notice.model_dump_json(), notice.id),
        )

    def due(self, output: str, limit: int = -1) -> list[int]:
        """The rows of the output's notices, the oldest first, up to any that is held."""
        query = "SELECT id, stored, held_until FROM outbox WHERE output = ? ORDER BY id LIMIT ?"
        rows, now = self._database.rows(query, output, limit), time.time()
        # From `stored`, so that a clock which is set back prolongs no hold.
        free = takewhile(lambda row: not row["stored"] <= now < (row["held_until"] or 0), rows)
        return [row["id"] for row in free]

    def get(self, row: int) -> Notice | None:
        text = self._database.value("SELECT notice FROM outbox WHERE id = ?", row)
        return Notice.model_validate_json(text) if text else None

    def remove(self, row: int) -> None:
        self._database.change("DELETE FROM outbox WHERE id = ?", row)

    def waiting(self, output: str) -> int:
        return int(self._database.value("SELECT count(*) FROM outbox WHERE output = ?", output))

    def stranded(self) -> int:
        """How many notices wait for outputs that are no longer configured."""
        total = int(self._database.value("SELECT count(*) FROM outbox"))
        return total - sum(self.waiting(output.key) for output in self._outputs)

    def give_up_on_old(self) -> int:
        return self._database.change("DELETE FROM outbox WHERE stored < ?", time.time() - LONGEST_WAIT)
