"""Learn a machine's healthy sound, and detect when it changes.

>>> model = offkey.train("recordings/healthy")
>>> for row in model.score("recordings/today"):
...     print(row.file, row.start, row.score, row.state)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from offkey.errors import OffkeyError as OffkeyError
    from offkey.evaluation.benchmark import benchmark as benchmark
    from offkey.evaluation.evaluate import evaluate as evaluate
    from offkey.features.segment import Segment as Segment
    from offkey.methods.registry import register as register
    from offkey.methods.training_segments import TrainingSegment as TrainingSegment
    from offkey.model.embeddings import Embeddings as Embeddings
    from offkey.model.estimator import Detector as Detector
    from offkey.model.inspection import inspect as inspect
    from offkey.model.model import Model as Model
    from offkey.model.model import load as load
    from offkey.model.rows import Row as Row
    from offkey.model.rows import Scores as Scores
    from offkey.model.training import train as train
    from offkey.reporting.explain import explain as explain
    from offkey.reporting.report import report as report
    from offkey.tuning.measuring import sensitivity as sensitivity
    from offkey.tuning.thresholds import tune as tune

# Each name is imported when it is first used, so that `offkey --help` loads no numeric library.
_HOMES = {
    "Detector": "model.estimator",
    "Embeddings": "model.embeddings",
    "Model": "model.model",
    "OffkeyError": "errors",
    "Row": "model.rows",
    "Scores": "model.rows",
    "Segment": "features.segment",
    "TrainingSegment": "methods.training_segments",
    "benchmark": "evaluation.benchmark",
    "evaluate": "evaluation.evaluate",
    "explain": "reporting.explain",
    "report": "reporting.report",
    "inspect": "model.inspection",
    "load": "model.model",
    "register": "methods.registry",
    "sensitivity": "tuning.measuring",
    "train": "model.training",
    "tune": "tuning.thresholds",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("offkey")
    if name not in _HOMES:
        raise AttributeError(f"module 'offkey' has no attribute {name!r}")
    return getattr(import_module(f"offkey.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
