"""A file that someone sent: taking it in within the limits, and reading it as a machine's sound."""

import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from fastapi import HTTPException, UploadFile
from numpy.lib.format import MAGIC_PREFIX

from offkey.audio.tables.signals import TableFile
from offkey.datasets.reading import Stretch, Unreadable, open_recording, read_stretches
from offkey.datasets.recording import Recording
from offkey.datasets.tables import holds_samples
from offkey.errors import AudioError
from offkey.explanation.explanation import Explanation, explain_stretch
from offkey.judging import verdict
from offkey.judging.findings import Outcome
from offkey.judging.verdict import Verdict
from offkey.model.rows import Row
from offkey.monitor.fleet import Fleet
from offkey.monitor.models import Judge
from offkey.monitor.watch import Watch
from offkey.scoring.states import RUNNING, State
from offkey.text import duration, readable

_SAMPLES_A_SECOND = 8 * 48_000  # sound with more than this, over all channels, may last less long in proportion
_ONE_AT_A_TIME = threading.Semaphore()  # so that uploads leave room for the machines
# The state of the segments that bring an outcome about. For the others, it is any of the running machine.
_CAUSES: dict[Outcome, State] = {
    "sensor_fault": "sensor_fault",
    "not_heard": "disturbed",
    "shifted": "shifted",
    "stopped": "stopped",
}


@dataclass(frozen=True)
class Upload:
    watch: Watch
    judge: Judge
    path: Path
    name: str  # the sender's

    def stretches(self) -> Iterator[Stretch | Unreadable]:
        return read_stretches(self.watch.recording(str(self.path)), self.judge.model.front_end.seconds)

    def rows(self) -> list[Row]:
        scored = map(self.judge.score, self.stretches())
        return [replace(row, file=self.name, machine=self.watch.name) for row in scored]

    def judged(self) -> tuple[list[Row], Verdict, Explanation | None]:
        rows, judge = self.rows(), self.judge
        untimed = [replace(row, time=None) for row in rows]  # so that the verdict names places in the file
        found = verdict.judge(judge.model, judge.name, untimed, self.watch.models.alarms, self.watch.name)
        stretch = next(islice(self.stretches(), _telling(rows, found.outcome), None))
        if isinstance(stretch, Unreadable):
            return rows, found, None
        explained = explain_stretch(judge.model, judge.named(stretch), max(row.end or 0 for row in rows))
        as_sent = replace(stretch, recording=replace(stretch.recording, file=self.name))
        row = replace(explained.row, file=self.name, time=stretch.time and stretch.time.astimezone())
        return rows, found, replace(explained, row=row, stretch=as_sent)


def _telling(rows: list[Row], outcome: Outcome) -> int:
    """The number of the segment that best shows why the file has this outcome."""

    def rank(number: int) -> tuple[bool, bool, bool, float]:
        row = rows[number]
        return row.state == _CAUSES.get(outcome), row.state in RUNNING, row.start is not None, row.score or 0

    return max(range(len(rows)), key=rank)


@contextmanager
def one_at_a_time() -> Iterator[None]:
    if not _ONE_AT_A_TIME.acquire(timeout=10):
        raise HTTPException(429, "other uploads are being scored: try again")
    try:
        yield
    finally:
        _ONE_AT_A_TIME.release()


@contextmanager
def received(fleet: Fleet, watch: Watch, file: UploadFile) -> Iterator[Upload]:
    if (judge := watch.models.judge) is None:
        raise HTTPException(409, "the machine is still learning, and has no model yet")
    try:
        with one_at_a_time(), tempfile.TemporaryDirectory() as folder:
            # Under a name of ours: the sender's must not choose a place or a format.
            with (path := Path(folder, "upload")).open("wb") as copy:
                shutil.copyfileobj(file.file, copy)
            if watch.settings.input_rate:
                path = _named_as_table(path)
            _check_length(watch.recording(str(path)), fleet.config.web.max_upload_length)
            yield Upload(watch, judge, path, readable(file.filename or "upload"))
    except AudioError as error:
        raise HTTPException(422, f"cannot read the upload: {error}") from error


def _named_as_table(path: Path) -> Path:
    """If its content shows it to be one."""
    with path.open("rb") as file:
        is_array = file.read(len(MAGIC_PREFIX)) == MAGIC_PREFIX
    if is_array or holds_samples(path):
        return path.rename(path.with_suffix(".npy" if is_array else ".csv"))
    return path


def _check_length(recording: Recording, longest: float) -> None:
    """By counting as well, since a small file can unpack to days of sound whatever its header says."""
    with open_recording(recording) as decoder:
        if isinstance(decoder, TableFile):
            decoder.choose(recording.channel)
        longest *= min(1.0, _SAMPLES_A_SECOND / (decoder.sample_rate * decoder.channels))
        samples = 0
        for block in decoder.blocks():
            samples += block.shape[1]
            if max(samples / decoder.sample_rate, 0.9 * (decoder.seconds or 0)) > longest:
                raise HTTPException(413, f"the sound is longer than the limit, {duration(longest)}")
