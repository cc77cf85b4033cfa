"""The sound of events: to listen to, to explain, and to learn from if it turns out to be normal."""

import sqlite3
import zlib
from dataclasses import replace
from statistics import median

import numpy as np

from offkey.arrays import Floats
from offkey.datasets.reading import Stretch
from offkey.datasets.recording import Recording
from offkey.datasets.signals import parse_operating_point, point_as_text
from offkey.model.rows import Row
from offkey.monitor.history.database import Database
from offkey.monitor.history.scores import as_time

BEFORE_EVENT, FOR_EVENT = 10, 32  # the most segments kept
ROOM_CHANNEL = 1  # of the sound that the monitor keeps, whichever channels it came from

_LATEST = 8  # clips of an event that never make way: it is the present sound that must stop alarming
_LONGEST_STRIDE = 30  # segments between two clips of a long and steady event. Storing one costs more than scoring it
_OTHER_SCORE = 1.25  # times the latest clips' scores: the sound has changed


def keep_in_memory(database: Database) -> None:
    """From now on no clip reaches the disk: a temporary table hides the stored one."""
    columns = "machine, event, sample_rate, samples BLOB, channels, state, file, start, time"
    columns += ", place, score, description, learned_by, operating_point, running"
    database.rows(f"CREATE TEMP TABLE clips (id INTEGER PRIMARY KEY AUTOINCREMENT, {columns})")
    # Clear of the ids of stored clips, which earlier events still name.
    database.change("INSERT INTO temp.sqlite_sequence SELECT 'clips', max(coalesce(max(clip), 0), 1 << 40) FROM events")


def channels_of(stretch: Stretch) -> Floats:
    """(channels, samples): the machine's, and then the room's if there is one."""
    return np.stack([stretch.samples] if stretch.room is None else [stretch.samples, stretch.room])


def as_recording(name: str, channels: Floats, sample_rate: int, machine: str | None = None) -> Recording:
    room = ROOM_CHANNEL if len(channels) > 1 else None
    return Recording(name, machine, channel=0, room_channel=room, samples=channels, sample_rate=sample_rate)


def add(
    database: Database, machine: int, event: int | None, stretch: Stretch, row: Row, file: str | None, place: int
) -> int:
    """`place` counts the machine's segments."""
    channels = channels_of(stretch)
    clip = database.insert(
        "clips",
        machine=machine,
        event=event,
        sample_rate=stretch.sample_rate,
        samples=zlib.compress(channels.astype("<f4").tobytes(), 1),
        channels=len(channels),
        time=stretch.time and stretch.time.timestamp(),
        state=row.state,
        score=row.score,
        place=place,
        file=file,
        start=stretch.start,
        operating_point=point_as_text(stretch.recording.operating_point),
        running=stretch.recording.running,
    )
    if event is None:
        forget_loose(database, machine, but=BEFORE_EVENT)
    else:
        _thin(database, event)
    return clip


def is_wanted(database: Database, event: int, score: float, place: int) -> bool:
    """Every segment at first, and then ever fewer, but any whose score shows that the sound has changed."""
    kept = database.rows("SELECT place, coalesce(score, 0) AS score FROM clips WHERE event = ? ORDER BY id", event)
    if len(kept) < FOR_EVENT:
        return True
    stride = min((place - kept[0]["place"]) // FOR_EVENT, _LONGEST_STRIDE)
    usual = median(each["score"] for each in kept[-_LATEST:])
    has_changed = score > 1 and score > _OTHER_SCORE * usual
    return has_changed or place - kept[-1]["place"] >= stride


def _thin(database: Database, event: int) -> None:
    """Those go whose neighbours lie closest together, in time and in score, so that the rest span the whole event."""
    query = "SELECT id, place, max(coalesce(score, 1), 1) FROM clips WHERE event = ? ORDER BY id"
    lead = database.value("SELECT clip FROM events WHERE id = ?", event)
    while len(kept := database.rows(query, event)) > FOR_EVENT:
        ids, places, scores = np.array(kept[:-_LATEST], float).T
        steps = np.diff(places) / max(np.ptp(places), 1) + np.abs(np.diff(np.log(scores))) / _LATEST
        gaps = np.where(ids[1:-1] == lead, np.inf, steps[:-1] + steps[1:])
        database.change("DELETE FROM clips WHERE id = ?", int(ids[1 + gaps.argmin()]))


def forget_loose(database: Database, machine: int, but: int = 0) -> None:
    """Of the clips that belong to no event, keep only the latest few."""
    loose = "SELECT id FROM clips WHERE event IS NULL AND machine = ? ORDER BY id DESC LIMIT -1 OFFSET ?"
    database.change(f"DELETE FROM clips WHERE id IN ({loose})", machine, but)


def claim_loose(database: Database, machine: int, event: int, state: str) -> None:
    query = "UPDATE clips SET event = ? WHERE event IS NULL AND machine = ? AND state = ?"
    database.change(query, event, machine, state)


def count(database: Database, event: int) -> int:
    return int(database.value("SELECT count(*) FROM clips WHERE event = ?", event))


def of_event(database: Database, event: int, machine: str) -> list[Recording]:
    """`machine` is the name that the model knows."""
    rows = database.rows("SELECT * FROM clips WHERE event = ? ORDER BY id", event)
    return [_recording(row, f"event {event}", machine) for row in rows]


def lead(database: Database, event: int, machine: str) -> Stretch | None:
    """The segment that the event's card shows."""
    return get(database, database.value("SELECT clip FROM events WHERE id = ?", event), machine)


def get(database: Database, clip: int | None, machine: str) -> Stretch | None:
    for row in database.rows("SELECT * FROM clips WHERE id = ?", clip):
        recording = _recording(row, row["file"] or "live sound", machine)
        assert recording.samples is not None
        samples, *room = recording.samples
        start, time = row["start"] if row["file"] else 0.0, as_time(row["time"])
        return Stretch(
            recording, samples, row["sample_rate"], start, time and time.astimezone(), room=room[0] if room else None
        )
    return None


def _recording(row: sqlite3.Row, name: str, machine: str) -> Recording:
    samples = np.frombuffer(zlib.decompress(row["samples"]), "<f4").astype(np.float32)
    recording = as_recording(name, samples.reshape(row["channels"], -1), row["sample_rate"], machine)
    running = None if row["running"] is None else bool(row["running"])
    return replace(recording, operating_point=parse_operating_point(row["operating_point"]), running=running)
