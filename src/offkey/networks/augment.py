"""The papers' ways of making new training examples from log-mel windows."""

import numpy as np
import torch

from offkey.arrays import Floats
from offkey.networks.windows import Batch, Windows

AITHU_WEIGHTS = (1.0, 0.5, 0.6)  # of the first machine in the report's three kinds of example


def mix(first: Batch, second: Batch, weights: Floats) -> Batch:
    """DPTrans's equations 6 and 7: `weights` of the first examples and the rest of the second."""
    share = torch.from_numpy(weights).to(first[0])
    return torch.lerp(second[0], first[0], share[:, None, None]), torch.lerp(second[1], first[1], share[:, None])


def mixup(batch: Batch, rng: np.random.Generator) -> Batch:
    """Mix examples with their neighbours in the shuffled batch, by weights from Beta(1, 1)."""
    windows, targets = batch
    rng.random(len(windows))  # without this draw, every seed would give another network than in measured results
    weights = rng.beta(1, 1, len(windows))
    return mix(batch, (windows.roll(1, 0), targets.roll(1, 0)), weights)


def weighted_mix(batch: Batch, source: Windows) -> Batch:
    """AITHU's section 2: each example stays alone, or is mixed with another class at 0.5/0.5 or 0.6/0.4."""
    classes = batch[1].argmax(dim=1).cpu().numpy()
    others = (classes + source.rng.integers(1, source.classes, len(classes))) % source.classes
    return mix(batch, source.of_classes(others), source.rng.choice(AITHU_WEIGHTS, len(classes)))


def spec_augment(batch: Batch, rng: np.random.Generator) -> Batch:
    """Hide up to two runs of up to 4 frames, and two of up to 8 bands, under each window's mean."""
    windows, targets = batch
    count, frames, bands = windows.shape

    def masks(size: int, widest: int) -> np.ndarray:
        widths = rng.integers(1, widest + 1, (count, 2, 1))
        starts = rng.integers(size - widths + 1)
        used = np.arange(2)[:, None] < rng.integers(3, size=(count, 1, 1))
        return np.asarray((used & (np.arange(size) >= starts) & (np.arange(size) < starts + widths)).any(axis=1))

    hidden = torch.from_numpy(masks(frames, 4)[:, :, None] | masks(bands, 8)[:, None, :]).to(windows.device)
    return torch.where(hidden, windows.mean(dim=(1, 2), keepdim=True), windows), targets
