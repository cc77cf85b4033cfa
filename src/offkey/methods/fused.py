"""Several methods as one, such as `profile+mine`: the back end compares the views of them all."""

from collections.abc import Mapping
from typing import Any, Self

from offkey.arrays import Floats
from offkey.features.segment import Segment
from offkey.features.views import Views
from offkey.methods.base import UNNAMED_VIEWS, Embedder, Method


class Fused(Method):
    parts: dict[str, Method]

    @property
    def weights(self) -> Mapping[str, float]:  # type: ignore[override]
        return {view: weight for part in self.parts.values() for view, weight in part.weights.items()}

    def settings(self) -> dict[str, Any]:
        return {f"{name}.{key}": value for name, part in self.parts.items() for key, value in part.settings().items()}

    def views(self, segment: Segment) -> Views:
        return {
            view_name(name, view): vector
            for name, part in self.parts.items()
            for view, vector in part.views(segment).items()
        }

    def one_view(self, segment: Segment, name: str) -> Floats:
        """Only a user's function gives a view that is neither hand-made nor a network's."""
        (vector,) = self.parts[name].views(segment).values()
        return vector

    def networks(self) -> Mapping[str, Embedder]:
        return {
            view_name(name, view): network
            for name, part in self.parts.items()
            for view, network in part.networks().items()
        }

    def fingerprint(self, sample_rate: int, seconds: float, band: float) -> list[float]:
        return [number for part in self.parts.values() for number in part.fingerprint(sample_rate, seconds, band)]

    def for_segments(self, frames: int) -> Self:
        return type(self)(parts={name: part.for_segments(frames) for name, part in self.parts.items()})

    def is_repeatable(self) -> bool:
        return all(part.is_repeatable() for part in self.parts.values())


def view_name(method: str, view: str) -> str:
    """A method's only view takes the method's name."""
    return method if view in UNNAMED_VIEWS else view
