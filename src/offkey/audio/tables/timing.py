"""A table's sample rate, its pauses and its start, from a column of times."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

import numpy as np

from offkey.arrays import Floats, Integers
from offkey.audio.samples import LOWEST_RATE
from offkey.audio.tables.table import Column
from offkey.errors import AudioError

_UNITS = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["ms", "msec", "millis", "millisecond", "milliseconds"], 1e-3),
    **dict.fromkeys(["us", "μs", "usec", "micros", "microsecond", "microseconds"], 1e-6),
    **dict.fromkeys(["ns", "nsec", "nanos", "nanosecond", "nanoseconds"], 1e-9),
}
_TIME_WORDS = {"time", "times", "timestamp", "datetime", "elapsed", "epoch", "zeit", "temps", "tiempo", "tempo", "tid"}
_SHORT_TIME_WORDS = {"t", "ts", "in", "rel", "relative", "unix", "utc"}
_UNIX_TIMES = (6.4e8, 4.1e9)  # seconds: from 1990 to 2099

_SAME_RATE = 0.01
_LONGER_STEP = 1.5  # times nearly all others: samples are missing there
_MOST_JITTER = 0.02  # of the time between two pauses, or else 4 steps


@dataclass(frozen=True, eq=False)
class Timing:
    rate: float
    skips: dict[int, int] = field(default_factory=dict)  # for a row, how many samples are missing before it
    backwards: bool = False  # whether the newest row comes first. `skips` count from the oldest
    began: str = ""
    note: str = ""


def words(heading: str) -> list[str]:
    """
    >>> words("ElapsedTime [ms]")
    ['elapsed', 'time', 'ms']
    """
    return re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z][a-z])", " ", heading).casefold())


def is_time(column: Column) -> bool:
    """By its heading or its cells' form. In "v (m/s)", seconds are only part of a unit."""
    own = set(words(column.heading))
    is_short = bool(own) and own <= _SHORT_TIME_WORDS | _UNITS.keys()
    return bool(column.first_time or is_short or (own & _TIME_WORDS and _moves_one_way(column.values)))


def counts(column: Column) -> bool:
    """Whether it rises as a counter or a clock does, which may start again now and then. No vibration does that."""
    return _moves_one_way(column.values) and len(np.unique(column.values[:1000])) > min(len(column.values), 1000) / 20


def _moves_one_way(values: Floats) -> bool:
    steps = np.diff(values[np.isfinite(values)])
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(min(rises, falls) <= 0.02 * max(rises, falls))


def find_timing(columns: Sequence[Column], stated_rate: float | None) -> Timing:
    """A plain column of times outranks the `stated_rate`. Without headings, only the first two can be one."""
    problem = "it has no plain column of times"
    for column in columns:
        if not (is_time(column) or (not column.heading and column.number < 2 and counts(column))):
            continue
        try:
            return _timing(column, stated_rate)
        except AudioError as error:
            problem = str(error) if is_time(column) else problem
    if stated_rate is None:
        raise AudioError(f"{problem}: give its samples a second with --input-rate")
    return Timing(stated_rate, began=next((each.first_time for each in columns if each.first_time), ""))


def _timing(column: Column, stated_rate: float | None) -> Timing:
    known = np.isfinite(column.values)
    if known.sum() < 3 or known.mean() < 0.9:
        raise AudioError(f"column {column} holds too few times")
    times = column.values
    if not known.all():
        times = np.interp(np.arange(len(times)), np.flatnonzero(known), times[known])
    backwards = bool(times[-1] < times[0] and np.all(np.diff(times) <= 0))
    times = times[::-1] if backwards else times
    if (even := _even_steps(times - times[0])) is None:
        raise AudioError(f"the times in column {column} do not rise evenly")
    step, doubt, jumps = even
    unit, note = _unit(column, float(times[0]), step), ""
    if unit is None:
        unit = _unstated_unit(column, step, stated_rate)
    rate = _roundest(1 / (step * unit), doubt)
    if stated_rate and abs(rate / stated_rate - 1) <= max(_SAME_RATE, doubt):
        rate = stated_rate
    elif stated_rate:
        note = f"its times give {rate:g} Hz, which counts in place of the {stated_rate:g} Hz that was given"
    skips = {int(row): round((times[row] - times[row - 1]) / step) - 1 for row in jumps}
    began = "" if backwards else column.first_time
    if _UNIX_TIMES[0] < times[0] * unit < _UNIX_TIMES[1]:
        began = datetime.fromtimestamp(int(times[0] * unit), UTC).isoformat()
    return Timing(rate, skips, backwards, began, note)


def _even_steps(times: Floats) -> tuple[float, float, Integers] | None:
    """The step, the share by which it may be wrong, and the rows that follow a longer one.

    Times are often rounded to more than a step, so the step is the slope of a line through the longest unbroken run.
    """
    steps = np.diff(times)
    if steps.min() < 0 or np.count_nonzero(steps) < min(len(steps), 8):
        return None
    jumps = 1 + np.flatnonzero(steps > _LONGER_STEP * np.quantile(steps[steps > 0], 0.95, method="lower"))
    run = max(np.split(times, jumps), key=len)
    if len(run) < 3:
        return None
    rows = np.arange(len(run)) - (len(run) - 1) / 2
    step = float(rows @ (run - run.mean()) / (rows @ rows))
    jitter = float(np.abs(run - run.mean() - step * rows).max())
    if step <= 0 or jitter > max(4, _MOST_JITTER * len(run)) * step:
        return None
    return step, min(jitter / (step * len(run)), _MOST_JITTER), jumps


def _unit(column: Column, first: float, step: float) -> float | None:
    """In seconds, if the heading or the size of a Unix time tells it."""
    if column.first_time:
        return 1.0
    stated = [_UNITS[word] for word in words(column.heading) if word in _UNITS]
    as_unix = [unit for unit in _UNITS.values() if _UNIX_TIMES[0] < first * unit < _UNIX_TIMES[1] and step * unit < 1]
    return next(iter(stated + as_unix), None)


def _unstated_unit(column: Column, step: float, stated_rate: float | None) -> float:
    """The one that agrees with the stated rate, or else seconds if that gives a rate that can be used."""
    for unit in _UNITS.values():
        if stated_rate and abs(step * unit * stated_rate - 1) <= _SAME_RATE:
            return unit
    if round(1 / step) < LOWEST_RATE:
        raise AudioError(
            f"the times in column {column} have no unit, and as seconds they give {1 / step:.4g} Hz, "
            f"below the lowest rate of {LOWEST_RATE} Hz"
        )
    return 1.0


def _roundest(rate: float, doubt: float) -> float:
    """So that the files of one logger agree, though each one's times are rounded or jitter."""
    for digits in range(1, 6):
        if abs((rounded := float(f"{rate:.{digits}g}")) / rate - 1) <= doubt + 1e-9:
            return rounded
    return rate
