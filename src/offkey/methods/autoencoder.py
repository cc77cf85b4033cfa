"""`autoencoder`: the DCASE baseline that scores by how badly it rebuilds a segment."""

import numpy as np
from pydantic import Field

from offkey.arrays import Floats
from offkey.features.corpus import Corpus
from offkey.methods.base import Published


class Autoencoder(Published):
    epochs: int = Field(default=100, ge=1, le=100_000)
    batch: int = Field(default=512, ge=2, le=4096)
    learning_rate: float = Field(default=1e-3, gt=0)
    mahalanobis: bool = False  # the selective Mahalanobis score of DCASE 2023

    def windows(self, spectrogram: Floats) -> Floats:
        return spectrogram[None]

    def fit(self, corpus: Corpus, rng: np.random.Generator, device: str) -> bytes:
        from offkey.networks import autoencoder, export, windows

        source = windows.Windows(corpus, autoencoder.FRAMES, rng, device, warp=False)
        batches, steps = source.epochs_of_all(1, self.batch, self.epochs)
        network = autoencoder.Autoencoder()
        self._train(network, batches, autoencoder.squared_error, np.full(steps, self.learning_rate), device)
        precisions = autoencoder.residual_precisions(network, corpus) if self.mahalanobis else None
        return export.to_onnx(autoencoder.ClipScore(network, precisions), frames=None)
