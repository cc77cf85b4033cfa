-- Times are seconds since 1970. `time` is when a sound was recorded; `stored` is when its row was written,
-- and decides when the row expires.

CREATE TABLE machines (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, status TEXT NOT NULL);

CREATE TABLE states (machine INTEGER NOT NULL, stored REAL NOT NULL, time REAL NOT NULL, state TEXT NOT NULL);
CREATE INDEX states_of_machine ON states (machine);

-- How far each watched file has been heard. `stamp` is its size and modification time once all of it has been.
CREATE TABLE files (
    id INTEGER PRIMARY KEY AUTOINCREMENT, machine INTEGER NOT NULL, stored REAL NOT NULL, name TEXT NOT NULL,
    fingerprint INTEGER NOT NULL, heard REAL NOT NULL, stamp TEXT, UNIQUE (machine, name)
);
CREATE INDEX files_by_sound ON files (machine, fingerprint, stamp);

CREATE TABLE scores (
    id INTEGER PRIMARY KEY, machine INTEGER NOT NULL, stored INTEGER NOT NULL, time REAL NOT NULL,
    file INTEGER, start REAL, score REAL, level REAL, state TEXT NOT NULL, note TEXT NOT NULL
);
CREATE INDEX scores_in_time ON scores (machine, time);

-- The scores of the running machine again, summed by the hour, so that a year's trend is quick and outlasts them.
CREATE TABLE hours (
    machine INTEGER NOT NULL, time INTEGER NOT NULL, stored INTEGER NOT NULL,
    segments INTEGER NOT NULL, total REAL NOT NULL, lowest REAL NOT NULL, highest REAL NOT NULL,
    PRIMARY KEY (machine, time)
) WITHOUT ROWID;

-- `clip` is the segment that raised the event, and `drawn` is 0 while that waits for its card.
CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT, machine INTEGER NOT NULL, stored REAL NOT NULL, kind TEXT NOT NULL,
    began REAL NOT NULL, ended REAL, file TEXT, start REAL, peak REAL, text TEXT NOT NULL, explanation TEXT,
    clip INTEGER, drawn INTEGER, acknowledged REAL, shelved_until REAL, marked_normal REAL
);
CREATE INDEX events_of_machine ON events (machine);
CREATE INDEX open_events ON events (machine) WHERE ended IS NULL;
CREATE INDEX undrawn_events ON events (drawn) WHERE drawn = 0;
CREATE INDEX shelved_events ON events (machine, kind) WHERE shelved_until IS NOT NULL;

CREATE TABLE changes (event INTEGER NOT NULL REFERENCES events ON DELETE CASCADE, time REAL NOT NULL, change TEXT NOT NULL);
CREATE INDEX changes_of_event ON changes (event);

CREATE TABLE cards (event INTEGER PRIMARY KEY REFERENCES events ON DELETE CASCADE, html BLOB NOT NULL);

-- `event` is null while the sound may still become part of one. `samples` is little-endian float32, packed by zlib.
CREATE TABLE clips (
    id INTEGER PRIMARY KEY AUTOINCREMENT, machine INTEGER NOT NULL, event INTEGER REFERENCES events ON DELETE CASCADE,
    sample_rate INTEGER NOT NULL, samples BLOB NOT NULL
);
CREATE INDEX clips_of_event ON clips (event, machine);

-- The models that the monitor has made. `base` is the checksum of the configured model that they follow, if any.
CREATE TABLE models (
    id INTEGER PRIMARY KEY, machine INTEGER NOT NULL, stored REAL NOT NULL, base TEXT NOT NULL, file TEXT NOT NULL,
    event INTEGER, undone REAL
);

CREATE TABLE outbox (id INTEGER PRIMARY KEY, stored REAL NOT NULL, output TEXT NOT NULL, notice TEXT NOT NULL);
CREATE INDEX outbox_of_output ON outbox (output);
