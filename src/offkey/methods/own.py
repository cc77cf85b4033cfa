"""A method made from a user's function."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike

from offkey.arrays import Floats
from offkey.errors import OffkeyError
from offkey.features.segment import Segment
from offkey.features.views import Views
from offkey.methods.base import Method

MAX_VIEW_LENGTH = 16_384


@contextmanager
def blaming(method: str) -> Iterator[None]:
    """Any failure of a user's code is the method's, so that a benchmark goes on with its other methods."""
    try:
        yield
    except Exception as error:
        raise OffkeyError(f"the method {method!r} failed: {type(error).__name__}: {error}") from error


def checked_vector(method: str, compute: Callable[[], ArrayLike]) -> Floats:
    with blaming(method):
        vector = np.asarray(compute()).astype(np.float32, casting="same_kind").ravel()
    if not 0 < len(vector) <= MAX_VIEW_LENGTH:
        raise OffkeyError(f"the method {method!r} gave {len(vector)} numbers, not 1 to {MAX_VIEW_LENGTH}")
    if not np.isfinite(vector).all():
        raise OffkeyError(f"the method {method!r} gave numbers that are not finite")
    return vector


def own_method(name: str, view: Callable[[Segment], ArrayLike]) -> type[Method]:
    class Own(Method):
        def views(self, segment: Segment) -> Views:
            return {"own": checked_vector(name, lambda: view(segment))}

        def is_repeatable(self) -> bool:
            return False

        def fingerprint(self, sample_rate: int, seconds: float, band: float) -> list[float]:
            # A tone in noise. RandomState, since NumPy promises that its numbers never change.
            times = np.arange(round(seconds * sample_rate)) / sample_rate
            probe = 0.02 * np.random.RandomState(0).standard_normal(len(times)) + 0.05 * np.sin(band * times)
            try:
                vector = self.views(Segment(probe.astype(np.float32), sample_rate, band, seconds))["own"].astype(float)
            except OffkeyError:  # a function may expect its own kind of sound
                return []
            return [len(vector), *(float(np.abs(part).sum()) for part in np.array_split(vector, 8))]

    return Own
