"""One machine's record: its status, its events and their notices, which only ever change together."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from offkey.errors import OffkeyError
from offkey.judging.clock import Place
from offkey.judging.episodes import Transition, sentence
from offkey.monitor.config import Kind
from offkey.monitor.history import clips, events, scores
from offkey.monitor.history.database import Database
from offkey.monitor.history.events import Change, Topic
from offkey.monitor.history.outbox import Notice, Outbox
from offkey.monitor.history.remarks import NOBODY, Remark
from offkey.monitor.status import Status

_WAIT_FOR_WORDS = 5.0  # seconds that a notice waits for its explanation, before it goes in plain words
_NEWS = ("began", "escalated", "worsened")

log = logging.getLogger("offkey.monitor")


class MachineChanged(OffkeyError):
    """Work on a machine outlasted its watch."""


@dataclass(frozen=True)
class Origin:
    """The segment that brought a change about."""

    file: str | None = None
    start: float | None = None
    score: float | None = None


def awaits_words(notice: Notice) -> bool:
    return notice.change in _NEWS and bool(notice.event and notice.event.is_anomaly)


class Journal:
    """Threads may read `status` at any time. All methods but `changing` and `release` run within its block."""

    def __init__(self, database: Database, name: str, outbox: Outbox) -> None:
        self.database, self._outbox = database, outbox
        self.lock = threading.RLock()
        database.change("INSERT OR IGNORE INTO machines (name, status) VALUES (?, '{}')", name)
        self.machine, stored = database.rows("SELECT id, status FROM machines WHERE name = ?", name)[0]
        self.status = Status.model_validate_json(stored)
        self.told: list[Notice] = []  # in the latest block
        self._closed = False

    def close(self) -> None:
        """Its machine was removed, or has a new journal, whose status this one would overwrite."""
        self._closed = True

    @contextmanager
    def changing(self) -> Iterator[Status]:
        """Give a copy of the status to change. It counts only once it is stored, with the block's other changes."""
        with self.lock:
            if self._closed:
                raise MachineChanged("the machine was changed or removed meanwhile")
            status, self.told = self.status.model_copy(), []
            status.refinement = status.refinement and status.refinement.model_copy()
            with self.database.transaction():
                yield status
                self._store(self.status, status)
            self.status = status
            for notice in self.told:
                if not awaits_words(notice):
                    _log(notice)

    def _store(self, before: Status, after: Status) -> None:
        database, now = self.database, time.time()
        if after.state != before.state:
            by_sound = after.tracker.clock.rows > before.tracker.clock.rows
            when = after.time if by_sound and after.time else now
            database.insert("states", machine=self.machine, stored=now, time=when, state=after.state)
        if before.tracker.is_gathering and not after.tracker.is_gathering:
            clips.forget_loose(database, self.machine)
        if after.tracker.trend != before.tracker.trend:
            self._note_trend(after)
        stored = after.model_dump_json(exclude_defaults=True)
        database.change("UPDATE machines SET status = ? WHERE id = ?", stored, self.machine)

    def open_event(self, topic: Topic) -> int | None:
        return events.open_id(self.database, self.machine, topic)

    def follow(self, status: Status, transitions: Iterable[Transition], origin: Origin | None = None) -> None:
        """Make the events say what the tracker says. `status` already holds the tracker that gave these."""
        for transition in transitions:
            episode, change = transition.episode, transition.change
            event = self.open_event(episode.topic)
            if episode.ended:
                if event:
                    self.end(event, self._time_of(episode.ended, status))
                continue
            began = self._time_of(episode.began, status)
            event = event or self._insert(episode.topic, episode.kind, began)
            if change == "escalated":  # whoever shelved the warning has not yet seen an alarm
                self._end_shelf(event, "It has become an alarm.")
                events.update(self.database, event, kind=episode.kind, began=began)
            self._announce(event, transition, status, origin or Origin())

    def _announce(self, event: int, transition: Transition, status: Status, origin: Origin) -> None:
        """In plain words, and without sound: both are added once this is safe."""
        text = transition.text or f"An unusual sound, with a score of {origin.score or 0:.1f}."
        place = {"file": origin.file, "start": origin.start, "clip": None}
        events.update(self.database, event, cause=transition.text, text=text, acknowledged=None, **place)
        if transition.episode.topic == "sound":
            self.note_score(origin.score)
            self._note_trend(status)
        self.tell(event, transition.change, transition.text if transition.change == "worsened" else "")

    def note_score(self, score: float | None) -> None:
        if score is not None and (event := self.open_event("sound")):
            self.database.change("UPDATE events SET peak = max(coalesce(peak, ?1), ?1) WHERE id = ?2", score, event)

    def _note_trend(self, status: Status) -> None:
        trend = status.tracker.trend
        status.trend_since = self._time_of(trend.since, status) if trend else None
        if trend and (event := self.open_event("sound")):
            events.update(self.database, event, trend=trend.direction, trend_since=status.trend_since)

    def _time_of(self, place: Place, status: Status) -> float:
        """Sound without a time of its own goes by when it was scored."""
        if place.time is not None:
            return place.time
        later_rows = max(status.tracker.clock.rows - 1 - place.row, 0)
        stored = None if status.learning else scores.time_before(self.database, self.machine, later_rows)
        return stored or status.time or time.time()

    def begin_warning(self, topic: Topic, began: float, text: str) -> None:
        """Of something that the tracker does not follow."""
        event = self._insert(topic, "warning", began, text)
        events.update(self.database, event, cause=text)
        self.tell(event, "began")

    def begin_silence(self, status: Status, since: float, cause: str) -> None:
        status.silence, status.level = cause, None
        if event := self.open_event("source"):
            events.update(self.database, event, text=sentence(cause))
        else:
            self.tell(self._insert("source", "no_data", since, sentence(cause)), "began")

    def end_silence(self, status: Status) -> None:
        if status.silence and (event := self.open_event("source")):
            self.end(event, time.time())
        status.silence = ""

    def _insert(self, topic: Topic, kind: Kind, began: float, text: str = "") -> int:
        columns = {"topic": topic, "kind": kind, "began": began, "text": text}
        return self.database.insert("events", machine=self.machine, stored=time.time(), **columns)

    def end(self, event: int, when: float) -> None:
        self._end_shelf(event, "The shelf ended with its event.")
        self.database.change(
            "UPDATE events SET stored = ?, ended = max(began, ?), trend = NULL, trend_since = NULL WHERE id = ?",
            *(time.time(), when, event),
        )
        self.tell(event, "ended")

    def reopen(self, status: Status, event: int, cause: str, remark: Remark) -> None:
        """`status` already holds a tracker in which it is open."""
        events.update(self.database, event, ended=None)
        self._note_trend(status)
        self.tell(event, "reopened", cause, remark)

    def _end_shelf(self, event: int, cause: str) -> None:
        """Without a reminder, since a notice of the cause follows."""
        query = "UPDATE events SET shelved_until = NULL WHERE id = ? AND shelved_until IS NOT NULL"
        if self.database.change(query, event):
            self.database.insert("changes", event=event, time=time.time(), change="unshelved", detail=cause)

    def tell(self, event: int, change: Change, detail: str = "", remark: Remark = NOBODY) -> None:
        entry = {"change": change, "detail": detail, "person": remark.by, "note": remark.note}
        if remark.note:
            events.update(self.database, event, note=remark.note)
        found = events.existing(self.database, event)
        self.database.insert("changes", event=event, time=time.time(), **entry)
        notice = Notice.about(found, change).model_copy(update={"by": remark.by, "note": remark.note})
        self.told.append(notice)
        self._outbox.post(notice, hold=_WAIT_FOR_WORDS if awaits_words(notice) else 0.0)

    def release(self, notice: Notice) -> Notice:
        """Let a notice that awaits words go, with those that its event has now."""
        assert notice.event
        event = events.get(self.database, notice.event.id) or notice.event
        worded = notice.model_copy(update={"event": event, "text": event.text})
        _log(worded)
        self._outbox.release(worded)
        return worded


def _log(notice: Notice) -> None:
    log.info("%s%s", notice.title, f". {notice.text}" if notice.change in _NEWS else "")
