"""Giving a trained model another back end. Its views and references stay as they are."""

from offkey.errors import UsageError
from offkey.methods.base import Method
from offkey.model.scorer import AnyScorer
from offkey.parallel import single_threaded_blas
from offkey.scoring.backends import Backend, calibrate_backend, checked_backend
from offkey.scoring.calibration import DISTANCE


def check_backend(name: str, method: Method, backend: Backend) -> None:
    if checked_backend(backend, 0) != DISTANCE and not method.has_backend():
        raise UsageError(f"{name} has a score of its own here, and takes no back end")


def with_backend(model: AnyScorer, backend: Backend) -> AnyScorer:
    """`model` is calibrated for the usual distance."""
    backend = checked_backend(backend, model.manifest.seed)
    if backend == DISTANCE:
        return model
    weights = {view: model.method.weights.get(view, 1.0) for view in model.compared}
    learned = [view for view, network in model.method.networks().items() if network.learns]
    references = [detector.references for detector in model.detectors.values()]
    with single_threaded_blas():
        machines = [
            machine.model_copy(update={"calibration": calibrate_backend(own, backend, weights, learned)})
            for machine, own in zip(model.manifest.machines, references, strict=True)
        ]
    manifest = model.manifest.model_copy(update={"machines": machines})
    estimator = None if isinstance(backend, str) else backend
    return type(model)(manifest, model.method, references, model.graphs, model.summary, estimator)
