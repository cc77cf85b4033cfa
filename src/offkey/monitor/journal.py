"""Turning the changes in one machine's status into events and notices. It runs within the caller's transaction."""

import json
import time
from dataclasses import dataclass
from typing import Any

from offkey.datasets.reading import Stretch
from offkey.explanation.explanation import explain_stretch
from offkey.model.model import Model
from offkey.model.rows import Row
from offkey.monitor.config import Kind
from offkey.monitor.history import clips, events
from offkey.monitor.history.database import Database
from offkey.monitor.history.events import Change
from offkey.monitor.history.outbox import Notice, Outbox
from offkey.monitor.status import Status
from offkey.pictures.pages import readable


@dataclass(frozen=True)
class Cause:
    """The segment behind a change."""

    row: Row
    file: str | None
    clip: tuple[int, bytes] | None = None  # its sample rate and packed sound, if it is anomalous
    text: str = ""
    explanation: str | None = None  # as JSON

    @classmethod
    def anomalous(cls, row: Row, file: str | None, stretch: Stretch, model: Model, *, explain: bool) -> "Cause":
        clip = stretch.sample_rate, clips.pack(stretch)
        if not explain:
            return cls(row, file, clip)
        found = explain_stretch(model, stretch)
        return cls(row, file, clip, readable(found.text), json.dumps(found.to_dict() | {"file": file}))


class Journal:
    def __init__(self, database: Database, machine: int, outbox: Outbox, public_url: str | None) -> None:
        self._database, self._machine, self._outbox, self._public_url = database, machine, outbox, public_url
        self.told: list[Notice] = []  # for the caller to log, once they are committed

    def write(self, before: Status, after: Status, cause: Cause | None) -> None:
        when = after.time if cause and after.time else time.time()
        for old, new in zip(before.open_kinds, after.open_kinds, strict=True):
            if old == new:
                continue
            event = old and events.open_id(self._database, self._machine, old)
            if event and (old, new) == ("warning", "alarm"):
                self._escalate(event, cause)
                continue
            if event:
                # Ended by a person, it still lasted only as long as its sound, which may be hours behind the clock.
                self.end(event, after.time if after.time and old in ("warning", "alarm") else when)
            if new and not events.open_id(self._database, self._machine, new):  # an undo opens its old event again
                self._begin(new, when, after.note, cause)
        if cause and (concern := after.open_kinds[0]) == before.open_kinds[0]:
            self._collect(concern and events.open_id(self._database, self._machine, concern), after, cause)
        if after.state != before.state:
            self._database.insert("states", machine=self._machine, stored=time.time(), time=when, state=after.state)
        self._database.change("UPDATE machines SET status = ? WHERE id = ?", after.model_dump_json(), self._machine)

    def _begin(self, kind: Kind, when: float, note: str, cause: Cause | None) -> None:
        columns: dict[str, Any] = {"text": f"{note[:1].upper()}{note[1:]}."}
        if cause:
            columns |= {"file": cause.file, "start": cause.row.start}
        shelf = events.shelved_until(self._database, self._machine, kind)
        event = self._database.insert(
            "events", machine=self._machine, stored=time.time(), kind=kind, began=when, shelved_until=shelf, **columns
        )
        if cause and kind in ("warning", "alarm"):
            clips.claim_loose(self._database, self._machine, event)
            self._explain(event, cause)
        self.tell(event, "began")

    def _escalate(self, event: int, cause: Cause | None) -> None:
        """Whoever acknowledged or shelved the warning has not yet seen an alarm."""
        shelf = events.shelved_until(self._database, self._machine, "alarm")
        events.update(self._database, event, kind="alarm", acknowledged=None, shelved_until=shelf)
        if cause:
            self._explain(event, cause)
        self.tell(event, "escalated")

    def _explain(self, event: int, cause: Cause) -> None:
        clip = cause.clip and clips.add(self._database, self._machine, event, *cause.clip)
        words = {"text": cause.text, "explanation": cause.explanation}
        events.update(self._database, event, clip=clip, drawn=0, file=cause.file, start=cause.row.start, **words)
        self._note_peak(event, cause)

    def _note_peak(self, event: int, cause: Cause) -> None:
        self._database.change("UPDATE events SET peak = max(coalesce(peak, 0), ?) WHERE id = ?", cause.row.score, event)

    def _collect(self, event: int | None, status: Status, cause: Cause) -> None:
        """Keep anomalous sound while it is part of an event, or may yet become one."""
        if cause.clip and event:
            self._note_peak(event, cause)
        if cause.clip and not (event and clips.count(self._database, event) >= clips.FOR_EVENT):
            clips.add(self._database, self._machine, event, *cause.clip)
        elif not event and not any(status.evidence.towards_warning):
            clips.forget_loose(self._database, self._machine)

    def end(self, event: int, when: float) -> None:
        self._database.change(
            "UPDATE events SET stored = ?, ended = max(began, ?) WHERE id = ?", time.time(), when, event
        )
        self.tell(event, "ended")

    def tell(self, event: int, change: Change) -> None:
        self._database.insert("changes", event=event, time=time.time(), change=change)
        found = events.get(self._database, event)
        assert found
        notice = Notice.about(found, change, self._public_url)
        self.told.append(notice)
        if change == "shelved" or not events.shelved_until(self._database, self._machine, found.kind):
            self._outbox.post(notice)
