"""Which days and hours a machine was heard on, and whether that can vouch for other days."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from itertools import groupby

from offkey.model.manifest import Coverage

FEWEST_DAYS = 3

_FEWEST_SEGMENTS_IN_A_DAY = 5
_SATURDAY = 5


def extended(coverage: Coverage, times: Iterable[datetime | None]) -> Coverage:
    known = [time for time in times if time]
    days = Counter(coverage.days) + Counter(time.date() for time in known)
    return Coverage(days=dict(sorted(days.items())), hours=sorted({*coverage.hours, *(time.hour for time in known)}))


def speaks_for_other_days(coverage: Coverage) -> bool:
    """A plant sounds different from day to day, and most of all between the weekend and the working week."""
    days = [day for day, segments in coverage.days.items() if segments >= _FEWEST_SEGMENTS_IN_A_DAY]
    return len(days) >= FEWEST_DAYS and any(day.weekday() < _SATURDAY for day in days)


def days_heard(coverage: Coverage) -> str:
    """Such as "2 days (Sat 2026-03-28 to Sun 2026-03-29)"."""
    first, last = min(coverage.days), max(coverage.days)
    if first == last:
        return f"1 day ({first:%a %Y-%m-%d})"
    return f"{len(coverage.days)} days ({first:%a %Y-%m-%d} to {last:%a %Y-%m-%d})"


def hours_heard(coverage: Coverage) -> str:
    """Such as "06-14, 22-24"."""
    runs = groupby(enumerate(coverage.hours), key=lambda pair: pair[1] - pair[0])
    hours = ([hour for _, hour in run] for _, run in runs)
    return ", ".join(f"{run[0]:02}-{run[-1] + 1:02}" for run in hours)
