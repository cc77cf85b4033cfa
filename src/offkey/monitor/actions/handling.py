"""Acknowledging, shelving and closing an event. None of it teaches the model that a sound is normal."""

import re
import time

from offkey.errors import OffkeyError
from offkey.judging.episodes import sentence
from offkey.monitor.describing import optional
from offkey.monitor.history import clips, events
from offkey.monitor.history.events import Event
from offkey.monitor.history.remarks import NOBODY, Remark
from offkey.monitor.status import Status
from offkey.monitor.watch import Watch
from offkey.text import duration
from offkey.tuning.naming import with_named_fault

_NO_FAULT = re.compile(r"(nothing|no fault|no problem|false alarm)\b|(none|normal|ok|n/a|-)\W*$", re.IGNORECASE)


def acknowledge(watch: Watch, event: int, remark: Remark = NOBODY) -> None:
    """Sent again, it is logged only if it says something new."""
    with watch.journal.changing():
        found = events.existing(watch.database, event)
        if not found.acknowledged:
            events.update(watch.database, event, acknowledged=time.time(), acknowledged_by=remark.by)
        elif remark.by in ("", found.acknowledged_by) and remark.note in ("", found.note):
            return
        watch.journal.tell(event, "acknowledged", remark=remark)


def add_note(watch: Watch, event: int, remark: Remark) -> None:
    if not remark.note:
        raise OffkeyError("write a note first")
    with watch.journal.changing():
        watch.journal.tell(event, "noted", remark=remark)


def shelve(watch: Watch, event: int, seconds: float, remark: Remark = NOBODY) -> None:
    """Send no notices about this event for a while, unless it gets worse."""
    with watch.journal.changing():
        if events.existing(watch.database, event).ended:
            raise OffkeyError("this event has ended, so there is nothing to shelve")
        events.update(watch.database, event, shelved_until=time.time() + seconds)
        watch.journal.tell(event, "shelved", f"For {duration(seconds)}.", remark)


def unshelve(watch: Watch, event: int, remark: Remark = NOBODY) -> None:
    """This is also the event's reminder."""
    with watch.journal.changing():
        if until := events.existing(watch.database, event).shelved_until:
            events.update(watch.database, event, shelved_until=None)
            watch.journal.tell(
                event, "unshelved", "Its time was up." if until.timestamp() <= time.time() else "", remark
            )


def close(watch: Watch, event: int, finding: str, remark: Remark = NOBODY) -> None:
    """Record what was found, and end a warning or an alarm. If its sound goes on, that raises a new one.

    Any other event ends only with its cause: a dead microphone must not look healthy even for a minute.
    """
    with watch.lock:
        found = events.existing(watch.database, event)
        ends, is_news = found.is_anomaly and not found.ended, finding not in ("", found.finding)
        if not (ends or is_news or remark.note not in ("", found.note)):
            return
        with watch.journal.changing() as status:
            events.update(watch.database, event, finding=finding or found.finding)
            watch.journal.tell(event, "closed", sentence(f"found: {finding.rstrip('.')}") if finding else "", remark)
            if ends:
                end_by_hand(watch, status, found)
        if is_news and not _NO_FAULT.match(finding):
            with optional("keep the name of a fault"):
                _name_fault(watch, found, finding, remark)


def _name_fault(watch: Watch, event: Event, name: str, remark: Remark) -> None:
    """So that later sound can be said to be like it. Scores stay as they are."""
    if (judge := watch.judge) is None or not (sound := clips.of_event(watch.database, event.id, judge.name)):
        return
    if named := with_named_fault(judge.model, judge.name, name, sound, event.began.astimezone().date()):
        watch.models.adopt(named, "named_fault", remark, event=event.id, detail=name)


def end_by_hand(watch: Watch, status: Status, event: Event) -> None:
    """Of an open warning or alarm. The evidence for it goes too."""
    if event.topic == "anchor":  # nobody has called the change normal, so it must not be learned now
        watch.refiner.abandon(status)
        return
    status.tracker, ended = status.tracker.accepted(event.sound_topic)
    watch.journal.follow(status, ended)
