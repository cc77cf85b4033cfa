"""Scoring and judging a file that someone sent. It is not added to the history."""

import shutil
import tempfile
import threading
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from fastapi import HTTPException
from pydantic import BaseModel, Field

from offkey.audio.decode import open_file
from offkey.datasets.reading import read_stretches
from offkey.errors import AudioError
from offkey.judging import verdict
from offkey.judging.episodes import Severity, Topic
from offkey.judging.findings import Outcome
from offkey.model.rows import Row
from offkey.model.summary import duration
from offkey.monitor.watch import Watch

_SAMPLES_A_SECOND = 8 * 48_000  # sound with more than this, over all channels, may last less long in proportion
_ONE_AT_A_TIME = threading.Semaphore()  # so that uploads leave room for the machines


class UploadEpisode(BaseModel):
    """An event that the recording alone would have raised. Its places are seconds into the recording."""

    kind: Severity
    topic: Topic
    began: float
    raised: float = Field(description="Where its first notice would have been sent.")
    ended: float | None = Field(description="Null if it lasts to the end.")


class UploadVerdict(BaseModel):
    outcome: Outcome = Field(description="As in a report.")
    text: str
    episodes: list[UploadEpisode]


def judge_upload(watch: Watch, rows: list[Row]) -> UploadVerdict:
    judge = watch.models.judge
    assert judge  # it has scored the rows
    found = verdict.judge(judge.model, judge.name, rows, watch.models.alarms, watch.name)
    episodes = [
        UploadEpisode(
            kind=each.kind,
            topic=each.topic,
            began=each.began.after,
            raised=each.raised.after,
            ended=each.ended.after if each.ended else None,
        )
        for each in found.episodes
    ]
    return UploadVerdict(outcome=found.outcome, text=found.text, episodes=episodes)


def score_upload(watch: Watch, upload: BinaryIO, name: str, longest: float) -> list[Row]:
    if (judge := watch.models.judge) is None:
        raise HTTPException(409, "the machine is still learning, and has no model yet")
    if not _ONE_AT_A_TIME.acquire(timeout=10):
        raise HTTPException(429, "other uploads are being scored: try again")
    try:
        with tempfile.TemporaryDirectory() as folder:
            # Under a name of ours: the sender's must not choose a place or a format.
            with (path := Path(folder, "upload")).open("wb") as file:
                shutil.copyfileobj(upload, file)
            _check_length(path, longest)
            stretches = read_stretches(watch.recording(str(path)), watch.segment_seconds)
            return [replace(judge.score(each), file=name, machine=watch.name) for each in stretches]
    except AudioError as error:
        raise HTTPException(422, f"cannot read the upload: {error}") from error
    finally:
        _ONE_AT_A_TIME.release()


def _check_length(path: Path, longest: float) -> None:
    """By counting as well, since a small file can unpack to days of sound whatever its header says."""
    with open_file(path) as decoder:
        longest *= min(1.0, _SAMPLES_A_SECOND / (decoder.sample_rate * decoder.channels))
        samples = 0
        for block in decoder.blocks():
            samples += block.shape[1]
            if max(samples / decoder.sample_rate, 0.9 * (decoder.seconds or 0)) > longest:
                raise HTTPException(413, f"the sound is longer than the limit, {duration(longest)}")
