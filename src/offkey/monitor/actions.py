"""What people do about events and models."""

import time

from offkey.errors import OffkeyError
from offkey.monitor.history import clips, events
from offkey.monitor.history.events import Event
from offkey.monitor.rules import Evidence
from offkey.monitor.watch import Watch
from offkey.pictures.cards import event_card


def _current(watch: Watch, event: int) -> Event:
    if (found := events.get(watch.database, event)) is None:
        raise OffkeyError("this event has expired")
    return found


def acknowledge(watch: Watch, event: int) -> None:
    with watch.changing():
        if not _current(watch, event).acknowledged:
            events.update(watch.database, event, acknowledged=time.time())
            watch.journal.tell(event, "acknowledged")


def shelve(watch: Watch, event: int, seconds: float) -> None:
    """Send no notices about this kind of event on this machine for a while. Its state stays what it is."""
    with watch.changing():
        kind = _current(watch, event).kind
        _clear_shelf(watch, kind)
        for each in {event, events.open_id(watch.database, watch.id, kind) or event}:
            events.update(watch.database, each, shelved_until=time.time() + seconds)
        watch.journal.tell(event, "shelved")


def unshelve(watch: Watch, event: int) -> None:
    """If such an event is open by now, this is its reminder."""
    with watch.changing():
        found = _current(watch, event)
        if _clear_shelf(watch, found.kind) and (still := events.open_id(watch.database, watch.id, found.kind)):
            watch.journal.tell(still, "unshelved")


def _clear_shelf(watch: Watch, kind: str) -> int:
    query = "UPDATE events SET shelved_until = NULL WHERE machine = ? AND kind = ? AND shelved_until IS NOT NULL"
    return watch.database.change(query, watch.id, kind)


def illustrate(watch: Watch, event: int, *, audio: bool) -> None:
    """Store the event's card. That takes too long to do while scoring, and must be done before the model changes."""
    database, judge = watch.database, watch.judge
    lead = database.value("SELECT clip FROM events WHERE id = ? AND drawn = 0", event)
    if lead is None:
        return
    html = None
    try:
        if judge and (stretch := clips.lead(database, event, judge.name)):
            html = event_card(judge.model, stretch, audio=audio)
    finally:  # a card that cannot be drawn is not tried again
        with database.transaction():
            if database.change("UPDATE events SET drawn = 1 WHERE id = ? AND clip = ?", event, lead) and html:
                database.change("INSERT OR REPLACE INTO cards VALUES (?, ?)", event, html.encode())


def mark_normal(watch: Watch, event: int, *, audio: bool) -> None:
    """Teach the model the event's sound, and end the event."""
    with watch.lock:
        found, judge = _current(watch, event), watch.judge
        if found.marked_normal:
            return
        if not found.is_anomaly:
            raise OffkeyError("only a warning or an alarm can be marked as normal")
        if judge is None or watch.status.learned is not None:
            raise OffkeyError("the machine is learning: wait until it has finished")
        if not (sound := clips.of_event(watch.database, event, judge.name)):
            raise OffkeyError("the event's sound is no longer kept: give recordings of it to `offkey update`")
        illustrate(watch, event, audio=audio)
        model = judge.model.update(sound)
        file = watch.versions.save(model, watch.id)
        with watch.changing() as status:
            watch.versions.record(watch.database, watch.id, file, event)
            events.update(watch.database, event, marked_normal=time.time())
            watch.journal.tell(event, "marked_normal")
            if found.ended is None:
                status.evidence = Evidence()
        watch.judge = watch.judge_for(model)


def undo_normal(watch: Watch, event: int) -> None:
    with watch.lock:
        latest = watch.versions.latest(watch.database)
        if not _current(watch, event).marked_normal:
            raise OffkeyError("this event is not marked as normal")
        if not latest or latest[0].event != event or watch.status.learned is not None:
            raise OffkeyError("the model has changed since: on the machine's page, undo the later changes first")
        revert(watch)


def relearn(watch: Watch) -> None:
    """Learn the machine afresh, as after a repair. The earlier model is kept."""
    with watch.lock:
        watch.lesson.forget()
        with watch.changing() as status:
            status.evidence, status.learned = Evidence(), 0.0


def can_revert(watch: Watch) -> bool:
    if watch.status.learned is not None:
        return watch.judge is not None
    return len(watch.versions.latest(watch.database)) + bool(watch.versions.configured) >= 2


def revert(watch: Watch) -> None:
    """Undo the latest change of model, or give up learning again."""
    with watch.lock:
        if not can_revert(watch):
            raise OffkeyError("there is no earlier model")
        if watch.status.learned is not None:
            with watch.changing() as status:
                status.learned = None
            watch.lesson.forget()
            return
        undone, *earlier = watch.versions.latest(watch.database)
        judge = watch.judge_for(watch.versions.load(earlier))
        with watch.changing() as status:
            watch.database.change("UPDATE models SET undone = ? WHERE id = ?", time.time(), undone.id)
            if undone.event and (found := events.get(watch.database, undone.event)):
                events.update(watch.database, found.id, marked_normal=None)
                if _ended_by_marking(watch, found) and status.evidence.concern == "healthy":
                    events.update(watch.database, found.id, ended=None)
                    status.evidence = Evidence("alarm" if found.kind == "alarm" else "warning")
                watch.journal.tell(found.id, "undone")
        watch.judge = judge


def _ended_by_marking(watch: Watch, event: Event) -> bool:
    story = [change for _, change in events.changes(watch.database, event.id) if change in ("marked_normal", "ended")]
    return story[-2:] == ["marked_normal", "ended"]
