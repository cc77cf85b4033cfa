"""`mobilenetv2`: the DCASE 2021 baseline that tells machines apart."""

import numpy as np
from pydantic import Field

from offkey.features.corpus import Corpus
from offkey.methods.base import Classifier


class MobileNetV2(Classifier):
    learning_rate: float = Field(default=1e-5, gt=0)
    width: float = Field(default=0.5, gt=0, le=4)
    train_stride: int = Field(default=8, ge=1)

    def fit(self, corpus: Corpus, rng: np.random.Generator, device: str) -> bytes:
        from torch import nn

        from offkey.networks import heads, mobilenetv2, windows

        source = windows.Windows(corpus, self.frames, rng, device)
        batches, steps = source.epochs_of_all(self.train_stride, self.batch, self.epochs)
        body = mobilenetv2.MobileNetV2(self.width)
        network = nn.Sequential(body, nn.Linear(body.width, source.classes))
        self._train(network, batches, heads.cross_entropy, np.full(steps, self.learning_rate), device)
        return self._export(network, source)
