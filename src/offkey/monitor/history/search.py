"""Finding events by machine, kind and time, in the order in which they happened."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from offkey.monitor.config import Kind
from offkey.monitor.history import events
from offkey.monitor.history.database import Database
from offkey.monitor.history.events import Event

_BATCH = 500  # events read at once: scoring waits for the history meanwhile


@dataclass(frozen=True)
class Search:
    """None stands for any. An event counts if any part of it lies between `since` and `until`."""

    machine: int | None = None
    kind: Kind | None = None
    since: float | None = None
    until: float | None = None
    is_open: bool | None = None

    def condition(self) -> tuple[str, list[Any]]:
        tests = {
            "machine = ?": self.machine,
            "kind = ?": self.kind,
            "coalesce(ended, 9e999) >= ?": self.since,
            "began < ?": self.until,
        }
        given = {test: value for test, value in tests.items() if value is not None}
        openness = {None: "TRUE", True: "ended IS NULL", False: "ended IS NOT NULL"}[self.is_open]
        return " AND ".join([openness, *given]), list(given.values())


def machines(database: Database) -> dict[str, int]:
    """The id of each machine that was ever watched, by name."""
    return {row["name"]: row["id"] for row in database.rows("SELECT name, id FROM machines ORDER BY name")}


def find(database: Database, search: Search, limit: int = -1, before: int | None = None) -> list[Event]:
    """The one that began last comes first. With `before`, the list goes on after the event with that id."""
    condition, values = search.condition()
    if before is not None:
        began = database.value("SELECT began FROM events WHERE id = ?", before)
        if began is None:  # it has expired, and so have most that were stored before it
            condition, values = f"{condition} AND events.id < ?", [*values, before]
        else:
            condition, values = f"{condition} AND (began, events.id) < (?, ?)", [*values, began, before]
    order = "+began" if search.is_open else "began"  # the plus makes SQLite use the small index of open events
    return events.select(database, f"{condition} ORDER BY {order} DESC, events.id DESC LIMIT ?", *values, limit)


def every(database: Database, search: Search) -> Iterator[list[Event]]:
    """In batches: the open events first, and then the ended ones."""
    opened = find(database, replace(search, is_open=True))
    yield opened
    listed, before = {each.id for each in opened}, None  # they may end meanwhile
    while not search.is_open and (batch := find(database, replace(search, is_open=False), _BATCH, before)):
        yield [each for each in batch if each.id not in listed]
        before = batch[-1].id
