"""A method made from a user's object, whose `fit` gives an embedder."""

import copy
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import util
from typing import Annotated, Any, Self

import numpy as np
from pydantic import ConfigDict, Field, create_model

from offkey.arrays import Floats
from offkey.errors import OffkeyError, UsageError
from offkey.features.corpus import covering_windows
from offkey.features.segment import Segment
from offkey.methods.base import Embedder, check_pytorch
from offkey.methods.graph import Graph
from offkey.methods.own import blaming, checked_vector
from offkey.methods.training_segments import TrainingSegments

INPUTS = ("log_mel", "mel", "power", "samples")  # of a segment; time runs along the first axis of each

_PLAIN_TYPES = (bool, int, float, str)  # that a command line and a model file can hold
_NUMBER_OR_TEXT = Annotated[int | float | bool | str | None, Field(union_mode="left_to_right")]


class PythonFunction(Graph):
    """Takes a graph's place in memory. A model file holds no code, so it cannot be stored."""

    def __init__(self, name: str, function: Callable[[Segment], Any]) -> None:
        self.name, self.function = name, function

    def __reduce__(self) -> tuple[Any, ...]:
        return PythonFunction, (self.name, self.function)

    @property
    def onnx(self) -> bytes:
        raise OffkeyError(f"a model of {self.name!r} cannot be saved unless its fit returns a PyTorch module")


class Trained(Embedder):
    """All that scoring needs of a trainable method, so that its model opens without the user's code."""

    name: str
    values: dict[str, Any]  # of its settings

    def settings(self) -> dict[str, Any]:
        return self.values

    def is_repeatable(self) -> bool:
        return False

    def networks(self) -> Mapping[str, Embedder]:
        return {self.name: self}

    def hear(self, graph: Graph, segment: Segment, machine: int) -> Floats:
        if isinstance(graph, PythonFunction):
            return checked_vector(self.name, lambda: graph.function(segment))
        if graph.input_name not in INPUTS:
            raise OffkeyError(f"the stored network of {self.name!r} takes {graph.input_name!r}, which is unknown")
        heard, shape = getattr(segment, graph.input_name), graph.input_shape
        windows = covering_windows(heard.reshape(len(heard), -1), shape[1] or len(heard))
        outputs = (graph.run(window.reshape(1, -1, *heard.shape[1:]))[0] for window in windows)
        return checked_vector(self.name, lambda: np.mean(list(outputs), axis=0))


def trainable_method(name: str, given: Any) -> type[Trained]:
    """`given` is a class, or an instance of one. Its settings are the plain parameters of its constructor."""
    kind = given if isinstance(given, type) else type(given)
    arguments = _arguments(name, given)
    fields: dict[str, Any] = {
        key: (_setting_type(kind, key, value), value)
        for key, value in arguments.items()
        if value is None or isinstance(value, _PLAIN_TYPES)
    }
    checked = create_model("Settings", __config__=ConfigDict(allow_inf_nan=False, protected_namespaces=()), **fields)

    class Trainable(Trained):
        @classmethod
        def setting_names(cls) -> list[str]:
            return list(fields)

        @classmethod
        def with_settings(cls, settings: Mapping[str, Any]) -> Self:
            return cls(name=name, values=checked(**settings).model_dump())

        def _fresh(self) -> Any:
            """A new one for each training, so that no fold of a benchmark learns from another."""
            if given is not kind and arguments | self.values == arguments:
                return copy.deepcopy(given)
            return kind(**copy.deepcopy(arguments) | self.values)

        def build(self, segments: TrainingSegments, seed: int, device: str) -> Graph:
            with _seeded(seed, device) as chosen_device:
                with blaming(name):
                    learner = self._fresh()
                    asked = inspect.signature(learner.fit).parameters
                    offered = {"seed": seed, "device": chosen_device}
                    embedder = learner.fit(segments, **{key: offered[key] for key in offered if key in asked})
                return _as_graph(name, embedder, getattr(learner, "input", INPUTS[0]), segments)

    return Trainable


def _arguments(name: str, given: Any) -> dict[str, Any]:
    """With which its constructor makes one like `given`. None at all, where an instance has not kept them."""
    signature = inspect.signature(given if isinstance(given, type) else type(given))
    named = [each for each in signature.parameters.values() if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    if not isinstance(given, type):
        kept = all(hasattr(given, each.name) for each in named)
        return {each.name: getattr(given, each.name) for each in named} if kept else {}
    if lacking := [each.name for each in named if each.default is each.empty]:
        raise UsageError(f"the setting {lacking[0]!r} of {name!r} needs a default; or register an instance")
    # A dataclass's factory must make its own value.
    return {each.name: each.default for each in named if each.default is None or isinstance(each.default, _PLAIN_TYPES)}


def _setting_type(kind: type, key: str, default: object) -> Any:
    stated = inspect.signature(kind).parameters[key].annotation
    for each in _PLAIN_TYPES:
        if stated in (each, each.__name__, each | None, f"{each.__name__} | None"):
            return each | None if default is None else each
    return type(default) if default is not None else _NUMBER_OR_TEXT


@contextmanager
def _seeded(seed: int, device: str) -> Iterator[str]:
    """Gives the device. A method may do without PyTorch."""
    if not util.find_spec("torch"):
        yield "cpu"
        return
    from offkey.networks.loop import choose_device, seeded

    with seeded(seed):
        yield choose_device(device)


def _as_graph(name: str, embedder: Any, input_name: str, segments: TrainingSegments) -> Graph:
    torch = sys.modules.get("torch")
    if not (torch and isinstance(embedder, torch.nn.Module)):
        if not callable(embedder):
            kind = type(embedder).__name__
            raise OffkeyError(f"the fit of {name!r} must return a PyTorch module or a function, not {kind}")
        return PythonFunction(name, embedder)
    if input_name not in INPUTS:
        raise UsageError(f"the input of {name!r} must be one of {', '.join(INPUTS)}, not {input_name!r}")
    check_pytorch(name, "cpu")
    from offkey.networks.export import exported

    example = torch.tensor(getattr(segments.longest(), input_name)[None])
    with torch.no_grad():
        checked_vector(name, lambda: embedder.cpu().eval()(example).numpy())
    try:
        return Graph(exported(embedder, input_name, example).SerializeToString())
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise OffkeyError(f"PyTorch cannot export the module of {name!r} to ONNX: {cause}") from error
