"""One run of a benchmark, which trains a model and scores its test clips, and the file that keeps its outcome."""

import hashlib
import json
import platform
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from importlib import metadata
from pathlib import Path
from time import perf_counter
from typing import Any

from pydantic import TypeAdapter

from offkey.datasets.recording import Recording
from offkey.errors import OffkeyError, UsageError
from offkey.evaluation.dataset import Task
from offkey.evaluation.evaluate import as_clips, file_rows_of_each
from offkey.evaluation.results import Clip
from offkey.evaluation.systems import System
from offkey.files import replacing
from offkey.methods.base import Method
from offkey.methods.registry import METHODS
from offkey.model.backend_choice import with_backend
from offkey.model.model import Model
from offkey.model.rows import Row
from offkey.model.training import train
from offkey.parallel import ordered_map
from offkey.scoring.calibration import DISTANCE

_LIBRARIES = ("offkey", "av", "numpy", "onnxruntime", "scipy", "soxr", "torch", "transformers")
_SOURCE_OF_SCORES = ("audio", "datasets", "features", "networks", "methods", "scoring", "model", "evaluation")


@dataclass(frozen=True)
class Run:
    """All that a worker needs."""

    system: System
    methods: dict[str, dict[str, type[Method]]]  # a worker has not seen `offkey.register`
    task: Task
    seed: int
    device: str
    data: str  # `data_digest` of the task

    def key(self) -> str:
        """It changes with anything that could change the outcome."""
        system = self.system
        parts = [
            system.method,
            system.recipe,
            system.backend,
            system.configured().model_dump(exclude_unset=True, serialize_as_any=True),
        ]
        return _digest([*parts, self.task.machine_type, self.task.fold, self.seed, self.device, self.data, versions()])


@dataclass(frozen=True)
class Outcome:
    method: str
    recipe: str
    settings: dict[str, Any]
    type: str
    fold: int
    seed: int
    device: str
    data: str
    versions: dict[str, str]
    train_seconds: float
    score_seconds: float
    notes: list[str]
    problems: list[str]
    clips: list[Clip]


def perform(_shared: None, runs: Sequence[Run]) -> list[Outcome | str]:
    """Runs that differ only in their back end share one training, and the views of each test segment.

    Each gives its outcome, or why there is none: one failed run must not end a night's benchmark.
    """
    first, began = runs[0], perf_counter()
    METHODS.update(first.methods)
    try:
        trained = fit(replace(first.system, backend=DISTANCE), first.task.train, first.seed, first.device)
    except UsageError:
        raise
    except OffkeyError as error:
        return [str(error)] * len(runs)
    shared_seconds = perf_counter() - began
    outcomes: dict[int, Outcome | str] = {}
    models, train_seconds = {}, {}
    for index, run in enumerate(runs):
        began = perf_counter()
        try:
            models[index] = with_backend(trained, run.system.backend)
        except OffkeyError as error:
            outcomes[index] = str(error)
        train_seconds[index] = shared_seconds + perf_counter() - began
    began = perf_counter()
    try:
        rows = file_rows_of_each(list(models.values()), first.task.test) if models else []
    except OffkeyError as error:
        return [outcomes.get(index, str(error)) for index in range(len(runs))]
    score_seconds = perf_counter() - began
    for (index, model), own in zip(models.items(), rows, strict=True):
        outcomes[index] = _outcome(runs[index], model, own, train_seconds[index], score_seconds)
    return [outcomes[index] for index in range(len(runs))]


def _outcome(run: Run, model: Model, rows: Sequence[Row], train_seconds: float, score_seconds: float) -> Outcome:
    task = run.task
    clips, unscored, unreadable = as_clips(task.test, rows, task.machine_type, task.fold)
    notes, unread = training_findings(model)
    return Outcome(
        method=run.system.method,
        recipe=run.system.recipe,
        settings=model.manifest.settings,
        type=task.machine_type,
        fold=task.fold,
        seed=run.seed,
        device=run.device,
        data=run.data,
        versions=versions(),
        train_seconds=train_seconds,
        score_seconds=score_seconds,
        notes=notes + unscored,
        problems=unread + unreadable,
        clips=clips,
    )


def fit(system: System, recordings: Sequence[Recording], seed: int, device: str) -> Model:
    options: dict[str, Any] = {"recipe": system.recipe, "settings": system.settings, "seed": seed, "device": device}
    return train(recordings, system.method, backend=system.backend, **options)


def training_findings(model: Model) -> tuple[list[str], list[str]]:
    """Notes on what training left out or lacked, and a line for each file that it could not read."""
    summary = model.summary
    assert summary
    notes = [f"Did not train on {each}." for each in (*summary.left_out, *summary.outliers)]
    if summary.too_few:
        notes.append(
            f"Some machines have under {summary.segments_needed} segments to set a threshold by. It is then cautious: "
            "that lowers recall, and leaves AUC as it is."
        )
    return notes, [f"Could not read {each}." for each in summary.unreadable]


def save(outcome: Outcome, path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(asdict(outcome)), encoding="utf-8")


def saved(path: Path) -> Outcome | None:
    """None if the file is missing or damaged: the run is then done again."""
    try:
        return TypeAdapter(Outcome).validate_python(json.loads(path.read_bytes()))
    except (OSError, ValueError):
        return None


def content_digests(recordings: Sequence[Recording]) -> dict[str, str]:
    """By content, since copying and unpacking tools keep or set a file's time."""

    def digest(file: str) -> str:
        try:
            with Path(file).open("rb") as opened:
                return hashlib.file_digest(opened, "sha256").hexdigest()
        except OSError:  # the run reports it
            return ""

    files = list({each.file for each in recordings})
    return dict(zip(files, ordered_map(digest, files), strict=True))


def data_digest(task: Task, contents: dict[str, str]) -> str:
    def described(each: Recording) -> list[object]:
        where = [each.path.name, contents[each.file], each.channel, each.room_channel, each.start, each.end]
        return [*where, each.input_rate, each.machine, each.label, each.domain, each.attributes]

    return _digest([[described(each) for each in part] for part in (task.train, task.test)])


@cache
def versions() -> dict[str, str]:
    """`source` tells apart two states of the code that have the same version number."""
    installed = {name: found.version for name in _LIBRARIES for found in metadata.distributions(name=name)}
    package = Path(__file__).parents[1]
    files = [file for folder in _SOURCE_OF_SCORES for file in sorted((package / folder).glob("*.py"))]
    source = _digest([file.read_text(encoding="utf-8") for file in files])
    return installed | {"python": platform.python_version(), "source": source}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]
