"""How far a machine's sound has been from its first model, while that is refined."""

from offkey.monitor.history.database import Database

_MOST = 4000  # that are read: several times what `refine_for` gives, since a pause can outlast it


def add(database: Database, machine: int, elapsed: float, distance: float) -> None:
    database.insert("distances", machine=machine, elapsed=elapsed, distance=distance)


def series(database: Database, machine: int) -> tuple[list[float], list[float]]:
    """The seconds since the first model, and the distance at each."""
    query = "SELECT elapsed, distance FROM distances WHERE machine = ? ORDER BY rowid DESC LIMIT ?"
    rows = database.rows(query, machine, _MOST)[::-1]
    return [row["elapsed"] for row in rows], [row["distance"] for row in rows]


def forget(database: Database, machine: int) -> None:
    database.change("DELETE FROM distances WHERE machine = ?", machine)
