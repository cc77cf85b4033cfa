"""Listening to a source for a moment, so that a microphone can be placed before its machine is saved."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from offkey.arrays import Floats
from offkey.audio.decode import open_file
from offkey.audio.pcm import InMemory
from offkey.audio.samples import mend
from offkey.audio.segments import DEFAULT_SECONDS
from offkey.datasets.folders import audio_files
from offkey.datasets.reading import Sound, Stretch, Unreadable, cut_stretches, read_stretches
from offkey.datasets.recording import Recording
from offkey.datasets.tables import is_meant_as_recording
from offkey.errors import AudioError, OffkeyError
from offkey.features.bandwidth import bandwidth
from offkey.features.segment import Segment
from offkey.model.manifest import SHORTEST_SEGMENT
from offkey.monitor.config import Machine, in_settings_terms
from offkey.monitor.sources.pieces import level_in_db
from offkey.monitor.sources.stream import Stream, channels_to_hold, open_source
from offkey.pictures.axes import seconds_axis
from offkey.pictures.charts import Chart
from offkey.pictures.pages import data_uri
from offkey.pictures.spectrograms import plain_picture
from offkey.scoring.flaws import Signal, interruption, plain_flaw
from offkey.text import readable

SECONDS = 3.0

_FEWEST_SAMPLES = 256
_TIMEOUT = 6.0  # for a stream to answer, and again for its sound to come
_NEWEST_FILES = 3  # that are tried, since a recorder may still be writing the newest
_FAINT_DBFS = -60.0
_HEADROOM_DB = 6.0  # a fault is often louder than the healthy machine
_NARROW_HZ = 5000.0
_TOO_LITTLE = "it gave next to no sound"


class Trial(BaseModel):
    file: str | None = Field(description="Of a folder: the newest recording that could be read.")
    seconds: float = Field(description="How much sound the figures are of.")
    sample_rate: int = Field(description="In Hz.")
    unit: Literal["dBFS", "dB"] = Field(description="Of the levels. A table's are against one of its own units.")
    level: float = Field(description="Of the machine's channel.")
    peak: float = Field(description="The level of its largest sample.")
    clipped: float = Field(description="The share of its samples that are clipped, from 0 to 1.")
    bandwidth: float = Field(description="How high its sound really reaches, in Hz.")
    channel_levels: list[float] = Field(description="Of each of the source's channels; of a table, only its column.")
    advice: list[str] = Field(description="What should be put right. Empty if the sound is fit for use.")
    spectrogram: str = Field(description="As HTML with inline SVG.")


def try_source(machine: Machine, open_stream: Stream | None) -> Trial:
    """`open_stream` is the monitor's own of this source, if it has one. Nothing is stored."""
    try:
        if isinstance(machine.source, Path):
            return _try_folder(machine, machine.source)
        with _live_sound(machine, open_stream) as sound:
            return _try_sound(machine, sound)
    except AudioError as error:
        raise OffkeyError(f"{machine.shown_source}: {in_settings_terms(str(error))}") from None


def _try_folder(machine: Machine, folder: Path) -> Trial:
    paths = [folder.joinpath(*below) for below in audio_files(folder, lambda _: None, tables=bool(machine.input_rate))]
    by_age = sorted(filter(Path.is_file, paths), key=lambda path: path.stat().st_mtime, reverse=True)
    newest = islice(filter(is_meant_as_recording, by_age), _NEWEST_FILES)
    failures = []
    for path in newest:
        name = readable(path.relative_to(folder).as_posix())
        try:
            return _try_file(machine, path).model_copy(update={"file": name})
        except AudioError as error:
            failures.append(f"{name}: {error}")
    raise AudioError(failures[0] if failures else "it holds no recordings yet")


def _try_file(machine: Machine, path: Path) -> Trial:
    rate = None if machine.input_rate == "auto" else machine.input_rate
    recording = Recording(str(path), channel=machine.channel, room_channel=machine.room_channel, input_rate=rate)
    if not recording.is_table:
        with open_file(path) as sound:
            return _try_sound(machine, sound)
    stretch = next(read_stretches(recording, DEFAULT_SECONDS))  # longer, since loggers sample slowly
    if isinstance(stretch, Unreadable):
        raise AudioError(stretch.cause)
    return _measured(stretch, [stretch.samples])


@contextmanager
def _live_sound(machine: Machine, open_stream: Stream | None) -> Iterator[Sound]:
    channels = channels_to_hold(machine.channel, machine.room_channel)
    if open_stream:
        with open_stream.tapped() as tap:
            if tap:
                yield tap
                return
    with open_source(machine, _TIMEOUT, channels) as decoder:
        yield decoder


def _beginning(sound: Sound) -> Floats:
    """(channels, samples)"""
    wanted, deadline = round(SECONDS * sound.sample_rate), time.monotonic() + SECONDS + _TIMEOUT
    blocks, heard = [], 0
    for block in sound.blocks():
        blocks.append(block)
        heard += block.shape[1]
        if heard >= wanted or time.monotonic() > deadline:
            break
    if not heard:
        raise AudioError(_TOO_LITTLE)
    return np.hstack(blocks)[:, :wanted]


def _try_sound(machine: Machine, sound: Sound) -> Trial:
    channels = _beginning(sound)
    recording = Recording("trial", channel=machine.channel, room_channel=machine.room_channel)
    stretch = next(cut_stretches(InMemory(channels, sound.sample_rate), recording, SECONDS))
    return _measured(stretch, [mend(each)[0] for each in channels])


def _measured(stretch: Stretch, channels: list[Floats]) -> Trial:
    sample_rate, seconds = stretch.sample_rate, stretch.end - stretch.start
    if len(stretch.samples) < max(_FEWEST_SAMPLES, SHORTEST_SEGMENT * sample_rate):
        raise AudioError(_TOO_LITTLE)
    segment, signal = Segment(stretch.samples, sample_rate, sample_rate / 2), Signal.of(stretch)
    reach, picture = bandwidth(segment.mean_power, sample_rate), plain_picture(segment)
    peak = round(float(20 * np.log10(max(np.abs(stretch.samples).max(), 1e-6))), 1)
    advice = _advice(stretch, signal, peak, reach)
    if (room_channel := stretch.recording.room_channel) is not None and stretch.room is None:
        advice.append(f"it has no channel {room_channel} for the room's microphone")
    chart = Chart(seconds_axis(0, seconds), picture.frequencies)
    return Trial(
        file=None,
        unit="dB" if signal.in_units else "dBFS",
        seconds=seconds,
        sample_rate=sample_rate,
        level=level_in_db(stretch.samples),
        peak=peak,
        clipped=signal.health.clipped,
        bandwidth=round(reach),
        channel_levels=[level_in_db(each) for each in channels],
        advice=[in_settings_terms(each) for each in advice],
        spectrogram=chart.svg("Spectrogram of the source", image=data_uri("image/jpeg", picture.jpeg())),
    )


def _advice(stretch: Stretch, signal: Signal, peak: float, reach: float) -> list[str]:
    if flaw := plain_flaw(signal) or signal.dead_input():
        return [flaw]
    advice = [*filter(None, [interruption(signal.stuck, 0.0)])]
    if signal.in_units:  # with no full scale, and no microphone
        return advice
    if peak > -_HEADROOM_DB:
        advice.append("its peaks are near full scale, so a louder fault would clip: lower the gain")
    if level_in_db(stretch.samples) < _FAINT_DBFS:
        advice.append("it is faint: if the machine is running, raise the gain or move the microphone closer")
    if reach < _NARROW_HZ:
        advice.append(f"it reaches only {reach:.0f} Hz, and leaks and worn bearings often sound higher")
    return advice
