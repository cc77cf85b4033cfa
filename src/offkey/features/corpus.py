"""The spectrograms of many clips in one array, from which training windows are drawn."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from offkey.arrays import Floats, Integers
from offkey.features.spectra import MEL_BANDS


@dataclass(frozen=True)
class Corpus:
    frames: Floats  # (frames of all clips, 128)
    starts: Integers  # for each clip: its first frame,
    lengths: Integers  # its number of frames,
    machines: Integers  # its machine, counted from 0,
    domains: Integers  # its domain,
    classes: Integers  # and its class: its machine, unless that has several

    @classmethod
    def collect(
        cls, spectrograms: Iterable[Floats], machines: Integers, domains: Integers, classes: Integers | None = None
    ) -> Self:
        buffer, lengths = bytearray(), []  # grows in place, where joining a list would double the memory
        for spectrogram in spectrograms:
            buffer += spectrogram.tobytes()
            lengths.append(len(spectrogram))
        frames = np.frombuffer(buffer, np.float32).reshape(-1, MEL_BANDS)
        return cls(
            frames,
            np.cumsum(lengths) - lengths,
            np.array(lengths),
            machines,
            domains,
            machines if classes is None else classes,
        )

    def __len__(self) -> int:
        return len(self.starts)

    def spectrogram(self, clip: int) -> Floats:
        return self.frames[self.starts[clip] : self.starts[clip] + self.lengths[clip]]

    @property
    def machine_count(self) -> int:
        return int(self.machines.max()) + 1

    @property
    def class_count(self) -> int:
        return int(self.classes.max()) + 1


def sliding_windows(spectrogram: Floats, frames: int, stride: int) -> Floats:
    """(windows, frames, bands) as a view. A clip that is shorter than one window is repeated to fill it."""
    if len(spectrogram) < frames:
        spectrogram = spectrogram[np.arange(frames) % len(spectrogram)]
    return np.lib.stride_tricks.sliding_window_view(spectrogram, frames, axis=0)[::stride].transpose(0, 2, 1)


def covering_windows(spectrogram: Floats, frames: int) -> Floats:
    """(windows, frames, bands): evenly spread windows, as few as will hold nearly every frame."""
    every = sliding_windows(spectrogram, frames, 1)
    count = int(np.ceil(len(spectrogram) / frames - 0.25)) or 1
    return every[np.linspace(0, len(every) - 1, count).round().astype(int)]
