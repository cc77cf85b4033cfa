"""Reading a recording as stretches of one channel, in constant memory."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from math import inf
from typing import Protocol

import numpy as np

from offkey.arrays import Floats
from offkey.audio.decode import open_file
from offkey.audio.ffmpeg import Decoder
from offkey.audio.pcm import InMemory, Pcm
from offkey.audio.samples import mend, without_offset
from offkey.audio.segments import DROPPED_REMAINDER, cut
from offkey.audio.tables.signals import TableFile
from offkey.audio.times import recording_time
from offkey.datasets.recording import Channel, Recording
from offkey.errors import AudioError

_HISS = 0.001  # peak to peak: the most that an unconnected input gives


@dataclass(frozen=True, eq=False, slots=True)
class Stretch:
    """The samples of one segment, at the rate that they were stored in."""

    recording: Recording
    samples: Floats
    sample_rate: int
    start: float  # seconds from the start of the file
    time: datetime | None = None
    note: str = ""
    channel_hint: str = ""  # where the default channel has next to no sound, and another has some
    room: Floats | None = None  # the same moments from the room's microphone, where the recording has that channel

    @property
    def end(self) -> float:
        return self.start + len(self.samples) / self.sample_rate


@dataclass(frozen=True, eq=False, slots=True)
class Unreadable:
    recording: Recording
    cause: str


class Sound(Protocol):
    sample_rate: int

    def blocks(self) -> Iterator[Floats]: ...


def open_recording(recording: Recording) -> Decoder | Pcm:
    if recording.samples is not None and recording.sample_rate is not None:
        samples = without_offset(recording.samples) if recording.physical else recording.samples
        return InMemory(samples, recording.sample_rate)
    if recording.is_table:
        return TableFile(recording.path, recording.input_rate, has_channel=recording.channel is not None)
    return open_file(recording.path)


def is_stored_as_floats(recording: Recording) -> bool:
    try:
        with open_recording(recording) as decoder:
            return isinstance(decoder, Pcm) and decoder.holds_floats
    except AudioError:
        return False


def has_time(recording: Recording) -> bool:
    try:
        with open_recording(recording) as decoder:
            return recording_time(recording.path.stem, decoder.metadata) is not None
    except AudioError:
        return False


def read_stretches(
    recording: Recording, seconds: float, default_channel: Channel | None = None, dropped: float = DROPPED_REMAINDER
) -> Iterator[Stretch | Unreadable]:
    """At least one item. What could be read comes first, and then the cause of any failure.

    Without any channel, sound is taken from channel 0, and a table from its only column that could be a signal.
    A stretch's note tells of its own damage. The last one's also tells what is wrong with the file as a whole.
    """
    latest = None  # held back, because only the end of a file shows whether it was cut off
    earlier_damage = ""
    try:
        with open_recording(recording) as decoder:
            for stretch in _of_each_span(decoder, recording, seconds, default_channel, dropped):
                if latest:
                    yield latest
                    if latest.note and not earlier_damage:
                        earlier_damage = f"the file has damage, first from {latest.start:g} to {latest.end:g} s"
                latest = stretch
        if latest is None:
            raise AudioError(f"it holds no sound after {recording.start:g} s")
        note = "; ".join(filter(None, [latest.note, earlier_damage, decoder.note]))
        yield replace(latest, note=note) if note else latest
    except AudioError as error:
        if latest:
            yield latest
        yield Unreadable(recording, str(error))


def _of_each_span(
    decoder: Decoder | Pcm, recording: Recording, seconds: float, default_channel: Channel | None, dropped: float
) -> Iterator[Stretch]:
    """No segment reaches over a pause in the recording."""
    rate = decoder.sample_rate
    if isinstance(decoder, TableFile):
        decoder.choose(default_channel if recording.channel is None else recording.channel, recording.room_channel)
    began = recording_time(recording.path.stem, decoder.metadata, decoder.seconds)
    for first, last in decoder.spans:
        start = max(recording.start, first / rate)
        end = min(inf if recording.end is None else recording.end, inf if last is None else last / rate)
        if start >= end:
            continue
        sound = _Excerpt(decoder, round(start * rate), None if end == inf else round(end * rate))
        yield from cut_stretches(sound, recording, seconds, default_channel, dropped, start=start, began=began)
        if sound.failure:
            raise sound.failure


class _Excerpt:
    """Some of a decoder's samples. A failure ends them, so that the sound before it is still cut to its end."""

    def __init__(self, decoder: Decoder | Pcm, first: int, last: int | None) -> None:
        self.sample_rate = decoder.sample_rate
        self.failure: AudioError | None = None
        self._decoder, self._first, self._last = decoder, first, last

    def blocks(self) -> Iterator[Floats]:
        position = self._decoder.seek(self._first)
        try:
            for block in self._decoder.blocks():
                yield block[:, max(self._first - position, 0) : None if self._last is None else self._last - position]
                position += block.shape[1]
                if self._last is not None and position >= self._last:
                    return
        except AudioError as error:
            self.failure = error


def cut_stretches(
    sound: Sound,
    recording: Recording,
    seconds: float,
    default_channel: Channel | None = None,
    dropped: float = DROPPED_REMAINDER,
    *,
    start: float = 0.0,
    began: datetime | None = None,
) -> Iterator[Stretch]:
    """Each stretch as soon as its last sample has come. `sound` sets in `start` seconds after the recording `began`."""
    rate = sound.sample_rate
    picker = _picker(recording, default_channel)
    for first, picked in cut(map(picker.pick, sound.blocks()), max(1, round(seconds * rate)), dropped):
        place = start + first / rate
        time = began and began + timedelta(seconds=place)
        hint = picker.hint() if recording.channel is None and not recording.in_units else ""
        near, room = picked.T.copy() if picked.ndim == 2 else (picked, None)
        samples, lost = mend(near)
        room = None if room is None else mend(room)[0]
        yield Stretch(recording, samples, rate, place, time, _loss(lost, rate), hint, room)


def _picker(recording: Recording, default_channel: Channel | None) -> "ChannelPicker":
    if recording.is_table:  # its blocks hold only the columns that were chosen
        return ChannelPicker(0, None if recording.room_channel is None else 1)
    channel = default_channel if recording.channel is None else recording.channel
    return ChannelPicker(channel or 0, recording.room_channel)


def _loss(samples: int, rate: int) -> str:
    if not samples:
        return ""
    amount = (
        "one sample" if samples == 1 else f"{samples} samples" if samples < rate / 100 else f"{samples / rate:.2f} s"
    )
    return f"{amount} lost here: damaged, or not numbers"


class ChannelPicker:
    """Takes the machine's channel from each block, and notices when it is silent while another is not."""

    def __init__(self, channel: Channel, room_channel: int | None = None) -> None:
        self.channel, self.room_channel = channel, room_channel
        self._swings: Floats | None = None

    def pick(self, block: Floats) -> Floats:
        """(samples,), or (samples, 2) with the room's channel second, if one is asked for and the block has it."""
        if self.room_channel is None or self.room_channel >= len(block):
            return self._machine(block)
        near = np.delete(block, self.room_channel, axis=0) if self.channel == "mean" else block
        return np.column_stack([self._machine(near), block[self.room_channel]])

    def _machine(self, block: Floats) -> Floats:
        if self.channel == "mean":
            return block.mean(axis=0)
        if isinstance(self.channel, str) or self.channel >= len(block):
            raise AudioError(f"it has no channel {self.channel!r}: choose --channel from 0 to {len(block) - 1}")
        if len(block) == 1 or not block.size:
            return block[self.channel]
        picked = block[self.channel].copy()  # lets go of the other channels
        if self._swings is None:
            self._swings = np.zeros(len(block))
        if self._swings[self.channel] < _HISS:
            self._swings = np.fmax(self._swings, np.ptp(block, axis=1))
        return picked

    def hint(self) -> str:
        """Judged on all the blocks so far."""
        if self._swings is None or isinstance(self.channel, str):
            return ""
        own, live = self._swings[self.channel], self._swings.argmax()
        if own >= _HISS or self._swings[live] <= max(30 * own, _HISS):
            return ""
        return f"channel {self.channel} is silent, but channel {live} has sound: try --channel {live}"
