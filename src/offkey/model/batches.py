"""Scoring many recordings: spread over workers, and able to go on after a stop."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import groupby, islice
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import BinaryIO

from offkey.cluster import helped_map, job_map
from offkey.datasets.recording import Recording
from offkey.methods.registry import BUILT_IN
from offkey.model.rows import COLUMNS, Row
from offkey.model.scorer import NumberedRows, Scorer
from offkey.parallel import spare_cores

_BATCH_BYTES = 4_000_000  # enough work that sending it costs little
_LARGE_JOB = 25  # batches
_MOST_HELPERS = 7
_MOST_REFERENCES = 10_000  # of a model that is copied to helpers unasked: about 100 MB in each
_MOST_GRAPH_BYTES = 25_000_000  # a larger network takes most of the time, and runs side by side in threads


def is_worth_helpers(model: Scorer, recordings: Sequence[Recording]) -> bool:
    """Python's threads get in each other's way, so a job that outlasts the start of a process is done in several."""
    return (
        spare_cores() > 0
        and model.manifest.method in BUILT_IN  # a user's own function may not expect to travel
        and sum(len(each.references) for each in model.detectors.values()) <= _MOST_REFERENCES
        and sum(len(graph.onnx) for graph in model.graphs.values()) <= _MOST_GRAPH_BYTES
        and all(each.samples is None for each in recordings)
        and len(list(islice(_batches(recordings), _LARGE_JOB))) == _LARGE_JOB
    )


def on_workers(
    model: Scorer, recordings: Sequence[Recording], per_file: bool, jobs: int | None, scheduler: str | None
) -> NumberedRows:
    batches, shared = _batches(recordings), (model, per_file)
    if jobs is None and not scheduler:
        results = helped_map(_score_batch, batches, shared, min(spare_cores(), _MOST_HELPERS))
    else:
        results = job_map(_score_batch, batches, shared=shared, jobs=jobs, scheduler=scheduler)
    return ((index, replace(row, file=recordings[index].file)) for rows in results for index, row in rows)


def _batches(recordings: Sequence[Recording]) -> Iterator[dict[int, Recording]]:
    batch, size = {}, 0
    for index, recording in enumerate(recordings):
        batch[index] = replace(recording, file=recording.full_name)  # a worker has its own current folder
        size += max(_status(recording)[0], _BATCH_BYTES // 64)
        if size >= _BATCH_BYTES or index == len(recordings) - 1:
            yield batch
            batch, size = {}, 0


def _score_batch(shared: tuple[Scorer, bool], batch: dict[int, Recording]) -> list[tuple[int, Row]]:
    model, per_file = shared
    indices = list(batch)
    return [(indices[number], row) for number, row in model.score_in_threads([*batch.values()], per_file=per_file)]


def _status(recording: Recording) -> tuple[int, int]:
    """The file's size and the time of its last change."""
    with suppress(OSError):
        status = recording.path.stat()
        return status.st_size, status.st_mtime_ns
    return 0, 0


def _identity(recording: Recording) -> str:
    """What changes if the recording or the way to read it does."""
    return hashlib.sha256(ascii((recording, recording.full_name, _status(recording))).encode()).hexdigest()[:24]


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
