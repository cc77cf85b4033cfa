"""Batches of labelled windows, gathered from the corpus only when a step needs them."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from offkey.arrays import Integers
from offkey.features.corpus import Corpus
from offkey.features.spectra import MEL_BANDS

Batch = tuple[Tensor, Tensor]  # windows (batch, frames, 128), and their weight in each class (batch, classes)

# Copies that stand in for other machines, as (shift in mel bands, stretch of the mel axis).
WARPS = [(0, 1.0), (-2, 1.0), (2, 1.0), (0, 0.95), (0, 1.05), (-5, 1.0), (5, 1.0), (0, 0.88), (0, 1.12)]


def warp_matrix(shift: float, stretch: float) -> Tensor:
    """(128, 128): moves the sound of band b to band b * stretch + shift, and repeats the edge bands."""
    bands = torch.arange(MEL_BANDS)
    source = ((bands - shift) / stretch).clamp(0, MEL_BANDS - 1)
    return (1 - (bands[:, None] - source).abs()).clamp(min=0)


class Windows:
    """The corpus gives the classes. A lone machine is told apart from warped copies too, unless `warp` is off."""

    def __init__(self, corpus: Corpus, frames: int, rng: np.random.Generator, device: str, warp: bool = True) -> None:
        self.corpus, self.frames, self.rng, self.device = corpus, frames, rng, device
        self.copies = copies = len(WARPS) if warp and corpus.machine_count == 1 else 1
        self.classes = corpus.class_count * copies
        self._features = torch.from_numpy(corpus.frames).to(device)
        self._starts = corpus.starts
        self._positions = np.maximum(corpus.lengths - frames, 0) + 1
        self._warps = torch.stack([warp_matrix(*warp) for warp in WARPS[:copies]]).to(device)
        self._clips_of = [np.flatnonzero(corpus.classes == number) for number in range(corpus.class_count)]

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def gather(self, clips: Integers, offsets: Integers | None = None, copies: Integers | None = None) -> Batch:
        """A window from each clip, at a random offset and under a random warp unless those are given."""
        offsets = self.rng.integers(self._positions[clips]) if offsets is None else offsets
        copies = self.rng.integers(self.copies, size=len(clips)) if copies is None else copies
        within = (offsets[:, None] + np.arange(self.frames)) % self.corpus.lengths[clips, None]
        windows = functional.embedding(self.tensor(self._starts[clips, None] + within), self._features)
        if self.copies > 1:
            windows = windows @ self._warps[self.tensor(copies)]
        classes = self.tensor(copies * self.corpus.class_count + self.corpus.classes[clips])
        return windows, functional.one_hot(classes.long(), self.classes).float()

    def of_classes(self, classes: Integers) -> Batch:
        """A random window of each of these classes."""
        copies, unwarped = np.divmod(classes, self.corpus.class_count)
        choices = self.rng.integers([len(self._clips_of[number]) for number in unwarped])
        clips = np.array([self._clips_of[number][i] for number, i in zip(unwarped, choices, strict=True)])
        return self.gather(clips, copies=copies)

    def epochs_of_all(self, stride: int, batch: int, epochs: int) -> tuple[Iterator[Batch], int]:
        """Batches, and their number, where an epoch is every window at this stride."""
        each = [np.arange(0, positions, stride) for positions in self._positions]
        clips, offsets = np.repeat(np.arange(len(each)), [len(part) for part in each]), np.concatenate(each)
        picks, steps = self._shuffled(len(clips), batch, epochs)
        return (self.gather(clips[pick], offsets[pick]) for pick in picks), steps

    def epochs_of_random(self, per_clip: int, batch: int, epochs: int) -> tuple[Iterator[Batch], int]:
        """Batches, and their number, where an epoch is `per_clip` random windows from each clip."""
        picks, steps = self._shuffled(len(self._starts) * per_clip, batch, epochs)
        return (self.gather(pick // per_clip) for pick in picks), steps

    def _shuffled(self, count: int, batch: int, epochs: int) -> tuple[Iterator[Integers], int]:
        # Batches are evened out, since batch normalisation cannot learn from a last batch of one.
        in_epoch = max(1, min(-(-count // batch), count // 2))
        picks = (pick for _ in range(epochs) for pick in np.array_split(self.rng.permutation(count), in_epoch))
        return picks, in_epoch * epochs
