"""`pretrained`: the pooled states of an audio encoder that was trained on other sound."""

import os
from functools import lru_cache
from importlib import util
from pathlib import Path
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from offkey.arrays import Floats
from offkey.audio.segments import resample
from offkey.errors import OffkeyError, UsageError
from offkey.features.bandwidth import USABLE_SHARE
from offkey.features.encoder_inputs import HOP
from offkey.features.segment import Segment
from offkey.methods.base import TRAINING_PACKAGES, Embedder
from offkey.methods.encoders import METADATA_KEY, RATE, Encoder, states_of_own_file
from offkey.methods.graph import Graph
from offkey.methods.own import checked_vector
from offkey.methods.training_segments import TrainingSegments

AUDIOSET_AST = "MIT/ast-finetuned-audioset-10-10-0.4593"

_BANDS = 8  # as many as the band-wise back end matches
_MOST_BYTES = 2**31 - 1  # of one ONNX graph

NameOrPath = Annotated[str, BeforeValidator(lambda given: str(given) if isinstance(given, os.PathLike) else given)]


class Pretrained(Embedder):
    learns: ClassVar[bool] = False

    encoder: NameOrPath = Field(default=AUDIOSET_AST, min_length=1)  # on Hugging Face, a folder, or an ONNX file
    layer: int | None = None  # an index into the hidden states, or an ONNX file's outputs; unless set, the result
    pooling: Literal["mean", "max", "mean_std", "gem", "bands"] = "mean"
    encoder_rate: int = Field(default=RATE, ge=1000, le=384_000)  # that an ONNX file takes

    @property
    def _path(self) -> Path:
        return Path(os.path.expanduser(self.encoder))  # noqa: PTH111 (pathlib's raises for an unknown user)

    @property
    def _is_own_file(self) -> bool:
        return self.encoder.lower().endswith(".onnx")

    def sample_rate(self) -> int:
        return self.encoder_rate

    def is_repeatable(self) -> bool:
        return not self._path.exists()

    def check(self, name: str, device: str) -> None:
        packages = ("onnx", "onnxruntime") if self._is_own_file else (*TRAINING_PACKAGES, "transformers")
        if not all(map(util.find_spec, packages)):
            raise OffkeyError(
                'reading an encoder needs more packages: in offkey\'s folder, run pip install ".[pretrained]"'
            )
        looks_local = self._is_own_file or self._path.is_absolute() or self.encoder.startswith(".")
        if looks_local and not self._path.exists():
            raise UsageError(f"the encoder {self.encoder} does not exist")
        if self.encoder_rate != RATE and not self._is_own_file:
            raise UsageError(f"encoder_rate is for an ONNX file: the other encoders take {RATE} Hz")

    def build(self, segments: TrainingSegments, seed: int, device: str) -> Graph:
        if self._is_own_file:
            graph = _read_onnx(self._path)
            if not -graph.outputs <= (self.layer or 0) < graph.outputs:
                raise UsageError(f"layer={self.layer} is wrong: {self.encoder} has outputs 0 to {graph.outputs - 1}")
            return graph
        if not self._path.exists():
            return _from_transformers(self.encoder, self.layer, ())
        changed = tuple(file.stat().st_mtime_ns for file in sorted(self._path.glob("*")) if file.is_file())
        return _from_transformers(str(self._path.resolve()), self.layer, changed)

    def hear(self, graph: Graph, segment: Segment, machine: int) -> Floats:
        samples = _in_band(segment, self.encoder_rate)
        if self._is_own_file:
            states = states_of_own_file(graph, samples, self.encoder_rate, self.layer or 0)
        else:
            states = Encoder.model_validate_json(graph.metadata[METADATA_KEY]).states(graph, samples)
        pooled = self._pooled(states)
        return checked_vector("pretrained", lambda: pooled)

    def _pooled(self, states: Floats) -> Floats:
        """From (time, frequency, width)."""
        every = states.reshape(-1, states.shape[2])
        match self.pooling:
            case "mean":
                return every.mean(axis=0)
            case "max":
                return every.max(axis=0)
            case "mean_std":
                return np.concatenate([every.mean(axis=0), every.std(axis=0)])
            case "gem":  # the generalised mean, in which brief events count for more
                return np.cbrt((every.clip(1e-6) ** 3).mean(axis=0))
        rows = states.mean(axis=0)
        if len(rows) == 1:
            raise UsageError("pooling=bands needs an encoder that keeps frequencies apart, as AST does")
        return rows.repeat(_BANDS, axis=0).reshape(_BANDS, len(rows), -1).mean(axis=1).ravel()


def _in_band(segment: Segment, rate: int) -> Floats:
    """The samples at `rate`. If the model's band is narrower than that allows, they pass through a lower rate."""
    narrow = round(2 * segment.band / USABLE_SHARE)
    if narrow >= 0.95 * min(rate, segment.sample_rate):
        return resample(segment.samples, segment.sample_rate, rate)
    return resample(resample(segment.samples, segment.sample_rate, narrow), narrow, rate)


def _read_onnx(path: Path) -> Graph:
    """With any weights that lie in files beside it."""
    import onnx

    try:
        return Graph(onnx.load(path).SerializeToString())
    except Exception as error:  # those of ONNX and Protocol Buffers share no narrower base
        raise OffkeyError(f"{path} is not an ONNX model under 2 GB with one input: {error}") from error


@lru_cache(maxsize=1)
def _from_transformers(name: str, layer: int | None, _changed: tuple[int, ...]) -> Graph:
    """Kept, since a benchmark needs the same one for each of its types and folds."""
    import torch
    from onnx.helper import set_model_props

    from offkey.networks import encoders, export

    module, description = encoders.load(name, layer)
    if sum(4 * each.numel() for each in module.parameters()) > _MOST_BYTES:
        raise OffkeyError(f"the encoder {name} is larger than the 2 GB that a stored network may have")
    encoder = Encoder(**description)
    example = torch.tensor(
        encoder.inputs(np.zeros(min(RATE, encoder.frames * HOP), np.float32))[None], dtype=torch.float32
    )
    graph = export.exported(module, "input", example, free_axes=[1] if encoder.family == "wav2vec2" else [])
    set_model_props(graph, {METADATA_KEY: encoder.model_dump_json()})
    return Graph(graph.SerializeToString())
