"""Samples that need no decoding. FFmpeg would take a third of a clip's scoring time over them."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple, Self

import av
import numpy as np

from offkey.arrays import Floats
from offkey.audio.chunks import read_at
from offkey.audio.samples import check_limits, to_float
from offkey.errors import AudioError

SAMPLE_TYPES = {  # by FFmpeg's name for the encoding
    "pcm_u8": "u1",
    "pcm_s8": "i1",
    "pcm_alaw": "u1",
    "pcm_mulaw": "u1",
    "pcm_s24le": "V3",
    "pcm_s24be": "V3",
    **{f"pcm_{name}le": f"<{kind}" for name, kind in (("s16", "i2"), ("s32", "i4"), ("f32", "f4"), ("f64", "f8"))},
    **{f"pcm_{name}be": f">{kind}" for name, kind in (("s16", "i2"), ("s32", "i4"), ("f32", "f4"), ("f64", "f8"))},
}

_BLOCK = 2**18  # samples of all channels together


class Encoding(NamedTuple):
    codec: str
    sample_rate: int
    channels: int

    @property
    def frame_size(self) -> int:
        """The bytes of one sample of each channel."""
        return self.channels * np.dtype(SAMPLE_TYPES[self.codec]).itemsize


class Run(NamedTuple):
    """Samples that lie side by side in a file."""

    first: int  # samples from the start of the recording
    length: int
    offset: int  # bytes from the start of the file
    encoding: Encoding

    @property
    def end(self) -> int:
        return self.first + self.length


class Pcm:
    """Read as a `Decoder` is."""

    def __init__(self, sample_rate: int, channels: int, length: int) -> None:
        check_limits(sample_rate, channels)
        self.sample_rate, self.channels, self.seconds = sample_rate, channels, length / sample_rate
        self.metadata: dict[str, str] = {}
        self.note = ""
        self.spans: list[tuple[int, int | None]] = [(0, None)]
        self.holds_floats = False
        self._position = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def seek(self, sample: int) -> int:
        self._position = sample
        return sample

    def blocks(self) -> Iterator[Floats]:
        raise NotImplementedError


class InMemory(Pcm):
    def __init__(self, samples: np.ndarray, sample_rate: int) -> None:
        super().__init__(sample_rate, *samples.shape)
        self._samples, self.holds_floats = samples, samples.dtype.kind == "f"
        if samples.dtype.kind in "iu" and samples.itemsize > 2 and samples.any():
            self._find_full_scale()

    def _find_full_scale(self) -> None:
        """Lists and tables turn 16-bit samples into wider integers, at whose full scale they would be silence."""
        kind = self._samples.dtype
        low, high = int(self._samples.min()), int(self._samples.max())
        if kind.kind == "i" and low >= -(2**15) and high < 2**15:
            self._samples = self._samples.astype(np.int16)
            self.note = "its 32-bit integers were taken for 16-bit samples" if kind.itemsize == 4 else ""
        elif max(high, -low) <= 2 ** (4 * kind.itemsize) and (kind.kind == "u" or kind.itemsize == 8):
            raise AudioError(f"the full scale of its {kind} samples cannot be told: give floats with full scale at 1")

    def blocks(self) -> Iterator[Floats]:
        step = _BLOCK // self.channels
        for first in range(self._position, self._samples.shape[1], step):
            yield to_float(self._samples[:, first : first + step])


class PcmFile(Pcm):
    def __init__(self, path: Path, runs: list[Run]) -> None:
        _, sample_rate, channels = runs[0].encoding
        super().__init__(sample_rate, channels, sum(run.length for run in runs))
        self._path, self._runs = path, runs
        self.holds_floats = runs[0].encoding.codec.startswith("pcm_f")
        self.spans = [(runs[0].first, None)]
        for before, run in pairwise(runs):
            if run.first > before.end:
                self.spans[-1:] = [(self.spans[-1][0], before.end), (run.first, None)]

    def blocks(self) -> Iterator[Floats]:
        step = _BLOCK // self.channels
        for index in range(bisect_right(self._runs, self._position, key=attrgetter("end")), len(self._runs)):
            run = self._runs[index]
            if (run.encoding.sample_rate, run.encoding.channels) != (self.sample_rate, self.channels):
                raise AudioError("its sample rate or number of channels changes part way")
            for first in range(max(self._position - run.first, 0), run.length, step):
                yield self._read(run, first, min(step, run.length - first))

    def _read(self, run: Run, first: int, count: int) -> Floats:
        codec, offset = run.encoding.codec, run.offset + first * run.encoding.frame_size
        try:
            with self._path.open("rb", buffering=0) as file:
                samples = np.frombuffer(read_at(file, offset, count * run.encoding.frame_size), SAMPLE_TYPES[codec])
            return to_float(_linear(samples, codec).reshape(count, self.channels).T)
        except (OSError, ValueError) as error:
            raise AudioError("it was cut short or removed while it was read") from error


def _linear(samples: np.ndarray, codec: str) -> np.ndarray:
    """As a type that NumPy has."""
    if codec in ("pcm_alaw", "pcm_mulaw"):
        return _g711_levels(codec)[samples]
    if codec in ("pcm_s24le", "pcm_s24be"):
        # Read four bytes at every third, and drop the one that belongs to the next sample.
        overlapping = np.ndarray(len(samples), "<i4", samples.tobytes() + b"\0", strides=3)
        return overlapping << 8 if codec == "pcm_s24le" else overlapping.view(">i4") & ~0xFF
    return samples


@cache
def _g711_levels(codec: str) -> np.ndarray:
    """The sample that each byte stands for."""
    context = av.CodecContext.create(codec, "r")
    assert isinstance(context, av.AudioCodecContext)
    context.layout, context.sample_rate = "mono", 8000
    return context.decode(av.Packet(bytes(range(256))))[0].to_ndarray()[0].copy()
