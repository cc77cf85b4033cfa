"""Putting one of a machine's other models to use, and making its events say the same."""

import time

from offkey.errors import OffkeyError
from offkey.monitor.actions.handling import end_by_hand
from offkey.monitor.history import events, remarks
from offkey.monitor.history.events import Event
from offkey.monitor.history.remarks import NOBODY, Remark
from offkey.monitor.status import Status
from offkey.monitor.versions import CONFIGURED, Version
from offkey.monitor.watch import Watch


def use_model(watch: Watch, number: int, remark: Remark = NOBODY) -> None:
    """`number` is the id of an earlier model, or of one that was gone back from."""
    with watch.lock:
        database, versions = watch.database, watch.models.versions
        if not any(each.id == number for each in versions.listed(database)):
            raise OffkeyError(f"{watch.name} has no model {number}")
        before, after = versions.lineage(database), versions.lineage(database, number)
        model = versions.load(after[0].file if after else None)
        assert model
        watch.learner.stop(remark)
        if after == before:
            return
        with watch.models.switching_to(model) as status:
            versions.choose(database, watch.id, after)
            status.went_back = True
            watch.refiner.suit(status)
            for version in before:
                if version not in after and (event := _marked_by(watch, version)):
                    _unmark(watch, status, event, remark)
            for version in reversed(after):
                if version not in before and (event := _marked_by(watch, version)):
                    _mark_again(watch, status, event, remark)
            name = "the configured model" if number == CONFIGURED else f"model {number}"
            remarks.log(database, watch.id, f"Changed to {name}", remark)


def revert(watch: Watch, remark: Remark = NOBODY) -> None:
    """Give up learning again, or else undo the latest change. It never goes a second step: that takes `use_model`."""
    with watch.lock:
        if watch.status.learning:
            stop_learning(watch, remark)
            return
        latest = _latest_change(watch)
        if latest is None or (latest.parent == CONFIGURED and not watch.models.versions.configured):
            raise OffkeyError("there is no earlier model")
        if watch.status.went_back:
            raise OffkeyError("the latest change has been undone already: to go further, name the model")
        use_model(watch, latest.parent, remark)


def stop_learning(watch: Watch, remark: Remark = NOBODY) -> None:
    """Sent twice, it does nothing more."""
    with watch.lock:
        if watch.models.judge is None:
            raise OffkeyError("there is no earlier model")
        watch.learner.stop(remark)


def undoable(watch: Watch, event: int) -> Version | None:
    """The model that learned the event's sound, if nobody has changed it since."""
    latest = _latest_change(watch)
    is_its_own = latest and latest.reason == "marked_normal" and latest.event == event
    return latest if is_its_own and not watch.status.learning else None


def undo_normal(watch: Watch, event: int, remark: Remark = NOBODY) -> None:
    with watch.lock:
        if version := undoable(watch, event):
            use_model(watch, version.parent, remark)
        elif events.existing(watch.database, event).marked_normal:
            raise OffkeyError("the model has changed since: on the machine's page, undo the later changes first")
        else:
            raise OffkeyError("this event is not marked as normal")


def _latest_change(watch: Watch) -> Version | None:
    """Refinements build on whatever came before them, and go with it."""
    return next((each for each in watch.models.versions.lineage(watch.database) if each.reason != "refined"), None)


def _marked_by(watch: Watch, version: Version) -> Event | None:
    return events.get(watch.database, version.event) if version.event and version.reason == "marked_normal" else None


def _story(watch: Watch, event: Event, *changes: str) -> list[str]:
    return [each.change for each in events.changes(watch.database, event.id) if each.change in changes]


def _unmark(watch: Watch, status: Status, event: Event, remark: Remark) -> None:
    """If marking ended the event, it opens again, unless another has taken its place."""
    events.update(watch.database, event.id, marked_normal=None)
    ended_by_marking = _story(watch, event, "marked_normal", "undone", "ended")[-2:] == ["marked_normal", "ended"]
    if ended_by_marking and not watch.journal.open_event(event.topic):
        events.update(watch.database, event.id, ended=None)
        status.tracker = status.tracker.opened(
            "alarm" if event.kind == "alarm" else "warning",
            event.began.timestamp(),
            event.sound_topic,
        )
    watch.journal.tell(event.id, "undone", remark=remark)


def _mark_again(watch: Watch, status: Status, event: Event, remark: Remark) -> None:
    """If it has got worse since, or other sound was left in it, it stays open."""
    story = _story(watch, event, "marked_normal", "partly_normal", "escalated", "worsened")
    if story[-1:] != ["marked_normal"]:
        watch.journal.tell(event.id, "partly_normal", remark=remark)
    elif not event.marked_normal:
        events.update(watch.database, event.id, marked_normal=time.time())
        watch.journal.tell(event.id, "marked_normal", remark=remark)
        if not event.ended:
            end_by_hand(watch, status, event)
