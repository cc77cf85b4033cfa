"""What every method is: its settings, and how it turns a segment into views."""

from collections.abc import Mapping
from itertools import islice
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from offkey.arrays import Floats
from offkey.features.corpus import Corpus, sliding_windows
from offkey.features.segment import Segment
from offkey.features.spectra import log_mel
from offkey.features.views import Views
from offkey.methods.graph import Graph

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from torch import Tensor, nn

    from offkey.networks.windows import Batch, Windows


class Method(BaseModel):
    """One recipe of one method. Its fields are the settings that `--set` changes."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    own_score: ClassVar[bool] = False  # whether a network's output is the score, in place of a distance
    weights: ClassVar[Mapping[str, float]] = {}  # of the views that count for more than 1 when they are fused

    def views(self, segment: Segment) -> Views:
        """The views that need no training."""
        return {}

    def networks(self) -> Mapping[str, "Network"]:
        """Each network under the name of the view that it gives."""
        return {}

    def fingerprint(self, sample_rate: int, seconds: float, band: float) -> list[float]:
        """Of a user's function, which may be edited after a model was trained: what it makes of a fixed sound."""
        return []

    def for_segments(self, frames: int) -> Self:
        """These settings, with those that depend on the length of a segment filled in."""
        return self


class Network(Method):
    """A method that trains one network. PyTorch is imported inside `fit`, since scoring must do without."""

    batch: int = Field(default=32, ge=2, le=4096)
    learning_rate: float = Field(gt=0)

    def networks(self) -> Mapping[str, "Network"]:
        return {"score" if self.own_score else "embedding": self}

    def spectrogram(self, segment: Segment) -> Floats:
        raise NotImplementedError

    def fit(self, corpus: Corpus, rng: np.random.Generator, device: str) -> bytes:
        """Train, and give the ONNX graph."""
        raise NotImplementedError

    def windows(self, spectrogram: Floats) -> Floats:
        """What the graph is run on."""
        raise NotImplementedError

    def view(self, graph: Graph, spectrogram: Floats, machine: int) -> Floats:
        """The trained network's view of a segment of the machine with this number."""
        return graph.mean_output(self.windows(spectrogram))


class Embedding(Network):
    """A network that briefly learns to tell machines apart. What it hears before deciding is the view."""

    frames: int = Field(ge=16, le=1024)
    steps: int = Field(ge=1, le=10_000_000)
    mixing: bool = True

    def spectrogram(self, segment: Segment) -> Floats:
        return segment.log_mel

    def _train(self, network: "nn.Module", source: "Windows") -> None:
        from offkey.networks import augment, heads, loop

        plain = (source.of_classes(source.rng.integers(source.classes, size=self.batch)) for _ in range(self.steps))
        batches = (augment.weighted_mix(batch, source) if self.mixing else batch for batch in plain)
        rates = loop.one_cycle(self.learning_rate, self.steps)
        loop.fit(network, batches, heads.kl_divergence, rates, source.device)


class Published(Network):
    """A network with its publication's front end, schedule in epochs, and score."""

    own_score: ClassVar[bool] = True

    epochs: int = Field(default=20, ge=1, le=100_000)
    steps: int | None = Field(default=None, ge=1)  # ends the schedule early

    def spectrogram(self, segment: Segment) -> Floats:
        return log_mel(segment.samples, segment.sample_rate)

    def _train(
        self,
        network: "nn.Module",
        batches: "Iterable[Batch]",
        loss: "Callable[[Tensor, Tensor], Tensor]",
        rates: Floats,
        device: str,
    ) -> None:
        from offkey.networks import loop

        loop.fit(network, islice(batches, self.steps), loss, rates[: self.steps], device)


class Classifier(Published):
    """Tells machines apart. A segment's score is the mean over its windows of ln((1 - p) / p)."""

    frames: int = Field(default=64, ge=16, le=1024)
    score_stride: int = Field(default=1, ge=1)

    def windows(self, spectrogram: Floats) -> Floats:
        return sliding_windows(spectrogram, self.frames, self.score_stride)

    def view(self, graph: Graph, spectrogram: Floats, machine: int) -> Floats:
        return super().view(graph, spectrogram, machine)[machine : machine + 1]

    def _export(self, classifier: "nn.Sequential", source: "Windows") -> bytes:
        from offkey.networks import export, heads

        score = heads.LogitScore(source.corpus.machine_count, source.classes)
        return export.to_onnx(classifier.append(score), self.frames)
