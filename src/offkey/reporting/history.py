"""One machine's scores in the order of time, compact enough for weeks of sound."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, tzinfo
from itertools import groupby
from typing import Any, Self, get_args

import numpy as np

from offkey.arrays import Flags, Floats, Integers
from offkey.datasets.reading import Stretch
from offkey.datasets.recording import Recording
from offkey.model.model import Model
from offkey.model.rows import Row
from offkey.pictures.axes import Axis, date_axis, sound_axis, unix_time
from offkey.progress import progress_bar
from offkey.scoring.states import State

STATES: tuple[State, ...] = get_args(State)

_FIELDS = [("recording", "i4"), ("state", "i1"), ("start", "f8"), ("end", "f8"), ("score", "f4"), ("time", "f8")]


@dataclass(eq=False)
class History:
    """`segments` has an entry for each one that was scored. Where any time is unknown, they keep the files' order."""

    model: Model
    recordings: Sequence[Recording]
    segments: np.ndarray = field(default_factory=lambda: np.empty(0, _FIELDS))
    zone: tzinfo | None = None
    unscored: list[Row] = field(default_factory=list)  # the first for each file that has any
    labelled: list[tuple[Recording, Row]] = field(default_factory=list)  # each file's row as a whole

    @classmethod
    def of(cls, model: Model, recordings: Sequence[Recording]) -> Self:
        history = cls(model, recordings)
        history.segments = np.fromiter(history._scored(), _FIELDS)
        if history.timed:
            history.segments = history.segments[np.argsort(history.segments["time"], kind="stable")]
        return history

    def _scored(self) -> Iterator[tuple[Any, ...]]:
        with progress_bar(f"Scoring {self.machine}", len(self.recordings)) as advance:
            for index, numbered in groupby(self.model.score_recordings(self.recordings), key=lambda item: item[0]):
                rows, recording = [row for _, row in numbered], self.recordings[index]
                self.unscored += [row for row in rows if row.score is None][:1]
                if recording.label and recording.split not in ("train", "supplemental"):
                    self.labelled.append((recording, self.model.whole_file(rows)))
                for row in rows:
                    if row.score is not None:
                        self.zone = self.zone or (row.time.tzinfo if row.time else None)
                        time = unix_time(row.time) if row.time else np.nan
                        yield index, STATES.index(row.state), row.start, row.end, row.score, time
                advance()

    @property
    def machine(self) -> str:
        return str(self.recordings[0].machine)

    @property
    def timed(self) -> bool:
        return bool(len(self.segments) and np.isfinite(self.segments["time"]).all())

    @property
    def lengths(self) -> Floats:
        return self.segments["end"] - self.segments["start"]

    def having(self, *states: State) -> Flags:
        return np.isin(self.segments["state"], [STATES.index(state) for state in states])

    def timeline(self) -> tuple[Floats, Axis]:
        """Each segment's place in a chart, and the axis of those."""
        if self.timed:
            return self.segments["time"], date_axis(self.segments["time"], self.zone)
        seconds = self.lengths.cumsum() - self.lengths
        return seconds, sound_axis(seconds)

    def moment(self, index: int) -> str:
        """Only where the history is `timed`."""
        return f"{datetime.fromtimestamp(self.segments['time'][index], self.zone or UTC):%Y-%m-%d %H:%M}"

    def episodes(self) -> list[Integers]:
        """The runs of anomalous segments. Files whose times are unknown do not continue each other."""
        flagged = np.flatnonzero(self.having("anomalous"))
        apart = np.diff(flagged) > 1
        if not self.timed:
            apart |= np.diff(self.segments["recording"][flagged]) != 0
        return np.split(flagged, np.flatnonzero(apart) + 1) if len(flagged) else []

    def worst(self, chosen: Flags | Integers) -> int:
        indices = np.arange(len(self.segments))[chosen] if chosen.dtype == bool else chosen
        return int(indices[self.segments["score"][indices].argmax()])

    def excerpt(self, index: int) -> Recording:
        """The recording of just this segment."""
        segment = self.segments[index]
        return replace(self.recordings[segment["recording"]], start=float(segment["start"]), end=float(segment["end"]))


def read_excerpt(model: Model, excerpt: Recording) -> Stretch | None:
    """None where the file has gone, or changed, since it was scored."""
    stretch = next(model.stretches(excerpt))
    return stretch if isinstance(stretch, Stretch) else None
