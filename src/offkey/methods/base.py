"""What every method is: its settings, and how it turns a segment into views."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from importlib import util
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from offkey.arrays import Floats, Integers
from offkey.datasets.recording import Recording
from offkey.errors import OffkeyError
from offkey.features.corpus import Corpus, sliding_windows
from offkey.features.segment import Segment
from offkey.features.spectra import PAPER_RATE, log_mel
from offkey.features.views import Views
from offkey.methods.graph import Graph
from offkey.methods.training_segments import TrainingSegments

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from torch import Tensor, nn

    from offkey.networks.windows import Batch, Windows

TRAINING_PACKAGES = ("torch", "onnx", "onnxruntime", "onnxscript")
UNNAMED_VIEWS = ("own", "embedding", "score")  # what a method calls its only view

_FEWEST_IN_A_CLASS = 3  # segments. A network would learn fewer by heart


def can_train_networks() -> bool:
    return all(map(util.find_spec, TRAINING_PACKAGES))


def check_pytorch(method: str, device: str) -> None:
    if not can_train_networks():
        raise OffkeyError(f'training {method} needs PyTorch: in offkey\'s folder, run pip install ".[train]"')
    from offkey.networks.loop import choose_device

    choose_device(device)


class Method(BaseModel):
    """One recipe of one method. Its fields are the settings that `--set` changes."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    own_score: ClassVar[bool] = False  # whether a network's output is the score, in place of a distance
    weights: ClassVar[Mapping[str, float]] = {}  # of the views that count for more than 1 when they are fused

    @classmethod
    def setting_names(cls) -> list[str]:
        return list(cls.model_fields)

    @classmethod
    def with_settings(cls, settings: Mapping[str, Any]) -> Self:
        return cls(**settings)

    def settings(self) -> dict[str, Any]:
        return self.model_dump()

    def sample_rate(self) -> int | None:
        """At which it listens unless told otherwise, if not at the recordings' own."""
        return None

    def has_backend(self) -> bool:
        """Whether its views get their score from a comparison with the references."""
        return not self.own_score

    def is_repeatable(self) -> bool:
        """Whether its name and settings fix what it computes. A user's code or files may change unseen."""
        return True

    def views(self, segment: Segment) -> Views:
        """The views that need no training."""
        return {}

    def one_view(self, segment: Segment, name: str) -> Floats:
        return self.views(segment)[name]

    def networks(self) -> Mapping[str, "Embedder"]:
        """Each network under the name of the view that it gives."""
        return {}

    def fingerprint(self, sample_rate: int, seconds: float, band: float) -> list[float]:
        """Of a user's function, which may be edited after a model was trained: what it makes of a fixed sound."""
        return []

    def for_segments(self, frames: int) -> Self:
        """These settings, with those that depend on the length of a segment filled in."""
        return self


class Embedder(Method):
    """A method whose view comes from a graph that the model stores."""

    learns: ClassVar[bool] = True  # from the training segments, which it then hears as more familiar than new sound
    has_output_for_each_machine: ClassVar[bool] = False

    def networks(self) -> Mapping[str, "Embedder"]:
        return {"score" if self.own_score else "embedding": self}

    def check(self, name: str, device: str) -> None:
        """Fail before any sound is read, if the method of this name cannot be trained here."""

    def build(self, segments: TrainingSegments, seed: int, device: str) -> Graph:
        raise NotImplementedError

    def hear(self, graph: Graph, segment: Segment, machine: int) -> Floats:
        """The view of a segment of the machine with this number."""
        raise NotImplementedError


class Network(Embedder):
    """Trains one network on spectrograms. PyTorch is imported inside its methods, since scoring must do without."""

    batch: int = Field(default=32, ge=2, le=4096)
    learning_rate: float = Field(gt=0)

    def check(self, name: str, device: str) -> None:
        check_pytorch(name, device)

    def build(self, segments: TrainingSegments, seed: int, device: str) -> Graph:
        from offkey.networks.loop import choose_device, seeded

        recordings = [place.recording for place in segments.places]
        machines, domains = _numbered([each.machine for each in recordings]), [each.domain for each in recordings]
        corpus = Corpus.collect(segments.map(self.spectrogram), machines, _numbered(domains), self.classes(recordings))
        with seeded(seed) as rng:
            return Graph(self.fit(corpus, rng, choose_device(device)))

    def hear(self, graph: Graph, segment: Segment, machine: int) -> Floats:
        return self.view(graph, self.spectrogram(segment), machine)

    def classes(self, recordings: Sequence[Recording]) -> Integers | None:
        """What the network tells apart, for the recording of each segment, if not just the machines."""
        return None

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
    attributes: bool = True  # whether each machine's attributes are classes of their own

    def classes(self, recordings: Sequence[Recording]) -> Integers | None:
        pairs = [(each.machine, each.attributes if self.attributes else "") for each in recordings]
        sizes = Counter(pairs)
        return _numbered([pair if sizes[pair] >= _FEWEST_IN_A_CLASS else (pair[0], "") for pair in pairs])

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

    def sample_rate(self) -> int:
        return PAPER_RATE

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

    has_output_for_each_machine: ClassVar[bool] = True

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


def _numbered(keys: Sequence[Hashable]) -> Integers:
    """Counted from 0, in the order of first appearance."""
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return np.array([numbers[key] for key in keys])
