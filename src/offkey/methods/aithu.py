"""`aithu`: a ResNet that learns the weights with which machines were mixed (Deng and others, 2021)."""

from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from offkey.arrays import Floats
from offkey.features.corpus import Corpus, sliding_windows
from offkey.features.segment import Segment
from offkey.features.spectra import log_mel
from offkey.methods.base import Classifier, Embedding

Kernel = Annotated[Literal[1, 3], BeforeValidator(int)]


class PaperAithu(Classifier):
    frames: int = Field(default=256, ge=16, le=1024)
    a: Kernel = 3
    b: Kernel = 3
    c: int = Field(default=64, ge=1, le=512)
    learning_rate: float = Field(default=1e-3, gt=0)
    train_stride: int = Field(default=1, ge=1)
    windows_per_clip: int | None = Field(default=None, ge=1, le=1000)  # random ones in an epoch, in place of all
    anneal: bool = False  # whether the learning rate falls to zero, which the report does not mention
    mixing: bool = True

    def spectrogram(self, segment: Segment) -> Floats:
        return log_mel(segment.centred / max(float(segment.centred.std()), 1e-9), segment.sample_rate)

    def fit(self, corpus: Corpus, rng: np.random.Generator, device: str) -> bytes:
        from torch import nn

        from offkey.networks import augment, heads, loop, resnet, windows

        source = windows.Windows(corpus, self.frames, rng, device)
        if self.windows_per_clip:
            plain, steps = source.epochs_of_random(self.windows_per_clip, self.batch, self.epochs)
        else:
            plain, steps = source.epochs_of_all(self.train_stride, self.batch, self.epochs)
        batches = (augment.weighted_mix(batch, source) if self.mixing else batch for batch in plain)
        body = resnet.ResNet(self.a, self.b, self.c)
        network = nn.Sequential(body, resnet.output_layers(body.width, source.classes))
        steps = min(steps, self.steps or steps)
        rates = loop.one_cycle(self.learning_rate, steps) if self.anneal else np.full(steps, self.learning_rate)
        self._train(network, batches, heads.kl_divergence, rates, device)
        return self._export(network, source)


class TunedAithu(Embedding):
    frames: int = Field(default=32, ge=32, le=1024)
    c: int = Field(default=16, ge=1, le=512)
    steps: int = Field(default=2400, ge=1, le=10_000_000)
    learning_rate: float = Field(default=4e-3, gt=0)

    def windows(self, spectrogram: Floats) -> Floats:
        """The network is convolutional throughout, so one pass takes the whole segment."""
        return sliding_windows(spectrogram, max(len(spectrogram), self.frames), 1)

    def fit(self, corpus: Corpus, rng: np.random.Generator, device: str) -> bytes:
        from torch import nn

        from offkey.networks import export, heads, resnet, windows

        source = windows.Windows(corpus, self.frames, rng, device)
        body = resnet.ResNet(c=self.c)
        embedding = nn.Sequential(heads.PairedBels(float(corpus.frames.mean())), body)
        self._train(nn.Sequential(embedding, resnet.output_layers(body.width, source.classes)), source)
        return export.to_onnx(nn.Sequential(embedding, resnet.global_average()), frames=None)
