"""The sound of events: to listen to, to explain, and to learn from if it turns out to be normal."""

import sqlite3
import zlib

import numpy as np

from offkey.datasets.reading import Stretch
from offkey.datasets.recording import Recording
from offkey.monitor.history.database import Database

BEFORE_EVENT, FOR_EVENT = 10, 16  # the most segments kept


def keep_in_memory(database: Database) -> None:
    """From now on no clip reaches the disk: a temporary table hides the stored one."""
    database.rows(
        "CREATE TEMP TABLE clips (id INTEGER PRIMARY KEY AUTOINCREMENT, machine, event, sample_rate, samples BLOB)"
    )
    # Clear of the ids of stored clips, which earlier events still name.
    database.change("INSERT INTO temp.sqlite_sequence SELECT 'clips', max(coalesce(max(clip), 0), 1 << 40) FROM events")


def pack(stretch: Stretch) -> bytes:
    return zlib.compress(stretch.samples.astype("<f4").tobytes(), 1)


def add(database: Database, machine: int, event: int | None, sample_rate: int, packed: bytes) -> int:
    clip = database.insert("clips", machine=machine, event=event, sample_rate=sample_rate, samples=packed)
    if event is None:
        forget_loose(database, machine, but=BEFORE_EVENT)
    return clip


def forget_loose(database: Database, machine: int, but: int = 0) -> None:
    """Of the clips that belong to no event, keep only the latest few."""
    loose = "SELECT id FROM clips WHERE event IS NULL AND machine = ? ORDER BY id DESC LIMIT -1 OFFSET ?"
    database.change(f"DELETE FROM clips WHERE id IN ({loose})", machine, but)


def claim_loose(database: Database, machine: int, event: int) -> None:
    database.change("UPDATE clips SET event = ? WHERE event IS NULL AND machine = ?", event, machine)


def count(database: Database, event: int) -> int:
    return int(database.value("SELECT count(*) FROM clips WHERE event = ?", event))


def of_event(database: Database, event: int, machine: str) -> list[Recording]:
    """`machine` is the name that the model knows."""
    rows = database.rows("SELECT sample_rate, samples FROM clips WHERE event = ? ORDER BY id", event)
    return [_recording(row, f"event {event}", machine) for row in rows]


def lead(database: Database, event: int, machine: str) -> Stretch | None:
    """The segment that raised the event."""
    query = "SELECT file, start, sample_rate, samples FROM events JOIN clips ON clips.id = clip WHERE events.id = ?"
    for row in database.rows(query, event):
        recording = _recording(row, row["file"] or "live sound", machine)
        assert recording.samples is not None
        return Stretch(recording, recording.samples[0], row["sample_rate"], row["start"] if row["file"] else 0.0)
    return None


def _recording(row: sqlite3.Row, name: str, machine: str) -> Recording:
    samples = np.frombuffer(zlib.decompress(row["samples"]), "<f4").astype(np.float32)
    return Recording(name, machine, channel=0, samples=samples[None], sample_rate=row["sample_rate"])
