"""What surrounds a network's body: the scale of its input, the losses that train it and the papers' score."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

cross_entropy = functional.cross_entropy  # DPTrans's equation 4, which takes mixed targets too


def kl_divergence(logits: Tensor, weights: Tensor) -> Tensor:
    """AITHU's loss against the mixing weights."""
    return functional.kl_div(logits.log_softmax(dim=1), weights, reduction="batchmean")


class LogitScore(nn.Module):
    """ln((1 - p) / p) for each of the first `machines` classes, from logits, since p rounds to 1."""

    own: Tensor

    def __init__(self, machines: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("own", torch.eye(machines, classes, dtype=torch.bool))

    def forward(self, logits: Tensor) -> Tensor:
        others = logits[:, None, :].masked_fill(self.own, -math.inf)
        top = others.amax(dim=2)
        return top + (others - top[:, :, None]).exp().sum(dim=2).log() - logits[:, : len(self.own)]


class PairedBels(nn.Module):
    """Each pair of frames as one, in bels above `centre`. A scale for each band would lose the shape."""

    def __init__(self, centre: float) -> None:
        super().__init__()
        self.centre = centre

    def forward(self, decibels: Tensor) -> Tensor:
        return (functional.avg_pool2d(decibels[:, None], (2, 1))[:, 0] - self.centre) / 10


class WithMeanSpectrum(nn.Module):
    """An embedding followed by its window's mean, for a body whose layer normalisation makes it deaf to level."""

    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.body = body

    def forward(self, windows: Tensor) -> Tensor:
        return torch.cat([self.body(windows), windows.mean(dim=1)], dim=1)
