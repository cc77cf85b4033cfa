"""What is added to an event after it has been stored: its sound, its explanation and its card. Any of it may fail."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from offkey.datasets.reading import Stretch
from offkey.explanation.explanation import Explanation, explain_stretch
from offkey.features.talk import has_talk
from offkey.judging.tracker import Tracker
from offkey.model.rows import Row
from offkey.monitor.history import clips, events
from offkey.monitor.history.database import Database
from offkey.monitor.history.events import Topic
from offkey.monitor.history.outbox import Notice
from offkey.monitor.journal import Journal, Origin, awaits_words
from offkey.monitor.models import Judge
from offkey.pictures.cards import event_card
from offkey.text import readable

log = logging.getLogger("offkey.monitor")


@contextmanager
def optional(job: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # whatever it was, the event stands
        log.error("Could not %s: %s: %s", job, type(error).__name__, error)


def describe(journal: Journal, judge: Judge, stretch: Stretch, row: Row, origin: Origin) -> list[Notice]:
    """Follow up the block that stored this segment's row. Give the notices that the segment led to."""
    notices, tracker = journal.told, journal.status.tracker
    unexplained = [each.event.id for each in notices if each.event and awaits_words(each)]
    with optional("keep an event's sound"):
        unexplained += _keep_sound(journal, stretch, row, origin, raised=unexplained)
    explanation = None
    if unexplained or tracker.wants_explanation:
        with optional("explain an event"):
            explanation = explain_stretch(judge.model, stretch)
    if tracker.wants_explanation:
        with optional("follow an alarm's kind of sound"):
            worsened = _check_kind(journal, explanation, origin)
            notices = [*notices, *worsened]
            raised = [each.event.id for each in worsened if each.event]
            unexplained += raised
            if raised:
                _keep_sound(journal, stretch, row, origin, raised)
    if explanation:
        with optional("explain an event"):
            for event in set(unexplained):
                _store_words(journal.database, event, explanation, origin)
    for number, notice in enumerate(notices):
        if awaits_words(notice):
            with optional("add the explanation to a notice"):
                notices[number] = journal.release(notice)
    return notices


def _check_kind(journal: Journal, explanation: Explanation | None, origin: Origin) -> list[Notice]:
    kinds = [change.kind for change in explanation.changes] if explanation else []
    with journal.changing() as status:
        status.tracker, transitions = status.tracker.after_explanation(kinds)
        journal.follow(status, transitions, origin)
    return journal.told


def _store_words(database: Database, event: int, explanation: Explanation, origin: Origin) -> None:
    cause = database.value("SELECT cause FROM events WHERE id = ?", event)
    # Of a shift, the tracker has said all that there is to say.
    words = [cause, explanation.text] if explanation.row.state == "anomalous" or not cause else [cause]
    figures = json.dumps(explanation.to_dict() | {"file": origin.file})
    events.update(database, event, text=readable(" ".join(filter(None, words))), explanation=figures)


def _keep_sound(journal: Journal, stretch: Stretch, row: Row, origin: Origin, raised: list[int]) -> list[int]:
    """While it is part of an event, or may yet become one. Give the event, if that still lacks an explanation."""
    database, tracker = journal.database, journal.status.tracker
    if row.state == "anomalous":  # a fault must not be learned together with a new operating point
        raised = [each for each in raised if each != journal.open_event("operating_point")]
    if row.state not in ("anomalous", "shifted") and not (raised or row.unlearned):
        return []
    place = tracker.clock.rows
    event = raised[0] if raised else journal.open_event(_topic_of(row, tracker))
    if event is None:
        if tracker.is_gathering and (sound := _without_talk(stretch, row)):
            clips.add(database, journal.machine, None, sound, row, origin.file, place)
        return []
    if raised:
        clips.claim_loose(database, journal.machine, event, row.state)
    lead, explanation = database.rows("SELECT clip, explanation FROM events WHERE id = ?", event)[0]
    if lead is not None and not clips.is_wanted(database, event, row.score or 0, place):
        return []
    if not (sound := _without_talk(stretch, row)):
        return []
    with database.transaction():
        clip = clips.add(database, journal.machine, event, sound, row, origin.file, place)
        if lead is None:
            events.update(database, event, clip=clip, drawn=0)
    return [] if explanation else [event]


def _topic_of(row: Row, tracker: Tracker) -> Topic:
    sound = tracker.open.get("sound")
    if row.state == "anomalous" or (sound and sound.grounds != "score"):
        return "sound"
    return "operating_point" if row.unlearned else "shift"


def _without_talk(stretch: Stretch, row: Row) -> Stretch | None:
    """What may be kept of it. Scoring has not searched a normal segment for talk, nor the room's channel."""
    if row.talk or (row.state == "normal" and has_talk(stretch.samples, stretch.sample_rate)):
        return None
    if stretch.room is not None and has_talk(stretch.room, stretch.sample_rate):
        return replace(stretch, room=None)
    return stretch


def draw_card(database: Database, judge: Judge | None, event: int, *, audio: bool) -> None:
    """That takes too long to do while scoring, and must be done before the model changes. It is tried once."""
    for (lead,) in database.rows("SELECT clip FROM events WHERE id = ? AND drawn = 0", event):
        html = None
        with optional("draw an event"):
            if judge and (stretch := clips.lead(database, event, judge.name)):
                html = event_card(judge.model, stretch, audio=audio, name=events.existing(database, event).machine)
        with database.transaction():
            if database.change("UPDATE events SET drawn = 1 WHERE id = ? AND clip IS ?", event, lead) and html:
                database.change("INSERT OR REPLACE INTO cards VALUES (?, ?)", event, html.encode())
