"""Any audio or video file as blocks of float samples."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Self

import av
import numpy as np

from offkey.arrays import Floats
from offkey.errors import AudioError

MAX_CHANNELS = 64
MAX_SAMPLE_RATE = 768_000
MAX_AMPLITUDE = 2.0**32  # float files may hold unscaled 32-bit integers; anything larger is damage

CUT_OFF = "the file is cut off or damaged: the sound that it holds was used"

_BLOCK_SAMPLES = 32_768
_OPTIONS = {
    # Only containers that hold their own sound: a playlist would make FFmpeg open other files and URLs.
    "format_whitelist": "wav,w64,aiff,au,caf,flac,mp3,aac,ac3,amr,ape,wv,ogg,mov,matroska,avi,asf,flv,mpeg,mpegts",
    # FFmpeg searches a WAV file's packets for compressed sound, which takes longer than decoding all of it.
    "max_size": "16384",
    "max_probe_packets": "1",
}


class Decoder:
    """An open recording. `note` says what was wrong with it, once its blocks have been read."""

    def __init__(self, container: av.container.InputContainer, live: bool = False) -> None:
        self.note = ""
        self._live = live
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
        codec, tick = self._stream.codec_context.name, self._stream.time_base
        exact = codec == "flac" or codec.startswith("pcm_")
        if not sample or not exact or self._container.format.name not in ("wav", "w64", "aiff", "flac"):
            return 0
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
        """Arrays of (channels, samples) with full scale at 1."""
        for frame in self._frames() if self._live else _gathered(self._frames()):
            if (frame.sample_rate, frame.layout.nb_channels) != (self.sample_rate, self.channels):
                raise AudioError("its sample rate or number of channels changes part way")
            samples = frame.to_ndarray()
            self._position += frame.samples
            yield to_float(samples if frame.format.is_planar else samples.reshape(-1, self.channels).T)
        if not self._position:
            raise AudioError("it holds no sound")
        # The margin is for headers that only estimate the length.
        if self.seconds and self._position / self.sample_rate < 0.95 * self.seconds - 0.2:
            self.note = CUT_OFF

    def _frames(self) -> Iterator[av.AudioFrame]:
        damaged = False
        try:
            for packet in self._container.demux(self._stream):
                damaged |= packet.is_corrupt
                try:
                    yield from self._stream.decode(packet)
                except av.FFmpegError:  # one bad packet costs only its own sound
                    damaged = True
        except av.FFmpegError:
            damaged = True
        if damaged:
            self.note = CUT_OFF


def _gathered(frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """Codecs give some 20 ms at a time, and handling so little would take longer than decoding it."""
    for _, alike in groupby(frames, lambda frame: (frame.sample_rate, frame.layout.name, frame.format.name)):
        queue = av.AudioFifo()
        for frame in alike:
            frame.pts = None  # or the queue refuses a gap in the times
            queue.write(frame)
            if queue.samples >= _BLOCK_SAMPLES and (block := queue.read()):
                yield block
        if rest := queue.read():
            yield rest


def open_file(path: Path) -> Decoder:
    try:
        with path.open("rb") as file:
            magic = file.read(4)
        if not magic:
            raise AudioError("the file is empty")
        if magic == b"RIFX":  # FFmpeg decodes some of these as noise, without an error
            raise AudioError("big-endian WAV is not supported: save it as ordinary WAV")
        return Decoder(av.open(f"file:{path}", container_options=_OPTIONS, metadata_errors="replace"))
    except av.FFmpegError as error:
        raise AudioError("not a known audio format, or its header is damaged") from error
    except OSError as error:
        raise AudioError(f"cannot open it: {error.strerror}") from error


def check_limits(sample_rate: int, channels: int) -> None:
    if channels > MAX_CHANNELS:
        raise AudioError(f"it has {channels} channels; the limit is {MAX_CHANNELS}")
    if not 0 < sample_rate <= MAX_SAMPLE_RATE:
        raise AudioError(f"its sample rate is {sample_rate} Hz; the limit is {MAX_SAMPLE_RATE} Hz")


def to_float(samples: np.ndarray) -> Floats:
    """Samples of any PCM type as float32."""
    if samples.dtype.kind == "f":
        if not np.abs(samples).max(initial=0) <= MAX_AMPLITUDE:
            raise AudioError("it holds samples that are not numbers, or far beyond full scale")
        return samples.astype(np.float32, copy=False)
    full_scale = 2.0 ** (8 * samples.dtype.itemsize - 1)
    scaled = np.multiply(samples, 1 / full_scale, dtype=np.float32)
    return scaled - 1 if samples.dtype.kind == "u" else scaled
