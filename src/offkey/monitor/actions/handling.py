"""Acknowledging and shelving. Neither changes what the monitor thinks of the machine."""

import time

from offkey.monitor.history import events
from offkey.monitor.history.events import Event
from offkey.monitor.watch import Watch


def acknowledge(watch: Watch, event: int) -> None:
    with watch.journal.changing():
        if not events.existing(watch.database, event).acknowledged:
            events.update(watch.database, event, acknowledged=time.time())
            watch.journal.tell(event, "acknowledged")


def shelve(watch: Watch, event: int, seconds: float) -> None:
    """Send no notices about such events on this machine for a while, unless one gets worse."""
    with watch.journal.changing():
        found = events.existing(watch.database, event)
        _clear_shelf(watch, found)
        for each in {event, _open_like(watch, found) or event}:
            events.update(watch.database, each, shelved_until=time.time() + seconds)
        watch.journal.tell(event, "shelved")


def unshelve(watch: Watch, event: int) -> None:
    """If such an event is open by now, this is its reminder."""
    with watch.journal.changing():
        found = events.existing(watch.database, event)
        if _clear_shelf(watch, found) and (still_open := _open_like(watch, found)):
            watch.journal.tell(still_open, "unshelved")


def _open_like(watch: Watch, event: Event) -> int | None:
    number = watch.journal.open_event(event.topic)
    return number if number and events.existing(watch.database, number).kind == event.kind else None


def _clear_shelf(watch: Watch, event: Event) -> int:
    return watch.database.change(
        """UPDATE events SET shelved_until = NULL
        WHERE machine = ? AND kind = ? AND topic = ? AND shelved_until IS NOT NULL""",
        *(watch.id, event.kind, event.topic),
    )
