"""A trained model, and the one path from sound to a verdict."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from importlib import util
from itertools import groupby
from math import isclose
from pathlib import Path
from typing import Any

from offkey.arrays import Floats
from offkey.datasets.discover import Sources, find_recordings
from offkey.datasets.machines import match_machines
from offkey.datasets.reading import Stretch, Unreadable, read_stretches
from offkey.datasets.recording import Channel, Recording
from offkey.errors import OffkeyError
from offkey.features.segment import Segment
from offkey.features.views import SegmentViews, Views
from offkey.methods.base import Method
from offkey.methods.graph import Graph
from offkey.methods.registry import restore, unregistered
from offkey.model import file
from offkey.model.assessment import Assessor
from offkey.model.batches import NumberedRows, is_worth_helpers, on_workers
from offkey.model.embeddings import Embeddings, embed
from offkey.model.manifest import FrontEnd, Machine, Manifest
from offkey.model.migration import up_to_date
from offkey.model.plant_signals import SignalledAssessor
from offkey.model.rows import Row, Scores, whole_file
from offkey.model.summary import Summary
from offkey.parallel import flat_map
from offkey.scoring import flaws
from offkey.scoring.backends import Backend, PlainDetector
from offkey.scoring.calibration import DISTANCE, OWN_SCORE
from offkey.scoring.detector import Detector
from offkey.scoring.references import References


class Model:
    """The normal sound of one or more machines. It never changes, and threads may share it."""

    def __init__(
        self,
        manifest: Manifest,
        method: Method,
        references: Sequence[References],
        graphs: Mapping[str, Graph],
        summary: Summary | None = None,
        estimator: Backend | None = None,
    ) -> None:
        self.manifest, self.method, self.graphs = manifest, method, graphs
        self.summary = summary  # of the training, update or tuning that made it; not kept in its file
        self.front_end = manifest.front_end
        self._estimator = estimator  # a back end from another library
        self.detectors = {
            machine.name: Detector(each, machine.calibration, self.front_end.axes)
            if machine.calibration.backend == DISTANCE
            else PlainDetector(each, machine.calibration, self.front_end.axes, estimator)
            for machine, each in zip(manifest.machines, references, strict=True)
        }
        self._describer = _Describer(method, graphs, self.front_end)
        self._numbers = {name: number for number, name in enumerate(self.detectors)}
        self._assessors = {machine.name: self._assessor(machine) for machine in manifest.machines}

    def _assessor(self, machine: Machine) -> SignalledAssessor:
        detector = self.detectors[machine.name]
        describe = partial(self._describer.on_demand, self._numbers[machine.name])
        by_sound = Assessor(self.manifest, machine, detector, describe)
        return SignalledAssessor(by_sound, detector, self.front_end, describe)

    def __reduce__(self) -> tuple[Any, ...]:
        references = [detector.references for detector in self.detectors.values()]
        return Model, (self.manifest, self.method, references, self.graphs, self.summary, self._estimator)

    def __repr__(self) -> str:
        return f"<Model: {self.manifest.method} ({self.manifest.recipe}) of {', '.join(self.machines)}>"

    @property
    def machines(self) -> list[str]:
        return list(self.detectors)

    @property
    def compared(self) -> list[str]:
        """The views that make up a score."""
        return list(next(iter(self.manifest.machines[0].calibration.scales), [OWN_SCORE]))

    def machine(self, name: str) -> Machine:
        return self.manifest.machines[self._numbers[name]]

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
        from offkey.model.updating import update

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

    # The steps of `score`, for the folders that build on a model.

    def recordings(
        self,
        sources: Sources,
        *,
        sample_rate: int | None = None,
        machine: str | None = None,
        channel: Channel | None = None,
        input_rate: float | str | None = None,
    ) -> list[Recording]:
        """Each with its `machine` set to one of this model's."""
        found = find_recordings(
            sources, sample_rate=sample_rate, machine=machine, channel=channel, input_rate=input_rate
        )
        return match_machines(found, self.machines, training_files=self.training_files)

    @cached_property
    def training_files(self) -> dict[str, set[str]]:
        """The files that each machine was first trained on."""
        references = {name: detector.references for name, detector in self.detectors.items()}
        return {name: set(each.files[each.batches == 0]) for name, each in references.items()}

    def stretches(self, recording: Recording) -> Iterator[Stretch | Unreadable]:
        machine = self.machine(str(recording.machine))
        if recording.room_channel is None and machine.room_channel is not None:
            recording = replace(recording, room_channel=machine.room_channel)
        return read_stretches(recording, self.front_end.seconds, machine.channel_of(recording))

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

        def numbered(index: int) -> Iterator[tuple[int, Stretch | Unreadable]]:
            return ((index, stretch) for stretch in self.stretches(recordings[index]))

        rows = flat_map(lambda item: (item[0], self.score_stretch(item[1])), map(numbered, range(len(recordings))))
        if not per_file:
            return rows
        files = groupby(rows, key=lambda item: item[0])
        return ((index, self.whole_file([row for _, row in group])) for index, group in files)

    def whole_file(self, rows: Sequence[Row]) -> Row:
        machine = self.machine(rows[0].machine)
        return whole_file(rows, machine.calibration.threshold, self.manifest.false_alarm_rate, bool(machine.stops))

    def score_stretch(self, stretch: Stretch | Unreadable, views: SegmentViews | None = None) -> Row:
        name = str(stretch.recording.machine)
        if isinstance(stretch, Unreadable):
            return Row(stretch.recording.file, name, None, None, None, None, "error", stretch.cause)
        return self._assessors[name].row(stretch, views)

    def stands_out(self, row: Row) -> bool:
        """Whether it is anomalous, or would be if tuning had not raised the threshold."""
        if row.state != "normal":
            return row.state == "anomalous"
        return (row.score or 0.0) > self.manifest.old_threshold(self.machine(row.machine))

    def with_machines(self, changed: Iterable[Machine], summary: Summary | None = None, **settings: Any) -> "Model":
        """With other entries for some machines, and other `settings` in its manifest. The references stay."""
        machines = {each.name: each for each in (*self.manifest.machines, *changed)}
        manifest = self.manifest.model_copy(update={"machines": list(machines.values()), **settings})
        return Model(
            manifest,
            self.method,
            [each.references for each in self.detectors.values()],
            self.graphs,
            summary,
            self._estimator,
        )

    def references_for(self, recording: Recording) -> References:
        """The normal sound that it is held to: its machine's, at its operating point or near it."""
        return self._assessors[str(recording.machine)].references_for(recording)

    def views(self, segment: Segment, machine: str) -> Views:
        """Those that the method compares."""
        number = self._numbers.get(machine, 0)
        learned = {name: self._describer.view(number, segment, name) for name in self._describer.networks}
        return self.method.views(segment) | learned

    def views_on_demand(self, stretch: Stretch) -> SegmentViews:
        number = self._numbers[str(stretch.recording.machine)]
        return self._describer.on_demand(number, self.front_end.segment(stretch))


class _Describer:
    """From a segment to its views. The assessors hold this and not the model, so a model is freed once it is unused."""

    def __init__(self, method: Method, graphs: Mapping[str, Graph], front_end: FrontEnd) -> None:
        self.networks = method.networks()
        self._method, self._graphs, self._front_end = method, graphs, front_end

    def on_demand(self, number: int, segment: Segment) -> SegmentViews:
        return SegmentViews(segment, partial(self.view, number), self._front_end.heard_seconds)

    def view(self, number: int, segment: Segment, name: str) -> Floats:
        if network := self.networks.get(name):
            return network.hear(self._graphs[name], segment, number)
        return self._method.one_view(segment, name)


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
