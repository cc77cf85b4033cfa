"""A trained model as users meet it: scoring, embedding, updating, saving and loading."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from importlib import util
from math import isclose
from pathlib import Path

from offkey.datasets.discover import Sources, find_recordings
from offkey.datasets.reading import Stretch
from offkey.datasets.recording import Channel, Recording
from offkey.errors import OffkeyError
from offkey.features.views import Views
from offkey.methods.base import Method
from offkey.methods.graph import Graph
from offkey.methods.registry import restore, unregistered
from offkey.model import file
from offkey.model.batches import is_worth_helpers, on_workers
from offkey.model.embeddings import Embeddings, embed
from offkey.model.manifest import FrontEnd
from offkey.model.migration import up_to_date
from offkey.model.rows import Row, Scores
from offkey.model.scorer import NumberedRows, Scorer
from offkey.model.updating import update
from offkey.scoring import flaws


class Model(Scorer):
    """The normal sound of one or more machines. It never changes, and threads may share it."""

    def __repr__(self) -> str:
        return f"<Model: {self.manifest.method} ({self.manifest.recipe}) of {', '.join(self.machines)}>"

    def score(
        self,
        sources: Sources,
        *,
        sample_rate: int | None = None,
        machine: str | None = None,
        channel: Channel | None = None,
        input_rate: float | str | None = None,
        per_file: bool = False,
        jobs: int | None = None,
        scheduler: str | None = None,
    ) -> Scores:
        """A row for each segment of these files, folders, manifests or arrays. `sample_rate` is that of arrays."""
        recordings = self.recordings(
            sources, sample_rate=sample_rate, machine=machine, channel=channel, input_rate=input_rate
        )
        rows = self.score_recordings(recordings, per_file=per_file, jobs=jobs, scheduler=scheduler)
        return Scores(row for _, row in rows)

    def iter_scores(
        self,
        sources: Sources,
        *,
        sample_rate: int | None = None,
        machine: str | None = None,
        channel: Channel | None = None,
        input_rate: float | str | None = None,
        per_file: bool = False,
        jobs: int | None = None,
        scheduler: str | None = None,
    ) -> Iterator[Row]:
        """The rows of `score`, each as soon as it is ready."""
        recordings = self.recordings(
            sources, sample_rate=sample_rate, machine=machine, channel=channel, input_rate=input_rate
        )
        rows = self.score_recordings(recordings, per_file=per_file, jobs=jobs, scheduler=scheduler)
        return (row for _, row in rows)

    def embed(
        self,
        sources: Sources,
        *,
        sample_rate: int | None = None,
        machine: str | None = None,
        channel: Channel | None = None,
        input_rate: float | str | None = None,
    ) -> Embeddings:
        """The method's views of each segment, as it was heard: no shift is undone."""

        def views(stretch: Stretch) -> Views | str:
            if self.front_end.is_too_short(stretch):
                return f"shorter than half a segment of {self.front_end.seconds:g} s"
            if stretch.sample_rate / 2 < self.front_end.band:
                return flaws.too_narrow(stretch.sample_rate / 2, self.front_end.band)
            return self.views(self.front_end.segment(stretch), str(stretch.recording.machine))

        recordings = self.recordings(
            sources, sample_rate=sample_rate, machine=machine, channel=channel, input_rate=input_rate
        )
        return embed(map(self.stretches, recordings), views)

    def update(
        self,
        sources: Sources,
        *,
        sample_rate: int | None = None,
        machine: str | None = None,
        channel: Channel | None = None,
        input_rate: float | str | None = None,
        stopped_below: float | str | None = None,
    ) -> "Model":
        """A new model, for which these recordings are normal too. A `machine` that this one lacks is added."""
        found = find_recordings(
            sources, sample_rate=sample_rate, machine=machine, channel=channel, input_rate=input_rate
        )
        return update(self, found, stopped_below)

    def save(self, path: str | os.PathLike[str]) -> None:
        if self._estimator is not None:
            raise OffkeyError(
                "a model whose back end is from scikit-learn or PyOD cannot be saved: its file holds no code"
            )
        references = [detector.references for detector in self.detectors.values()]
        file.write(Path(path), self.manifest, references, {name: each.onnx for name, each in self.graphs.items()})

    def score_recordings(
        self,
        recordings: Sequence[Recording],
        *,
        per_file: bool = False,
        jobs: int | None = None,
        scheduler: str | None = None,
    ) -> NumberedRows:
        """Each row, after the index of its recording."""
        if jobs is not None or scheduler or is_worth_helpers(self, recordings):
            return on_workers(self, recordings, per_file, jobs, scheduler)
        return self.score_in_threads(recordings, per_file=per_file)


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model file. None of its content is run as Python."""
    stored = file.read(Path(path))
    name = stored.manifest.method
    if lacking := unregistered(name, stored.networks):
        raise OffkeyError(f"{path} needs the method {lacking[0]!r}: call offkey.register for it before loading")
    if stored.networks and not util.find_spec("onnxruntime"):
        raise OffkeyError(f"{path} holds a network, which needs ONNX Runtime: run pip install onnxruntime")
    try:
        method = restore(name, stored.manifest.recipe, stored.manifest.settings, stored.networks)
        manifest, references = up_to_date(stored.manifest, stored.references, method)
        model = Model(manifest, method, references, {each: Graph(stored.networks[each]) for each in method.networks()})
    except (OffkeyError, LookupError) as error:
        raise OffkeyError(f"{path} is damaged: {error}") from error
    then, now = manifest.fingerprint, fingerprint(method, manifest.front_end)
    if len(then) != len(now) or not all(map(partial(isclose, rel_tol=1e-3, abs_tol=1e-9), then, now)):
        raise OffkeyError(f"{path} was trained with another function than {name!r} is now: train it again")
    return model


def fingerprint(method: Method, front_end: FrontEnd) -> list[float]:
    return method.fingerprint(front_end.sample_rate, front_end.seconds, front_end.band)
