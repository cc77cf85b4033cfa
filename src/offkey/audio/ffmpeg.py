"""Compressed sound, sound tracks and streams, as FFmpeg decodes them."""

import time
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Self, TypeAlias

import av
import numpy as np

from offkey.arrays import Floats
from offkey.audio.chunks import CUT_OFF
from offkey.audio.samples import check_limits, to_float
from offkey.errors import AudioError

_BLOCK_SAMPLES = 32_768

# A jump in a file's timestamps is lost sound if it is longer than they can be off, in seconds. Cameras stamp packets
# as they arrive, and FLAC counts samples.
_JITTER = {"flac": 0.0, "ogg": 0.1}
_USUAL_JITTER, _JITTER_AFTER_DAMAGE = 0.5, 0.005
_MOST_LOST = 600.0  # seconds beyond the length of the sound so far; a longer jump is a clock that was set

_POLL = 0.005  # seconds between asking a device that had nothing ready
_USUAL_PACKET = 0.02  # seconds, for one that states no duration
# The bytes in a sample of the codecs that cameras use, and whose packets can simply be joined.
_PLAIN_CODECS = {"pcm_mulaw": 1, "pcm_alaw": 1, "pcm_s16be": 2, "pcm_s24be": 3}

# From packets, each with its seconds, to lists of them.
Batching: TypeAlias = Callable[[Iterator[tuple[av.Packet, float]]], Iterator[list[av.Packet]]]


class Decoder:
    """An open recording. `note` says what was wrong with it, once its blocks have been read."""

    def __init__(self, container: av.container.InputContainer, timeout: float | None = None) -> None:
        """Live sound has a `timeout`, in seconds."""
        self.note = ""
        self.spans: list[tuple[int, int | None]] = [(0, None)]  # the samples that were recorded without a pause
        self._timeout = timeout
        self._damaged = self._just_damaged = False
        self._position = 0
        self._container = container
        try:
            self._read_header()
        except AudioError:
            container.close()
            raise

    def _read_header(self) -> None:
        if not self._container.streams.audio:
            raise AudioError("it has no sound track")
        self._stream = stream = self._container.streams.audio[0]
        if stream.codec_context is None or not stream.rate or not stream.channels:
            raise AudioError("its sound track is damaged or in an unknown encoding")
        self.codec: str = stream.codec_context.name
        self._is_lossy = not stream.codec_context.codec.lossless
        if self.codec == "flac":  # or a damaged frame can pass as noise
            stream.codec_context.options = {"err_detect": "crccheck+explode"}
        self.sample_rate: int = stream.rate
        self.channels: int = stream.channels
        check_limits(self.sample_rate, self.channels)
        self.metadata = {key.lower(): text for key, text in (stream.metadata | self._container.metadata).items()}
        self.seconds: float | None = None  # as the header states it, which need not be true
        if stream.duration and stream.time_base:
            self.seconds = float(stream.duration * stream.time_base)
        elif self._container.duration:
            self.seconds = self._container.duration / av.time_base

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._container.close()

    def seek(self, sample: int) -> int:
        """Jump to `sample` or somewhat before, where the format can do that exactly. Give the position."""
        if not sample or self._container.format.name != "flac":
            return 0
        tick = self._stream.time_base
        assert tick is not None
        try:
            self._container.seek(int(sample / tick / self.sample_rate), stream=self._stream)
            landed = next(self._container.demux(self._stream)).pts or 0
        except av.FFmpegError:
            landed = 0
        self._container.seek(landed, stream=self._stream)
        self._position = round(landed * tick * self.sample_rate)
        return self._position

    def blocks(self) -> Iterator[Floats]:
        """Arrays of (channels, samples) with full scale at 1, and NaN for sound that a file has lost."""
        return self._blocks(self._frames(self._packets()) if self._timeout else _gathered(self._with_losses()))

    def blocks_in_batches(self, batching: Batching) -> Iterator[Floats]:
        """Of live sound, with far less work for each packet. `batching` decides when packets are read."""
        tick = float(self._stream.time_base or 0)
        timed = ((each, (each.duration or 0) * tick or _USUAL_PACKET) for each in self._packets())
        return self._blocks(frame for batch in batching(timed) for frame in self._frames_of_batch(batch))

    def _frames_of_batch(self, packets: list[av.Packet]) -> Iterator[av.AudioFrame | int]:
        if size := self.channels * _PLAIN_CODECS.get(self.codec, 0):
            # As decoding them one by one would, so that a packet that is cut off shifts no later sample.
            whole = (memoryview(each)[: each.size // size * size] for each in packets if each.size)
            return self._frames([av.Packet(joined)] if (joined := b"".join(whole)) else [])
        return _gathered(self._frames(packets))

    def _blocks(self, frames: Iterable[av.AudioFrame | int]) -> Iterator[Floats]:
        for frame in frames:
            if isinstance(frame, int):
                for first in range(0, frame, _BLOCK_SAMPLES):
                    yield np.full((self.channels, min(_BLOCK_SAMPLES, frame - first)), np.nan, np.float32)
                self._position += frame
                continue
            if (frame.sample_rate, frame.layout.nb_channels) != (self.sample_rate, self.channels):
                raise AudioError("its sample rate or number of channels changes part way")
            samples = frame.to_ndarray()
            self._position += frame.samples
            block = to_float(samples if frame.format.is_planar else samples.reshape(-1, self.channels).T)
            # Lossy coding turns a flat top into overshoot. Cutting that off, as a player does, keeps clipping visible.
            yield block.clip(-1, 1) if self._is_lossy else block
        if not self._position:
            raise AudioError("it holds no sound")
        if self._damaged or self._ends_early():
            self.note = CUT_OFF

    def _ends_early(self) -> bool:
        if not self.seconds:
            return False
        if self._container.format.name == "flac":
            return self._position < round(self.seconds * self.sample_rate)
        return self._position / self.sample_rate < 0.95 * self.seconds - 0.2  # other headers may only estimate

    def _with_losses(self) -> Iterator[av.AudioFrame | int]:
        """The frames, and between them the number of samples that are missing, so that later times stay right."""
        form, rate = self._container.format.name, self.sample_rate
        samples_per_tick = float((self._stream.time_base or 0) * rate)
        jitter = _JITTER.get(form, _USUAL_JITTER)
        allowance = _MOST_LOST * rate
        expected = self._position if form == "flac" and self.seconds else None
        for frame in self._frames(self._packets()):
            if frame.pts is not None:
                stamped = round(frame.pts * samples_per_tick)
                lost = 0 if expected is None else stamped - expected
                if lost > rate * (min(jitter, _JITTER_AFTER_DAMAGE) if self._just_damaged else jitter):
                    if lost <= allowance:
                        allowance -= lost
                        yield lost
                    else:
                        self._damaged = True
                expected = stamped
            if expected is not None:
                expected += frame.samples
            allowance += frame.samples
            self._just_damaged = False
            yield frame

    def _frames(self, packets: Iterable[av.Packet]) -> Iterator[av.AudioFrame]:
        for packet in packets:
            try:
                yield from self._stream.decode(packet)
                if packet.is_corrupt:
                    self._damaged = self._just_damaged = True
            except av.FFmpegError:  # one bad packet costs only its own sound
                self._damaged = self._just_damaged = True

    def _packets(self) -> Iterator[av.Packet]:
        """Some devices, such as those of macOS, answer "try again" and do not wait for their next buffer."""
        waited = 0.0
        while True:
            try:
                for packet in self._container.demux(self._stream):
                    waited = 0.0
                    yield packet
                return
            except av.FFmpegError as error:
                if not isinstance(error, BlockingIOError) or waited >= (self._timeout or 0):
                    self._damaged = True
                    return
                time.sleep(_POLL)
                waited += _POLL


def _gathered(frames: Iterator[av.AudioFrame | int]) -> Iterator[av.AudioFrame | int]:
    """Codecs give some 20 ms at a time, and handling so little would take longer than decoding it."""

    def kind(frame: av.AudioFrame | int) -> tuple[int, str, str] | None:
        return None if isinstance(frame, int) else (frame.sample_rate, frame.layout.name, frame.format.name)

    for _, alike in groupby(frames, kind):
        queue = av.AudioFifo()
        for frame in alike:
            if isinstance(frame, int):
                yield frame
                continue
            frame.pts = None  # or the queue refuses a gap in the times
            queue.write(frame)
            if queue.samples >= _BLOCK_SAMPLES and (block := queue.read()):
                yield block
        if rest := queue.read():
            yield rest
