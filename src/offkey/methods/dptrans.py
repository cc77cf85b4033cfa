"""`dptrans`: the dual-path Transformer (Bai, Wang and Chen, 2021)."""

from typing import Self

import numpy as np
from pydantic import Field

from offkey.arrays import Floats
from offkey.features.corpus import Corpus, covering_windows
from offkey.methods.base import Classifier, Embedding

PAPER_FRAMES = (64, 128, 256)


class PaperDPTrans(Classifier):
    frames: int = Field(default=256, ge=16, le=1024, multiple_of=8)  # P; unless set, the longest that a segment fills
    blocks: int = Field(default=3, ge=1, le=24)
    layers: int = Field(default=1, ge=1, le=24)
    feed_forward: int = Field(default=32, ge=1, le=4096)
    batch: int = Field(default=16, ge=2, le=4096)
    learning_rate: float = Field(default=4e-4, gt=0)  # at its peak
    warm_up: int = Field(default=4000, ge=1)  # steps, but at most a fifth of the run
    train_stride: int = Field(default=8, ge=1)

    def for_segments(self, frames: int) -> Self:
        if "frames" in self.model_fields_set:
            return self
        longest = max((each for each in PAPER_FRAMES if each <= frames), default=PAPER_FRAMES[0])
        return self.model_copy(update={"frames": longest})

    def fit(self, corpus: Corpus, rng: np.random.Generator, device: str) -> bytes:
        from torch import nn

        from offkey.networks import augment, dptrans, heads, loop, windows

        source = windows.Windows(corpus, self.frames, rng, device)
        plain, steps = source.epochs_of_all(self.train_stride, self.batch, self.epochs)
        batches = (augment.spec_augment(augment.mixup(batch, rng), rng) for batch in plain)
        warm_up = min(self.warm_up, max(1, min(steps, self.steps or steps) // 5))
        rates = loop.warm_up_then_decay(self.learning_rate, warm_up, steps // self.epochs, self.epochs)
        body = dptrans.DPTrans(self.frames, self.blocks, self.layers, feed_forward=self.feed_forward)
        network = nn.Sequential(body, nn.Linear(body.width, source.classes))
        self._train(network, batches, heads.cross_entropy, rates, device)
        return self._export(network, source)


class TunedDPTrans(Embedding):
    frames: int = Field(default=16, ge=16, le=1024, multiple_of=8)
    blocks: int = Field(default=3, ge=1, le=24)
    steps: int = Field(default=2400, ge=1, le=10_000_000)
    learning_rate: float = Field(default=5e-4, gt=0)

    def windows(self, spectrogram: Floats) -> Floats:
        return covering_windows(spectrogram, self.frames)

    def fit(self, corpus: Corpus, rng: np.random.Generator, device: str) -> bytes:
        from torch import nn

        from offkey.networks import dptrans, export, heads, windows

        source = windows.Windows(corpus, self.frames, rng, device)
        body = dptrans.DPTrans(self.frames, self.blocks, heads=1)
        self._train(nn.Sequential(body, nn.Linear(body.width, source.classes)), source)
        return export.to_onnx(heads.WithMeanSpectrum(body), self.frames)
