"""Reading a recording as stretches of one channel, in constant memory."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np

from offkey.arrays import Floats
from offkey.audio.decode import Decoder, open_file
from offkey.audio.pcm import InMemory, Pcm, PlainWav
from offkey.audio.segments import DROPPED_REMAINDER, cut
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


def open_recording(recording: Recording) -> Decoder | Pcm:
    if recording.samples is not None and recording.sample_rate is not None:
        return InMemory(recording.samples, recording.sample_rate)
    return PlainWav.open(recording.path) or open_file(recording.path)


def has_time(recording: Recording) -> bool:
    try:
        with open_recording(recording) as decoder:
            return recording_time(recording.path.stem, decoder.metadata) is not None
    except AudioError:
        return False


def read_stretches(
    recording: Recording, seconds: float, default_channel: Channel = 0, dropped: float = DROPPED_REMAINDER
) -> Iterator[Stretch | Unreadable]:
    """At least one item. What could be read comes first, and then the cause of any failure."""
    latest = None  # held back, because only the end of a file shows whether it was cut off
    try:
        with open_recording(recording) as decoder:
            for stretch in cut_stretches(decoder, recording, seconds, default_channel, dropped):
                if latest:
                    yield latest
                latest = stretch
        if latest is None:
            raise AudioError(f"it holds no sound after {recording.start:g} s")
        yield replace(latest, note=decoder.note) if decoder.note else latest
    except AudioError as error:
        if latest:
            yield latest
        yield Unreadable(recording, str(error))


def cut_stretches(
    decoder: Decoder | Pcm,
    recording: Recording,
    seconds: float,
    default_channel: Channel = 0,
    dropped: float = DROPPED_REMAINDER,
) -> Iterator[Stretch]:
    """Each stretch of an open file or stream, as soon as its last sample has come."""
    rate = decoder.sample_rate
    began = recording_time(recording.path.stem, decoder.metadata)
    picker = ChannelPicker(default_channel if recording.channel is None else recording.channel, recording.room_channel)
    blocks = map(picker.pick, _between(decoder, recording.start, recording.end))
    for first, picked in cut(blocks, max(1, round(seconds * rate)), dropped):
        start = recording.start + first / rate
        time = began and began + timedelta(seconds=start)
        hint = picker.hint() if recording.channel is None else ""
        samples, room = picked.T.copy() if picked.ndim == 2 else (picked, None)
        yield Stretch(recording, samples, rate, start, time, channel_hint=hint, room=room)


def _between(decoder: Decoder | Pcm, start: float, end: float | None) -> Iterator[Floats]:
    if not start and end is None:
        yield from decoder.blocks()
        return
    first = round(start * decoder.sample_rate)
    last = None if end is None else round(end * decoder.sample_rate)
    position = decoder.seek(first)
    for block in decoder.blocks():
        yield block[:, max(first - position, 0) : None if last is None else last - position]
        position += block.shape[1]
        if last is not None and position >= last:
            return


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
        if self.channel >= len(block):
            raise AudioError(f"it has no channel {self.channel}: choose --channel from 0 to {len(block) - 1}")
        if len(block) == 1 or not block.size:
            return block[self.channel]
        picked = block[self.channel].copy()  # lets go of the other channels
        if self._swings is None:
            self._swings = np.zeros(len(block))
        if self._swings[self.channel] < _HISS:
            self._swings = np.maximum(self._swings, np.ptp(block, axis=1))
        return picked

    def hint(self) -> str:
        """Judged on all the blocks so far."""
        if self._swings is None or self.channel == "mean":
            return ""
        own, live = self._swings[self.channel], self._swings.argmax()
        if own >= _HISS or self._swings[live] <= max(30 * own, _HISS):
            return ""
        return f"channel {self.channel} is silent, but channel {live} has sound: try --channel {live}"
