"""The dense autoencoder that is the first baseline of every DCASE year, and its two scores."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from offkey.features.corpus import Corpus, sliding_windows
from offkey.features.spectra import MEL_BANDS

FRAMES = 5
WIDTH = FRAMES * MEL_BANDS


class Autoencoder(nn.Module):
    """(batch, 5, 128) to its residual, (batch, 640)."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise([WIDTH, 128, 128, 128, 128, 8, 128, 128, 128, 128]):
            layers += [nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU(inplace=True)]
        self.layers = nn.Sequential(*layers, nn.Linear(128, WIDTH))

    def forward(self, windows: Tensor) -> Tensor:
        return windows.flatten(1) - self.layers(windows.flatten(1))


def squared_error(residuals: Tensor, _classes: Tensor) -> Tensor:
    return nn.functional.mse_loss(residuals, torch.zeros_like(residuals))


class ClipScore(nn.Module):
    """(clips, frames, 128) to (clips, 1).

    The mean squared error; or, given each domain's precision matrix, the smallest squared Mahalanobis
    distance of the clip's mean residual, taken over single frames.
    """

    precisions: Tensor | None

    def __init__(self, autoencoder: Autoencoder, precisions: Tensor | None) -> None:
        super().__init__()
        self.autoencoder = autoencoder
        self.register_buffer("precisions", precisions)

    def forward(self, clips: Tensor) -> Tensor:
        windows = torch.cat([clips[:, first : first - FRAMES + 1 or None] for first in range(FRAMES)], dim=2)
        residuals = self.autoencoder(windows.flatten(0, 1)).reshape(clips.shape[0], -1, WIDTH)
        if self.precisions is None:
            return residuals.square().mean(dim=(1, 2))[:, None]
        mean = residuals.reshape(clips.shape[0], -1, MEL_BANDS).mean(dim=1)
        return ((mean @ self.precisions) * mean).sum(dim=2).amin(dim=0)[:, None]


@torch.no_grad()
def residual_precisions(autoencoder: Autoencoder, corpus: Corpus) -> Tensor:
    """(domains, 128, 128): the inverse covariance of each domain's residuals, cut into single frames."""
    precisions = []
    for domain in sorted(set(corpus.domains)):
        count, total, products = 0, torch.zeros(MEL_BANDS).double(), torch.zeros(MEL_BANDS, MEL_BANDS).double()
        for clip in (corpus.domains == domain).nonzero()[0]:
            windows = sliding_windows(corpus.spectrogram(clip), FRAMES, 1)
            residuals = autoencoder(torch.tensor(windows)).reshape(-1, MEL_BANDS).double()
            count += len(residuals)
            total += residuals.sum(dim=0)
            products += residuals.T @ residuals
        covariance = (products - total.outer(total) / count) / max(count - 1, 1)
        # The inverse, unless a domain has fewer frames than bands.
        precisions.append(torch.linalg.pinv(covariance, rtol=1e-8, hermitian=True).float())
    return torch.stack(precisions)
