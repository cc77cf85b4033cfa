-- Times are seconds since 1970. `time` is when a sound was recorded; `stored` is when its row was written,
-- and decides when the row expires.

CREATE TABLE machines (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, status TEXT NOT NULL);

CREATE TABLE states (machine INTEGER NOT NULL, stored REAL NOT NULL, time REAL NOT NULL, state TEXT NOT NULL);
CREATE INDEX states_of_machine ON states (machine);

-- How far each watched file has been heard. `stamp` is its size and modification time once all of it has been.
-- `fingerprint` is a checksum of its first `checked` samples, or of its first segment where that is null.
-- `problem` says why all or part of it could not be read.
CREATE TABLE files (
    id INTEGER PRIMARY KEY AUTOINCREMENT, machine INTEGER NOT NULL, stored REAL NOT NULL, name TEXT NOT NULL,
    fingerprint INTEGER NOT NULL, heard REAL NOT NULL, stamp TEXT, checked INTEGER, problem TEXT,
    UNIQUE (machine, name)
);
CREATE INDEX files_by_stamp ON files (machine, stamp, checked, fingerprint);
CREATE INDEX damaged_files ON files (machine, stored) WHERE problem IS NOT NULL;

CREATE TABLE scores (
    id INTEGER PRIMARY KEY, machine INTEGER NOT NULL, stored INTEGER NOT NULL, time REAL NOT NULL,
    file INTEGER, start REAL, score REAL, level REAL, state TEXT NOT NULL, note TEXT NOT NULL
);
CREATE INDEX scores_in_time ON scores (machine, time);

-- The scores of the running machine again, summed by the hour, so that a year's trend is quick and outlasts them.
CREATE TABLE hours (
    machine INTEGER NOT NULL, time INTEGER NOT NULL, stored INTEGER NOT NULL,
    segments INTEGER NOT NULL, total REAL NOT NULL, lowest REAL NOT NULL, highest REAL NOT NULL,
    shifted INTEGER NOT NULL DEFAULT 0, disturbed INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (machine, time)
) WITHOUT ROWID;

-- While a machine learns: each usable segment. `time` is null where the recording has none.
CREATE TABLE levels (machine INTEGER NOT NULL, time REAL, seconds REAL NOT NULL, level REAL NOT NULL);
CREATE INDEX levels_of_machine ON levels (machine);

-- While a first model is refined: the score that it gives to samples of the sound, `elapsed` seconds after it was made.
CREATE TABLE distances (machine INTEGER NOT NULL, elapsed REAL NOT NULL, distance REAL NOT NULL);
CREATE INDEX distances_of_machine ON distances (machine);

-- `clip` is the segment that the event's card shows, and `drawn` is 0 while that waits for its card.
CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT, machine INTEGER NOT NULL, stored REAL NOT NULL, kind TEXT NOT NULL,
    began REAL NOT NULL, ended REAL, file TEXT, start REAL, peak REAL, text TEXT NOT NULL, explanation TEXT,
    clip INTEGER, drawn INTEGER, acknowledged REAL, shelved_until REAL, marked_normal REAL,
    topic TEXT NOT NULL DEFAULT 'sound', cause TEXT NOT NULL DEFAULT '', trend TEXT, trend_since REAL,
    acknowledged_by TEXT NOT NULL DEFAULT '', note TEXT NOT NULL DEFAULT '', finding TEXT NOT NULL DEFAULT ''
);
CREATE INDEX events_of_machine ON events (machine, began);
CREATE INDEX events_in_time ON events (began);
CREATE INDEX open_events ON events (machine) WHERE ended IS NULL;
CREATE INDEX undrawn_events ON events (drawn) WHERE drawn = 0;
CREATE INDEX shelved_events ON events (machine, kind) WHERE shelved_until IS NOT NULL;

CREATE TABLE changes (
    event INTEGER NOT NULL REFERENCES events ON DELETE CASCADE, time REAL NOT NULL, change TEXT NOT NULL,
    detail TEXT NOT NULL DEFAULT '', person TEXT NOT NULL DEFAULT '', note TEXT NOT NULL DEFAULT ''
);
CREATE INDEX changes_of_event ON changes (event);

CREATE TABLE cards (event INTEGER PRIMARY KEY REFERENCES events ON DELETE CASCADE, html BLOB NOT NULL);

-- `event` is null while the sound may still become part of one. `samples` is little-endian float32, packed by zlib:
-- all of the machine's channel, and then all of the room's if `channels` is 2. `place` counts the machine's segments,
-- `description` is what kind of sound it is, and `learned_by` the model that was taught it. The last two columns
-- are what the plant's signals said of it.
CREATE TABLE clips (
    id INTEGER PRIMARY KEY AUTOINCREMENT, machine INTEGER NOT NULL, event INTEGER REFERENCES events ON DELETE CASCADE,
    sample_rate INTEGER NOT NULL, samples BLOB NOT NULL,
    channels INTEGER NOT NULL DEFAULT 1, state TEXT NOT NULL DEFAULT 'anomalous', file TEXT, start REAL, time REAL,
    place INTEGER NOT NULL DEFAULT 0, score REAL, description TEXT, learned_by INTEGER,
    operating_point TEXT NOT NULL DEFAULT '', running INTEGER
);
CREATE INDEX clips_of_event ON clips (event, machine);

-- The models that the monitor has made. `base` is the checksum of the configured model that they follow, if any.
-- The one in use is the latest that is not `undone`. `parent` is the one that was in use before it, or 0.
CREATE TABLE models (
    id INTEGER PRIMARY KEY, machine INTEGER NOT NULL, stored REAL NOT NULL, base TEXT NOT NULL, file TEXT NOT NULL,
    event INTEGER, undone REAL, parent INTEGER NOT NULL DEFAULT 0, reason TEXT NOT NULL DEFAULT 'learned',
    detail TEXT NOT NULL DEFAULT '', person TEXT NOT NULL DEFAULT '', note TEXT NOT NULL DEFAULT ''
);

-- What was done to a machine's learning and models, other than making one.
CREATE TABLE deeds (
    machine INTEGER NOT NULL, stored REAL NOT NULL, text TEXT NOT NULL, person TEXT NOT NULL, note TEXT NOT NULL
);

-- The outputs of the latest run, and earlier ones for which notices wait. `address` is a digest of the recipient.
CREATE TABLE outputs (key TEXT PRIMARY KEY, address TEXT NOT NULL);

-- Until `held_until`, a notice waits for the explanation of its event.
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY, stored REAL NOT NULL, output TEXT NOT NULL, notice TEXT NOT NULL, held_until REAL
);
CREATE INDEX outbox_of_output ON outbox (output);
CREATE INDEX held_notices ON outbox (held_until) WHERE held_until IS NOT NULL;
