"""What scoring gives: a row for each segment, or for each file."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from operator import attrgetter
from typing import TYPE_CHECKING, Self, overload

from offkey.scoring.shift import Shift
from offkey.scoring.states import State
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
    raw_score: float | None  # the method's own
    state: State
    note: str = ""
    time: datetime | None = None  # of `start`, where the recording's time is known

    # What following a machine over time needs to know. Tables leave these out.
    shift: Shift | None = None  # against the nearest learned sound, where one explains the change, however large
    drift: Shift | None = None  # against the first training: `shift`, plus any that an update has accepted since
    remainder: float | None = None  # the score of what `shift` leaves unexplained
    talk: bool = False  # whether speech was found; only a segment that is not `normal` is searched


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

    def to_pandas(self) -> "pandas.DataFrame":
        """With the columns of `offkey score`."""
        import pandas

        columns = COLUMNS if any(row.time for row in self) else COLUMNS[:-1]
        table = pandas.DataFrame(map(attrgetter(*columns), self._rows), columns=columns)
        return table.astype(dict.fromkeys(["start", "end", "score", "raw_score"], float))


def scaled(raw_score: float, threshold: Tail | Gamma, rate: float) -> float:
    """On the scale of `score`."""
    return (raw_score - threshold.typical) / (threshold.at(rate) - threshold.typical)


def whole_file(rows: Sequence[Row], threshold: Tail | Gamma, rate: float) -> Row:
    """One row for a file's rows.

    Its score is its worst segment's, against the threshold that a normal file of this length passes at `rate`.
    A paper's score is the mean instead. Stops and sensor faults count only where the file has nothing else.
    """
    if len(rows) == 1:
        return rows[0]
    running = [row for row in rows if row.state in ("normal", "anomalous")]
    raw_scores = [row.raw_score for row in running or rows if row.raw_score is not None]
    raw_score = score = None
    if raw_scores and isinstance(threshold, Gamma):
        score = scaled(raw_score := sum(raw_scores) / len(raw_scores), threshold, rate)
    elif raw_scores:
        score = scaled(raw_score := max(raw_scores), threshold, rate_for_each(rate, len(raw_scores)))
    counts = Counter(row.state for row in rows)
    counts["anomalous"] *= score is not None and score > 1
    order: tuple[State, ...] = ("error", "anomalous", "sensor_fault", "stopped")
    state: State = next((each for each in order if counts[each]), "normal")
    notes = [next(row.note for row in rows if row.state == state)] if state != "normal" else []
    if state == "anomalous":
        worst = max(running, key=lambda row: row.score or 0)
        notes = [f"worst at {worst.start:g} s", worst.note]
    notes += [f"{each} in {counts[each]} of {len(rows)} segments" for each in order[2:] if 0 < counts[each] < len(rows)]
    notes.append(rows[-1].note if rows[-1].state == "normal" else "")  # says so if the file is cut off
    end = max(row.end or 0 for row in rows)
    return replace(rows[0], end=end, score=score, raw_score=raw_score, state=state, note="; ".join(filter(None, notes)))
