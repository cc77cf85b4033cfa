"""The level of each segment that a learning machine has heard. Which of them were stops is known only later."""

from offkey.monitor.history.database import Database


def add(database: Database, machine: int, time: float | None, seconds: float, level: float) -> None:
    database.insert("levels", machine=machine, time=time, seconds=seconds, level=level)


def seconds_below(database: Database, machine: int, level: float) -> float:
    return float(database.value("SELECT total(seconds) FROM levels WHERE machine = ? AND level < ?", machine, level))


def longest_stop(database: Database, machine: int, stop_level: float) -> float:
    """The most seconds between two runs: by the clock where the recordings have times, or else of sound."""
    longest = stopped = 0.0
    has_run, run_ended = False, None
    query = "SELECT time, seconds, level FROM levels WHERE machine = ? ORDER BY rowid"
    for time, seconds, level in database.rows(query, machine):
        if level < stop_level:
            stopped += seconds
            continue
        if has_run and stopped:
            longest = max(longest, stopped, time - run_ended if time and run_ended else 0.0)
        has_run, run_ended, stopped = True, time and time + seconds, 0.0
    return longest


def forget(database: Database, machine: int) -> None:
    database.change("DELETE FROM levels WHERE machine = ?", machine)
