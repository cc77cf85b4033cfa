"""Keeping the history within its age and size. Open events and the machines' totals are never removed."""

import time

from offkey.monitor.config import History
from offkey.monitor.history.database import Database

MEMORY_FOR_CLIPS = 200_000_000  # bytes, where audio is not stored

_BATCH = 2000  # rows in one transaction, so that scoring never waits for long
_OLDEST_SCORES = f"SELECT id FROM scores ORDER BY id LIMIT {_BATCH}"
_ENDED = "SELECT id FROM events WHERE ended IS NOT NULL"
# In the order in which they can be spared: what is only there to learn from goes before what people listen to.
_SPARE_MEDIA = (
    f"DELETE FROM clips WHERE id = (SELECT min(id) FROM clips WHERE event IN ({_ENDED}))",
    "DELETE FROM clips WHERE id = (SELECT min(id) FROM clips WHERE id NOT IN (SELECT coalesce(clip, 0) FROM events))",
    f"DELETE FROM cards WHERE event = (SELECT min(event) FROM cards WHERE event IN ({_ENDED}))",
)
_SPARE_ROWS = (
    f"DELETE FROM scores WHERE id IN ({_OLDEST_SCORES}) AND id < (SELECT max(id) FROM scores) - {_BATCH}",
    *_SPARE_MEDIA,
    "DELETE FROM hours WHERE time = (SELECT min(time) FROM hours) AND time < (SELECT max(time) FROM hours)",
)


def enforce(database: Database, limits: History) -> bool:
    """Give whether the history now fits its size."""
    expired = time.time() - limits.keep
    while database.change(f"DELETE FROM scores WHERE id IN ({_OLDEST_SCORES}) AND stored < ?", expired):
        pass
    while database.change(f"DELETE FROM events WHERE id IN ({_ENDED} AND stored < ? LIMIT 5)", expired):
        pass
    database.change("DELETE FROM clips WHERE event NOT IN (SELECT id FROM events) AND event IS NOT NULL")
    database.change("DELETE FROM states WHERE stored < ?", expired)
    database.change("DELETE FROM deeds WHERE stored < ?", expired)
    for (machine,) in database.rows("SELECT id FROM machines"):
        database.change("DELETE FROM hours WHERE machine = ?1 AND time < ?2 AND stored < ?2", machine, expired)

    def size(table: str, column: str) -> float:
        return float(database.value(f"SELECT total(length({column})) FROM {table}"))

    def free(statements: tuple[str, ...]) -> bool:
        return any(database.change(each) for each in statements)

    # Sound and pictures get half, so that neither they nor the scores can crowd the other out.
    while size("main.clips", "samples") + size("cards", "html") > limits.max_size / 2 and free(_SPARE_MEDIA):
        pass
    while not limits.store_audio and size("clips", "samples") > MEMORY_FOR_CLIPS and free(_SPARE_MEDIA[:2]):
        pass
    while database.used_bytes > limits.max_size and free(_SPARE_ROWS):
        pass
    database.shrink()
    return database.used_bytes <= limits.max_size
