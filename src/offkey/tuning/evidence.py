"""Labelled recordings as scored examples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from math import ceil
from operator import itemgetter

import numpy as np

from offkey.datasets.reading import Stretch
from offkey.datasets.recording import Recording
from offkey.model.model import Model
from offkey.model.rows import Row
from offkey.model.summary import Finding, Summary
from offkey.progress import progress_bar
from offkey.scoring.states import RUNNING
from offkey.tuning.samples import is_learned

_ENOUGH_RECORDINGS = 5  # of a label. Fewer are cut into parts, if they are long enough


@dataclass(frozen=True)
class Scored:
    """A recording, or a part of one."""

    recording: Recording
    score: float  # as `--per-file` gives it
    worst: Row

    def worst_stretch(self, model: Model) -> Stretch | None:
        return _stretch(model, self.recording, self.worst)


def scored(model: Model, recordings: Sequence[Recording], summary: Summary) -> list[Scored]:
    """Of one machine. `summary` learns of those that say nothing about its threshold."""
    usable: dict[Recording, list[Row]] = {}
    with progress_bar(f"Scoring {recordings[0].machine}", len(recordings)) as advance:
        for index, numbered in groupby(model.score_recordings(recordings), key=itemgetter(0)):
            recording, rows = recordings[index], [row for _, row in numbered]
            running = [row for row in rows if row.state in RUNNING]
            summary.unreadable += [Finding(row.file, None, row.note) for row in rows if row.state == "error"][:1]
            if running and _was_learned(model, recording, running):
                summary.left_out.append(Finding(recording.file, None, "the model has learned it"))
            elif running:
                usable[recording] = running
            elif rows[0].state != "error":
                summary.left_out.append(Finding(recording.file, None, f"{rows[0].state}: {rows[0].note}"))
            advance()
    sizes = Counter(each.label for each in usable)
    return [
        Scored(recording, model.whole_file(part).score or 0.0, max(part, key=lambda row: row.score or 0.0))
        for recording, rows in usable.items()
        for part in _parts(rows, ceil(_ENOUGH_RECORDINGS / sizes[recording.label]))
    ]


def _parts(rows: list[Row], most: int) -> list[list[Row]]:
    return [rows[each[0] : each[-1] + 1] for each in np.array_split(np.arange(len(rows)), min(most, len(rows)))]


def _was_learned(model: Model, recording: Recording, rows: Sequence[Row]) -> bool:
    """Learned sound scores less than typical sound does, since it is its own nearest reference."""
    lowest = min(rows, key=lambda row: row.score or 0.0)
    stretch = _stretch(model, recording, lowest) if (lowest.score or 0.0) < 0 else None
    return stretch is not None and is_learned(model, stretch)


def _stretch(model: Model, recording: Recording, row: Row) -> Stretch | None:
    found = next(model.stretches(replace(recording, start=row.start or 0.0, end=row.end)))
    return found if isinstance(found, Stretch) else None
