"""What scoring gives: a row for each segment, or for each file."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from math import inf
from operator import attrgetter
from statistics import fmean
from typing import TYPE_CHECKING, Self, overload

from offkey.datasets.signals import OperatingPoint
from offkey.scoring.shift import Shift
from offkey.scoring.states import RUNNING, State
from offkey.scoring.thresholds import Gamma, Tail, rate_for_each

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, slots=True)
class Row:
    file: str
    machine: str
    start: float | None  # seconds into the file; None where it could not be read
    end: float | None
    score: float | None  # 0 is typical and 1 is the threshold; None without usable sound
    raw_score: float | None  # the method's own, of the sound as it was heard
    state: State
    note: str = ""
    time: datetime | None = None  # of `start`, where the recording's time is known

    # What following a machine over time needs to know. Tables leave these out.
    shift: Shift | None = None  # against the nearest learned sound, where one explains the change, however large
    drift: Shift | None = None  # against the first training: `shift`, plus any that an update has accepted since
    remainder: float | None = None  # the score of what `shift` leaves unexplained
    talk: bool = False  # whether speech was found; only a flagged segment is searched
    operating_point: OperatingPoint | None = None  # the `condition` that the plant gave for it
    running: bool | None = None  # whether the plant said that the machine is meant to run
    unlearned: bool = False  # whether it runs at an operating point that was never learned
    like: str = ""  # the named fault that it sounds like, with its day. `note` says so too
    shares: Mapping[str, float] = field(default_factory=dict, compare=False, repr=False)  # of each view in the score


COLUMNS = ("file", "machine", "start", "end", "score", "raw_score", "state", "note", "time")


class Scores(Sequence[Row]):
    def __init__(self, rows: Iterable[Row]) -> None:
        self._rows = tuple(rows)

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> Row | Self:
        return type(self)(self._rows[index]) if isinstance(index, slice) else self._rows[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scores) and self._rows == other._rows

    def __repr__(self) -> str:
        states = ", ".join(f"{count} {state}" for state, count in Counter(row.state for row in self).items())
        return f"<Scores: {states or 'none'}>"

    def _repr_html_(self) -> str:
        return str(self.to_pandas().to_html(max_rows=20, na_rep="", float_format="{:.2f}".format))

    def to_pandas(self, *, shares: bool = False) -> "pandas.DataFrame":
        """With the columns of `offkey score`, and perhaps those of its `--shares`."""
        import pandas

        columns = COLUMNS if any(row.time for row in self) else COLUMNS[:-1]
        table = pandas.DataFrame(map(attrgetter(*columns), self._rows), columns=columns)
        if len({row.time.tzinfo for row in self if row.time}) > 1:  # a column has one zone; a time without any is local
            table["time"] = pandas.to_datetime([row.time and row.time.astimezone(UTC) for row in self])
        if shares:
            table = table.join(pandas.DataFrame([dict(row.shares) for row in self]).add_prefix("share_"))
        return table.astype(dict.fromkeys(["start", "end", "score", "raw_score"], float))


def scaled(raw_score: float, threshold: Tail | Gamma, rate: float) -> float:
    """On the scale of `score`."""
    return (raw_score - threshold.typical) / (threshold.at(rate) - threshold.typical)


def whole_file(rows: Sequence[Row], threshold: Tail | Gamma, rate: float, known_to_stop: bool) -> Row:
    """One row for a file's rows.

    Its score is its worst segment's, against the threshold that a normal file of this length passes at `rate`.
    A paper's score is the mean instead. Stops and sensor faults count only where the file has nothing else.
    """
    if len(rows) == 1:
        return rows[0]
    running = [row for row in rows if row.state in RUNNING]
    score, raw_score = _file_scores(running or rows, threshold, rate)
    counts = Counter(row.state for row in rows)
    state = _file_state(counts, flagged=score is not None and score > 1, known_to_stop=known_to_stop)
    alike = [row for row in rows if row.state == state] or [replace(rows[0], note="")]
    if state == "anomalous":
        telling = max(alike, key=lambda row: row.score or 0)
        notes = [f"worst at {telling.start:g} s", telling.note]
    else:
        by_shift = sorted(alike, key=lambda row: row.shift.size if row.shift else 0)
        telling = by_shift[len(alike) // 2] if state == "shifted" else alike[0]
        notes = [telling.note] if state != "normal" else []
    partly: tuple[State, ...] = ("sensor_fault", "stopped", "shifted", "disturbed")
    notes += [f"{each} in {counts[each]} of {len(rows)} segments" for each in partly if 0 < counts[each] < len(rows)]
    notes.append(rows[-1].note if rows[-1].state == "normal" else "")  # says so if the file is cut off
    return replace(
        telling,
        start=rows[0].start,
        end=max(row.end or 0 for row in rows),
        score=score,
        raw_score=raw_score,
        state=state,
        note="; ".join(filter(None, notes)),
        time=rows[0].time,
        shares=max(running or rows, key=lambda row: -inf if row.score is None else row.score).shares,
        talk=any(row.talk for row in rows),
    )


def _file_scores(rows: Sequence[Row], threshold: Tail | Gamma, rate: float) -> tuple[float | None, float | None]:
    scores = [row.score for row in rows if row.score is not None]
    raw_scores = [row.raw_score for row in rows if row.raw_score is not None]
    if not scores:
        return None, None
    if threshold.averages_segments:
        return fmean(scores), fmean(raw_scores)
    return max(scores) / scaled(threshold.at(rate_for_each(rate, len(scores))), threshold, rate), max(raw_scores)


def _file_state(counts: Counter[State], *, flagged: bool, known_to_stop: bool) -> State:
    running = sum(counts[each] for each in RUNNING)
    if counts["error"]:
        return "error"
    if flagged and counts["anomalous"]:
        return "anomalous"
    if counts["sensor_fault"]:
        return "sensor_fault"
    if counts["stopped"] and not (known_to_stop and running):
        return "stopped"
    if counts["shifted"] + counts["disturbed"] > counts["normal"]:
        return "shifted" if counts["shifted"] >= counts["disturbed"] else "disturbed"
    return "normal"
