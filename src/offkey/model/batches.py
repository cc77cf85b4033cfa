"""Scoring many recordings in batches, spread over workers."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from offkey.cluster import helped_map, job_map
from offkey.datasets.recording import Recording
from offkey.methods.registry import BUILT_IN
from offkey.model.rows import Row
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
        size += max(file_status(recording)[0], _BATCH_BYTES // 64)
        if size >= _BATCH_BYTES or index == len(recordings) - 1:
            yield batch
            batch, size = {}, 0


def _score_batch(shared: tuple[Scorer, bool], batch: dict[int, Recording]) -> list[tuple[int, Row]]:
    model, per_file = shared
    indices = list(batch)
    return [(indices[number], row) for number, row in model.score_in_threads([*batch.values()], per_file=per_file)]


def file_status(recording: Recording) -> tuple[int, int]:
    """The file's size and the time of its last change."""
    with suppress(OSError):
        status = recording.path.stat()
        return status.st_size, status.st_mtime_ns
    return 0, 0
