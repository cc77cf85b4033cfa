"""From schema 1 to the layout of `schema.sql`, within the caller's transaction."""

import json
import sqlite3
from typing import Any

from offkey.monitor.status import Progress, Status

# Schema 1 knew a [[notify]] only by its number, so the first configuration that is used after it has to say whose.
BY_POSITION = "[[notify]] number "

_TOPIC = """CASE {kind}
    WHEN 'sensor_fault' THEN 'sensor' WHEN 'stopped' THEN 'stop' WHEN 'no_data' THEN 'source' ELSE 'sound' END"""
_STATEMENTS = f"""
    ALTER TABLE files ADD COLUMN checked INTEGER;
    ALTER TABLE files ADD COLUMN problem TEXT;
    DROP INDEX files_by_sound;
    CREATE INDEX files_by_stamp ON files (machine, stamp, checked, fingerprint);
    CREATE INDEX damaged_files ON files (machine, stored) WHERE problem IS NOT NULL;

    ALTER TABLE hours ADD COLUMN shifted INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE hours ADD COLUMN disturbed INTEGER NOT NULL DEFAULT 0;
    CREATE TABLE levels (machine INTEGER NOT NULL, time REAL, seconds REAL NOT NULL, level REAL NOT NULL);
    CREATE INDEX levels_of_machine ON levels (machine);

    ALTER TABLE events ADD COLUMN topic TEXT NOT NULL DEFAULT 'sound';
    ALTER TABLE events ADD COLUMN cause TEXT NOT NULL DEFAULT '';
    ALTER TABLE events ADD COLUMN trend TEXT;
    ALTER TABLE events ADD COLUMN trend_since REAL;
    UPDATE events SET topic = {_TOPIC.format(kind="kind")};
    UPDATE events SET trend = 'steady', trend_since = began WHERE topic = 'sound' AND ended IS NULL;
    DROP INDEX events_of_machine;
    CREATE INDEX events_of_machine ON events (machine, began);
    CREATE INDEX events_in_time ON events (began);
    ALTER TABLE changes ADD COLUMN detail TEXT NOT NULL DEFAULT '';

    ALTER TABLE clips ADD COLUMN channels INTEGER NOT NULL DEFAULT 1;
    ALTER TABLE clips ADD COLUMN state TEXT NOT NULL DEFAULT 'anomalous';
    ALTER TABLE clips ADD COLUMN file TEXT;
    ALTER TABLE clips ADD COLUMN start REAL;
    ALTER TABLE clips ADD COLUMN time REAL;
    UPDATE clips SET (file, start) = (SELECT file, start FROM events WHERE events.id = event)
        WHERE id IN (SELECT clip FROM events);
    DELETE FROM clips WHERE event IS NULL;

    ALTER TABLE events ADD COLUMN acknowledged_by TEXT NOT NULL DEFAULT '';
    ALTER TABLE events ADD COLUMN note TEXT NOT NULL DEFAULT '';
    ALTER TABLE events ADD COLUMN finding TEXT NOT NULL DEFAULT '';
    UPDATE events SET shelved_until = NULL WHERE ended IS NOT NULL;
    ALTER TABLE changes ADD COLUMN person TEXT NOT NULL DEFAULT '';
    ALTER TABLE changes ADD COLUMN note TEXT NOT NULL DEFAULT '';
    ALTER TABLE clips ADD COLUMN place INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE clips ADD COLUMN score REAL;
    ALTER TABLE clips ADD COLUMN description TEXT;
    ALTER TABLE clips ADD COLUMN learned_by INTEGER;
    ALTER TABLE clips ADD COLUMN operating_point TEXT NOT NULL DEFAULT '';
    ALTER TABLE clips ADD COLUMN running INTEGER;

    ALTER TABLE models ADD COLUMN parent INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE models ADD COLUMN reason TEXT NOT NULL DEFAULT 'learned';
    ALTER TABLE models ADD COLUMN detail TEXT NOT NULL DEFAULT '';
    ALTER TABLE models ADD COLUMN person TEXT NOT NULL DEFAULT '';
    ALTER TABLE models ADD COLUMN note TEXT NOT NULL DEFAULT '';
    UPDATE models SET reason = 'marked_normal' WHERE event IS NOT NULL;
    UPDATE models SET parent = (
        SELECT coalesce(max(id), 0) FROM models AS earlier
        WHERE earlier.machine = models.machine AND earlier.base = models.base AND earlier.id < models.id
            AND (earlier.undone IS NULL OR earlier.undone > models.stored)
    );
    UPDATE clips SET learned_by = (SELECT max(id) FROM models WHERE models.event = clips.event);
    CREATE TABLE distances (machine INTEGER NOT NULL, elapsed REAL NOT NULL, distance REAL NOT NULL);
    CREATE INDEX distances_of_machine ON distances (machine);
    CREATE TABLE deeds (
        machine INTEGER NOT NULL, stored REAL NOT NULL, text TEXT NOT NULL, person TEXT NOT NULL, note TEXT NOT NULL
    );

    UPDATE outbox SET notice = json_set(notice, '$.event.topic', {_TOPIC.format(kind="json_extract(notice, '$.kind')")})
        WHERE json_extract(notice, '$.event') IS NOT NULL;
    ALTER TABLE outbox ADD COLUMN held_until REAL;
    CREATE INDEX held_notices ON outbox (held_until) WHERE held_until IS NOT NULL;
    UPDATE outbox SET output = replace(output, 'notify ', '{BY_POSITION}');
    CREATE TABLE outputs (key TEXT PRIMARY KEY, address TEXT NOT NULL);
    INSERT INTO outputs SELECT DISTINCT output, output FROM outbox;

    PRAGMA user_version = 2
"""


def from_schema_1(connection: sqlite3.Connection) -> None:
    for statement in _STATEMENTS.split(";"):  # `executescript` would end the transaction
        connection.execute(statement)
    failures = connection.execute("SELECT note, file FROM scores WHERE start IS NULL").fetchall()
    connection.executemany("UPDATE files SET problem = ? WHERE id = ?", failures)
    for machine, stored in connection.execute("SELECT id, status FROM machines").fetchall():
        query = "SELECT kind, began FROM events WHERE machine = ? AND ended IS NULL"
        status = _status(json.loads(stored), connection.execute(query, [machine]).fetchall())
        connection.execute("UPDATE machines SET status = ? WHERE id = ?", [status.model_dump_json(), machine])


def _status(old: dict[str, Any], open_events: list[sqlite3.Row]) -> Status:
    """Evidence that had not yet raised anything was gathered under other rules, and starts again."""
    status = Status.model_validate(old)
    if (learned := old.get("learned")) is not None:
        status.learning = Progress(heard=learned, running=learned)
    for kind, began in open_events:
        if kind == "no_data":
            status.silence = status.note or "no sound"
        else:
            status.tracker = status.tracker.opened(kind, began)
        if kind in ("warning", "alarm"):
            status.trend_since = began
    return status
