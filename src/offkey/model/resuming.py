"""Going on with a scoring job after a stop."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import BinaryIO

from offkey.datasets.recording import Recording
from offkey.model.batches import file_status
from offkey.model.rows import COLUMNS, Row
from offkey.model.scorer import NumberedRows


def _identity(recording: Recording) -> str:
    """What changes if the recording or the way to read it does."""
    return hashlib.sha256(ascii((recording, recording.full_name, file_status(recording))).encode()).hexdigest()[:24]


def resuming(
    score: Callable[[Sequence[Recording]], NumberedRows], recordings: Sequence[Recording], journal: Path, job: str
) -> NumberedRows:
    """The rows of `score(recordings)`, less the work that an earlier run of the same `job` left in `journal`.

    The journal has a line for each finished recording. The caller deletes it once the rows are safe.
    """
    keys = [f"{job}-{_identity(each)}".encode() for each in recordings]
    journal.parent.mkdir(parents=True, exist_ok=True)
    with journal.open("a+b") as file:
        finished = _finished(file)
        remaining = [each for each, key in zip(recordings, keys, strict=True) if key not in finished]
        fresh = groupby(score(remaining), key=itemgetter(0))
        for index, key in enumerate(keys):
            if key in finished:
                file.seek(finished[key])
                rows = [_row(*cells) for cells in json.loads(file.readline())]
            else:
                rows = [row for _, row in next(fresh)[1]]
                if rows[-1].state != "error":  # its cause may be gone next time
                    cells = json.dumps([*map(attrgetter(*COLUMNS), rows)], default=datetime.isoformat)
                    file.write(b"%s %s\n" % (key, cells.encode()))
                    file.flush()
            yield from ((index, row) for row in rows)


def _finished(journal: BinaryIO) -> dict[bytes, int]:
    """Where the rows under each key begin. A line that a stop cut short is removed."""
    journal.seek(0)
    places, position = {}, 0
    for line in journal:
        if not line.endswith(b"]]\n") or b"\0" in line:
            break
        key = line.partition(b" ")[0]
        places[key], position = position + len(key) + 1, position + len(line)
    journal.truncate(position)
    return places


def _row(*cells: object) -> Row:
    row = Row(*cells)  # type: ignore[arg-type]
    return replace(row, time=row.time and datetime.fromisoformat(str(row.time)))
