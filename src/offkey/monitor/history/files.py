"""How far each watched file has been heard, so that no sound is scored twice."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from offkey.monitor.history.database import Database


@dataclass(frozen=True, slots=True)
class Bookmark:
    name: str
    fingerprint: int  # of its first segment: a recorder may use one name again for new sound
    heard: float  # seconds
    stamp: str | None = None  # its size and modification time, once all of it has been heard


def is_done(database: Database, machine: int, name: str, stamp: str) -> bool:
    return bool(
        database.value("SELECT 1 FROM files WHERE machine = ? AND name = ? AND stamp = ?", machine, name, stamp)
    )


def heard_until(
    database: Database, machine: int, name: str, fingerprint: int, stamp: str, exists: Callable[[str], bool]
) -> float | None:
    """Seconds of this sound that have been heard, under this name or before the file was moved."""
    query = "SELECT heard FROM files WHERE machine = ? AND name = ? AND fingerprint = ?"
    if (heard := database.value(query, machine, name, fingerprint)) is not None:
        return float(heard)
    query = "SELECT id, name, heard FROM files WHERE machine = ? AND fingerprint = ? AND stamp = ? LIMIT 100"
    for file, old_name, heard in database.rows(query, machine, fingerprint, stamp):
        if not exists(old_name):
            database.change("UPDATE OR REPLACE files SET name = ? WHERE id = ?", name, file)
            return float(heard)
    return None


def save(database: Database, machine: int, mark: Bookmark) -> int:
    database.change(
        """INSERT INTO files (machine, stored, name, fingerprint, heard, stamp) VALUES (?, ?, ?, ?, ?, ?)
        ON CONFLICT (machine, name) DO UPDATE SET
        stored = excluded.stored, fingerprint = excluded.fingerprint, heard = excluded.heard, stamp = excluded.stamp""",
        *(machine, time.time(), mark.name, mark.fingerprint, mark.heard, mark.stamp),
    )
    return int(database.value("SELECT id FROM files WHERE machine = ? AND name = ?", machine, mark.name))


def forget_gone(database: Database, machine: int, exists: Callable[[str], bool]) -> None:
    """Forget files that have left the folder, once their scores have expired."""
    oldest = database.value("SELECT stored FROM scores ORDER BY id LIMIT 1") or 0
    rows = database.rows("SELECT id, name FROM files WHERE machine = ? AND stored < ?", machine, oldest - 1)
    gone = [file for file, name in rows if not exists(name)]
    with database.transaction():
        for file in gone:
            database.change("DELETE FROM files WHERE id = ?", file)
