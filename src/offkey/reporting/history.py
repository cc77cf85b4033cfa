"""One machine's recordings, scored and reviewed in the order of time."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import groupby

import numpy as np

from offkey.arrays import Floats
from offkey.audio.chunks import CUT_OFF
from offkey.audio.times import recording_time
from offkey.datasets.reading import Stretch, open_recording
from offkey.datasets.recording import Recording
from offkey.errors import AudioError
from offkey.explanation.explanation import Explanation, explain_stretch
from offkey.judging.review import Review
from offkey.model.model import Model
from offkey.model.rows import Row
from offkey.progress import progress_bar


class History:
    """Rows go by their number in `review`."""

    def __init__(self, model: Model, recordings: Sequence[Recording], times: Sequence[datetime] = ()) -> None:
        """`times` are those of the recordings, if they have any."""
        self.model, self.recordings, self.machine = model, recordings, str(recordings[0].machine)
        self.review = Review(model, self.machine)
        self.unscored: list[Row] = []  # the first for each file that has any
        self.cut_off: list[Row] = []
        self.labelled: list[tuple[Recording, Row]] = []  # each file's row as a whole
        self._recording_of = array("i")
        with progress_bar(f"Scoring {self.machine}", len(recordings)) as advance:
            for index, numbered in groupby(model.score_recordings(recordings), key=lambda item: item[0]):
                rows = [row for _, row in numbered]
                if times and rows[0].time is None:  # it cannot be read, but its name says when it failed
                    rows[0] = replace(rows[0], time=times[index])
                self._add(index, rows)
                advance()

    def _add(self, index: int, rows: list[Row]) -> None:
        recording = self.recordings[index]
        self.unscored += [row for row in rows if row.score is None][:1]
        if CUT_OFF in rows[-1].note and rows[-1].score is not None:
            self.cut_off.append(rows[-1])
        if recording.label and recording.split not in ("train", "supplemental"):
            self.labelled.append((recording, self.model.whole_file(rows)))
        for row in rows:
            self.review.add(row)
            self._recording_of.append(index)

    @property
    def recording_numbers(self) -> np.ndarray:
        """For each row."""
        return np.frombuffer(self._recording_of, np.intc)

    @property
    def lengths(self) -> Floats:
        return np.nan_to_num(self.review.ends - self.review.starts)

    def excerpt(self, row: int) -> "Excerpt":
        number, review = self._recording_of[row], self.review
        recording = replace(self.recordings[number], start=float(review.starts[row]), end=float(review.ends[row]))
        return Excerpt(recording, float(np.nanmax(review.ends[self.recording_numbers == number])))


@dataclass(frozen=True)
class Excerpt:
    """One segment, to be read again."""

    recording: Recording
    file_length: float

    def explained(self, model: Model) -> Explanation | None:
        """None where the file has gone, or changed, since it was scored."""
        stretch = next(model.stretches(self.recording))
        return explain_stretch(model, stretch, self.file_length) if isinstance(stretch, Stretch) else None


def histories(model: Model, recordings: Sequence[Recording]) -> list[History]:
    """Of the recordings that have times, and of those that have none: those cannot be placed among the rest."""
    times = [_start_time(each) for each in recordings]
    timed = [(time, each) for time, each in zip(times, recordings, strict=True) if time]
    timed.sort(key=lambda pair: pair[0].timestamp())
    untimed = [each for time, each in zip(times, recordings, strict=True) if not time]
    found = [History(model, [each for _, each in timed], [time for time, _ in timed])] if timed else []
    return [*found, History(model, untimed)] if untimed else found


def _start_time(recording: Recording) -> datetime | None:
    try:
        with open_recording(recording) as decoder:
            began = recording_time(recording.path.stem, decoder.metadata, decoder.seconds)
    except AudioError:
        began = recording_time(recording.path.stem, {})
    return began and began + timedelta(seconds=recording.start)
