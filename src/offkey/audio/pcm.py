"""Samples that need no decoding, read as a `Decoder` reads any other file."""

import wave
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self

import numpy as np

from offkey.arrays import Floats
from offkey.audio.decode import check_limits, to_float
from offkey.errors import AudioError

_BLOCK = 2**18  # samples of all channels together
_PLAIN_HEADER = 44  # bytes


class Pcm:
    note = ""

    def __init__(self, sample_rate: int, channels: int, length: int) -> None:
        check_limits(sample_rate, channels)
        self.sample_rate, self.channels, self.seconds = sample_rate, channels, length / sample_rate
        self.metadata: dict[str, str] = {}
        self._position, self._length = 0, length

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def seek(self, sample: int) -> int:
        self._position = sample
        return sample

    def blocks(self) -> Iterator[Floats]:
        step = _BLOCK // self.channels
        for first in range(self._position, self._length, step):
            yield to_float(self._read(first, min(step, self._length - first)))

    def _read(self, first: int, count: int) -> np.ndarray:
        raise NotImplementedError


class InMemory(Pcm):
    def __init__(self, samples: np.ndarray, sample_rate: int) -> None:
        super().__init__(sample_rate, *samples.shape)
        self._samples = samples

    def _read(self, first: int, count: int) -> np.ndarray:
        return self._samples[:, first : first + count]


class PlainWav(Pcm):
    """A whole 16-bit WAV file without metadata. FFmpeg would take a third of a clip's scoring time over it."""

    def __init__(self, path: Path, sample_rate: int, channels: int, length: int) -> None:
        super().__init__(sample_rate, channels, length)
        self._path = path

    @classmethod
    def open(cls, path: Path) -> Self | None:
        """None for any other file."""
        with suppress(wave.Error, EOFError, OSError, RuntimeError), wave.open(str(path)) as file:
            channels, width, sample_rate, length, *_ = file.getparams()
            if width == 2 and length and path.stat().st_size == _PLAIN_HEADER + 2 * channels * length:
                return cls(path, sample_rate, channels, length)
        return None

    def _read(self, first: int, count: int) -> np.ndarray:
        offset = _PLAIN_HEADER + 2 * self.channels * first
        try:
            return np.fromfile(self._path, "<i2", count * self.channels, offset=offset).reshape(count, self.channels).T
        except (OSError, ValueError) as error:
            raise AudioError("it was cut short or removed while it was read") from error
