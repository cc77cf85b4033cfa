"""How far each watched file has been heard, so that no sound is scored twice, and which files are damaged."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from pydantic import BaseModel, Field

from offkey.monitor.history.database import Database


@dataclass(frozen=True, slots=True)
class Bookmark:
    name: str
    heard: float  # seconds
    fingerprint: int  # of the sound that was heard: a recorder may use one name again for new sound
    checked: int | None  # the samples in the fingerprint; None for those of the first segment
    stamp: str | None = None  # its size and modification time, once all of it has been heard
    problem: str | None = None  # why all or part of it could not be read


class DamagedFile(BaseModel):
    file: str = Field(description="Below the watched folder.")
    problem: str = Field(description="Why all or part of it could not be read.")
    time: datetime = Field(description="When the monitor read it.")


def is_done(database: Database, machine: int, name: str, stamp: str) -> bool:
    return bool(
        database.value("SELECT 1 FROM files WHERE machine = ? AND name = ? AND stamp = ?", machine, name, stamp)
    )


def resume(
    database: Database,
    machine: int,
    name: str,
    stamp: str,
    fingerprint: Callable[[int | None], int | None],
    exists: Callable[[str], bool],
) -> float:
    """Seconds of this file's sound that have been heard, under this name or before the file was moved.

    `fingerprint` gives that of so many of its samples.
    """
    for row in database.rows("SELECT * FROM files WHERE machine = ? AND name = ?", machine, name):
        if fingerprint(row["checked"]) == row["fingerprint"]:
            return float(row["heard"])
    alike = "FROM files WHERE machine = ? AND stamp = ?"
    for (checked,) in database.rows(f"SELECT DISTINCT checked {alike}", machine, stamp):
        query = f"SELECT id, name, heard {alike} AND checked IS ? AND fingerprint = ? LIMIT 100"
        for file, old_name, heard in database.rows(query, machine, stamp, checked, fingerprint(checked)):
            if not exists(old_name):
                database.change("UPDATE OR REPLACE files SET name = ? WHERE id = ?", name, file)
                return float(heard)
    return 0.0


def save(database: Database, machine: int, mark: Bookmark) -> int:
    """Give the file's id."""
    database.change(
        """INSERT INTO files (machine, stored, name, heard, fingerprint, checked, stamp, problem)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (machine, name) DO UPDATE SET
        stored = excluded.stored, heard = excluded.heard, fingerprint = excluded.fingerprint,
        checked = excluded.checked, stamp = excluded.stamp, problem = excluded.problem""",
        *(machine, time.time(), mark.name, mark.heard, mark.fingerprint, mark.checked, mark.stamp, mark.problem),
    )
    return int(database.value("SELECT id FROM files WHERE machine = ? AND name = ?", machine, mark.name))


def restamp(database: Database, machine: int, name: str, stamp: str) -> None:
    database.change("UPDATE files SET stamp = ? WHERE machine = ? AND name = ?", stamp, machine, name)


def damaged(database: Database, machine: int, limit: int) -> list[DamagedFile]:
    """The latest first."""
    query = "SELECT name, problem, stored FROM files WHERE machine = ? AND problem IS NOT NULL ORDER BY stored DESC"
    return [
        DamagedFile(file=name, problem=problem, time=datetime.fromtimestamp(stored, UTC))
        for name, problem, stored in database.rows(f"{query} LIMIT ?", machine, limit)
    ]


def forget_gone(database: Database, machine: int, exists: Callable[[str], bool]) -> None:
    """Forget files that have left the folder, once their scores have expired."""
    oldest = database.value("SELECT stored FROM scores ORDER BY id LIMIT 1") or 0
    rows = database.rows("SELECT id, name FROM files WHERE machine = ? AND stored < ?", machine, oldest - 1)
    gone = [file for file, name in rows if not exists(name)]
    with database.transaction():
        for file in gone:
            database.change("DELETE FROM files WHERE id = ?", file)
