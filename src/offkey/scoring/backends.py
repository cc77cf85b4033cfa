"""Plain back ends, to compare with the usual distance. They know no regimes and excuse no shift."""

import threading
from collections.abc import Callable, Collection, Mapping
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np

from offkey.arrays import Floats
from offkey.errors import OffkeyError, UsageError
from offkey.features.segment import once
from offkey.features.views import Axis, SegmentViews
from offkey.scoring.calibration import DISTANCE, Calibration, ViewScale, centre_and_spread, fuse, optimism
from offkey.scoring.detector import Detector, Match
from offkey.scoring.holding_out import blocks, with_whole_units
from offkey.scoring.references import STOP, References
from offkey.scoring.thresholds import Tail

Backend: TypeAlias = Any  # the name of one of offkey's, or a detector of scikit-learn or PyOD
Measure: TypeAlias = Callable[[Floats], Floats]  # from (vectors, length) to how unusual each is

BANDS = 8

_LIBRARIES = ("sklearn.", "pyod.")
_LEAST_TAIL_SCALE = 0.4


def cosine(normal: Floats) -> Measure:
    """One less the cosine of the angle to the nearest normal vector."""

    def directions(vectors: Floats) -> Floats:
        return vectors / np.maximum(np.linalg.norm(vectors.astype(float), axis=1, keepdims=True), 1e-30)

    known = directions(normal)
    return lambda vectors: 1 - (directions(vectors) @ known.T).max(axis=1)


def bandwise(normal: Floats) -> Measure:
    """The mean over eight parts of a vector of the Euclidean distance to that part's own nearest neighbour."""
    centre = normal.mean(axis=0, dtype=float)

    def bands(vectors: Floats) -> list[Floats]:
        return np.array_split(vectors - centre, min(BANDS, len(centre)), axis=1)

    known = [(band, np.square(band).sum(axis=1)) for band in bands(normal)]

    def measure(vectors: Floats) -> Floats:
        squares = [
            (norms - 2 * band @ theirs.T).min(axis=1) + np.square(band).sum(axis=1)
            for band, (theirs, norms) in zip(bands(vectors), known, strict=True)
        ]
        return np.sqrt(np.clip(squares, 0, None)).mean(axis=0)

    return measure


NEAREST_NEIGHBOURS = {"cosine": cosine, "bandwise": bandwise}


def checked_backend(given: Backend, seed: int) -> Backend:
    """A name of offkey's own, or a detector that is seeded and can score new vectors."""
    if isinstance(given, str):
        if (name := given.strip().lower().replace("-", "")) in (DISTANCE, *NEAREST_NEIGHBOURS):
            return name
        given = _imported(given.strip())
    try:
        from sklearn.base import clone

        detector = clone(given() if isinstance(given, type) else given)
    except (ImportError, TypeError, RuntimeError) as error:
        raise UsageError(f"{given!r} is no detector of scikit-learn or PyOD: {error}") from error
    if not any(hasattr(type(detector), each) for each in ("score_samples", "decision_function")):
        raise UsageError(f"{type(detector).__name__} cannot be a back end: it has no score_samples")
    for key, value in detector.get_params().items():
        if key.endswith("random_state") and value is None:
            detector.set_params(**{key: seed})
        elif key.endswith("novelty"):
            detector.set_params(**{key: True})
    return detector


def _imported(path: str) -> type:
    if not path.startswith(_LIBRARIES):
        raise UsageError(
            f"unknown back end {path!r}; choose from {DISTANCE}, {', '.join(NEAREST_NEIGHBOURS)}, "
            "or a class such as sklearn.ensemble.IsolationForest or pyod.models.knn.KNN"
        )
    module, _, name = path.rpartition(".")
    try:
        return getattr(import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise UsageError(f"cannot import the back end {path}: {error}") from error


def backend_name(backend: Backend) -> str:
    if isinstance(backend, type):
        return backend.__name__
    return backend if isinstance(backend, str) else " ".join(repr(backend).split())


def _fitted(backend: Backend, normal: Floats) -> Measure:
    if isinstance(backend, str):
        return NEAREST_NEIGHBOURS[backend](normal)
    from sklearn.base import clone

    detector, lock = clone(backend), threading.Lock()  # some of PyOD's change themselves as they score

    def attempt(function: Callable[[Floats], Any], vectors: Floats) -> Any:
        try:
            with lock:
                return function(vectors.astype(float))
        except Exception as error:  # so that a benchmark goes on with its other back ends
            raise OffkeyError(f"the back end {type(backend).__name__} failed: {error}") from error

    attempt(detector.fit, normal)
    last = detector.steps[-1][1] if hasattr(detector, "steps") else detector
    if hasattr(last, "decision_scores_"):  # PyOD's scores rise with abnormality, and scikit-learn's fall
        return lambda vectors: np.asarray(attempt(detector.decision_function, vectors))
    scoring = detector.score_samples if hasattr(detector, "score_samples") else detector.decision_function
    return lambda vectors: -np.asarray(attempt(scoring, vectors))


def _joined(views: Mapping[str, Floats], name: str) -> Floats:
    """A name such as `floor+lines` stands for those views end to end."""
    return np.concatenate([views[each] for each in name.split("+")], axis=-1)


def calibrate_backend(
    references: References, backend: Backend, weights: Mapping[str, float], learned: Collection[str]
) -> Calibration:
    """A nearest neighbour is sought in each view. Another library's detector gets them all as one vector."""
    references = references.take(references.regimes != STOP)
    if not isinstance(backend, str):
        weights = {"+".join(weights): 1.0}
    elif backend == "cosine":  # a single number has no direction
        weights = {name: weight for name, weight in weights.items() if references.views[name].shape[1] > 1}
    if not weights:
        raise OffkeyError("the cosine back end needs a view of more than one number")
    block = with_whole_units(blocks(references.conditions, references.days), references.units)
    scales, deviations = {}, []
    for name, weight in weights.items():
        vectors, held_out = _joined(references.views, name), np.zeros(len(references))
        for number in np.unique(block):
            held_out[block == number] = _fitted(backend, vectors[block != number])(vectors[block == number])
        if not np.isfinite(held_out).all():
            raise OffkeyError(f"the back end {backend_name(backend)} gives scores that are not finite")
        if not set(name.split("+")).isdisjoint(learned):
            held_out[references.seen] += optimism(held_out, references)
        least_spread = 1e-6 * float(np.abs(held_out).mean()) + 1e-12
        centre, spread = centre_and_spread(held_out[references.typical], least_spread)
        scales[name] = ViewScale(centre=centre, spread=spread / weight, reach=[1])
        deviations.append((held_out - centre) / scales[name].spread)
    threshold = Tail.fit(fuse(np.array(deviations))[references.typical], _LEAST_TAIL_SCALE)
    return Calibration(scales=[scales], threshold=threshold, backend=backend_name(backend))


class PlainDetector(Detector):
    """`estimator` is another library's detector, where the calibration is not for one of offkey's back ends."""

    def __init__(
        self, references: References, calibration: Calibration, axes: Mapping[str, Axis], estimator: Backend = None
    ) -> None:
        super().__init__(references, calibration, axes)
        self._backend = calibration.backend if calibration.backend in NEAREST_NEIGHBOURS else estimator
        if self._backend is None:
            raise OffkeyError(f"its back end {calibration.backend!r} is unknown")

    def __reduce__(self) -> tuple[Any, ...]:
        return PlainDetector, (self.references, self.calibration, self._axes, self._backend)

    @once
    def _measures(self) -> dict[str, Measure]:
        running = self.references.take(self.references.regimes != STOP)
        return {name: _fitted(self._backend, _joined(running.views, name)) for name in self.calibration.scales[0]}

    def as_heard(self, views: SegmentViews) -> Match:
        deviations = {
            name: (float(self._measures[name](_joined(views, name)[None])[0]) - scale.centre) / scale.spread
            for name, scale in self.calibration.scales[0].items()
        }
        return Match(float(fuse(np.array([*deviations.values()]))), None, 0, deviations=deviations)
