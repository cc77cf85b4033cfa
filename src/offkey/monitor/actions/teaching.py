"""Changing a machine's model, and taking such a change back."""

import time

from offkey.errors import OffkeyError
from offkey.monitor.describing import draw_card
from offkey.monitor.history import clips, events
from offkey.monitor.history.events import Event
from offkey.monitor.status import Status
from offkey.monitor.watch import Watch


def mark_normal(watch: Watch, event: int, *, audio: bool) -> None:
    """Teach the model the event's sound, and end the event."""
    with watch.lock:
        found, judge = events.existing(watch.database, event), watch.judge
        if found.marked_normal:
            return
        if found.topic not in ("sound", "shift"):
            raise OffkeyError("only a warning or an alarm can be marked as normal")
        if judge is None:
            raise OffkeyError("the machine is learning: wait until it has finished")
        if not (sound := clips.of_event(watch.database, event, judge.name)):
            raise OffkeyError("none of the event's sound is kept: give recordings of it to `offkey update`")
        draw_card(watch.database, judge, event, audio=audio)
        with watch.models.adopting(judge.model.update(sound), event) as status:
            events.update(watch.database, event, marked_normal=time.time())
            watch.journal.tell(event, "marked_normal")
            if found.ended is None:
                status.tracker, ended = status.tracker.accepted("shift" if found.topic == "shift" else "sound")
                watch.journal.follow(status, ended)


def undo_normal(watch: Watch, event: int) -> None:
    with watch.lock:
        latest = watch.models.versions.latest(watch.database)
        if not events.existing(watch.database, event).marked_normal:
            raise OffkeyError("this event is not marked as normal")
        if not latest or latest[0].event != event or watch.status.learning:
            raise OffkeyError("the model has changed since: on the machine's page, undo the later changes first")
        revert(watch)


def relearn(watch: Watch) -> None:
    """Learn the machine afresh, as after a repair. The earlier model is kept."""
    with watch.lock:
        watch.learner.begin()


def can_revert(watch: Watch) -> bool:
    if watch.status.learning:
        return watch.models.judge is not None
    versions = watch.models.versions
    return len(versions.latest(watch.database)) + bool(versions.configured) >= 2


def revert(watch: Watch) -> None:
    """Undo the latest change of model, or give up learning again."""
    with watch.lock:
        if not can_revert(watch):
            raise OffkeyError("there is no earlier model")
        if watch.status.learning:
            watch.learner.stop()
            return
        versions = watch.models.versions
        undone, *earlier = versions.latest(watch.database)
        model = versions.load(earlier)
        assert model
        with watch.models.switching_to(model) as status:
            watch.database.change("UPDATE models SET undone = ? WHERE id = ?", time.time(), undone.id)
            if undone.event and (found := events.get(watch.database, undone.event)):
                _unmark(watch, status, found)


def _unmark(watch: Watch, status: Status, event: Event) -> None:
    """If marking ended the event, it opens again, unless another has taken its place."""
    events.update(watch.database, event.id, marked_normal=None)
    story = [each.change for each in events.changes(watch.database, event.id)]
    ended_by_marking = [each for each in story if each in ("marked_normal", "ended")][-2:] == ["marked_normal", "ended"]
    if ended_by_marking and not watch.journal.open_event(event.topic):
        events.update(watch.database, event.id, ended=None)
        status.tracker = status.tracker.opened(
            "alarm" if event.kind == "alarm" else "warning",
            event.began.timestamp(),
            "shift" if event.topic == "shift" else "sound",
        )
    watch.journal.tell(event.id, "undone")
