"""A trained model, and the one path from sound to a verdict."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib import util
from itertools import groupby
from math import isclose
from pathlib import Path

from offkey.audio.signal import signal_health
from offkey.datasets.discover import Sources, find_recordings
from offkey.datasets.machines import match_machines
from offkey.datasets.reading import Stretch, Unreadable, read_stretches
from offkey.datasets.recording import Channel, Recording
from offkey.errors import OffkeyError
from offkey.features.segment import Segment
from offkey.features.views import Views, spectrum
from offkey.methods.base import Method
from offkey.methods.graph import Graph
from offkey.methods.registry import METHODS, configure
from offkey.model import file
from offkey.model.batches import NumberedRows, is_worth_helpers, on_workers
from offkey.model.manifest import Machine, Manifest
from offkey.model.rows import Row, Scores, scaled, whole_file
from offkey.model.summary import Summary
from offkey.parallel import flat_map
from offkey.scoring.detector import Detector
from offkey.scoring.references import References
from offkey.scoring.states import Extremes, judge, too_narrow


class Model:
    """The normal sound of one or more machines. It never changes, and threads may share it."""

    def __init__(
        self,
        manifest: Manifest,
        method: Method,
        references: Sequence[References],
        graphs: Mapping[str, Graph],
        summary: Summary | None = None,
    ) -> None:
        self.manifest, self.method, self.graphs = manifest, method, graphs
        self.summary = summary  # of the training or update that made it; not kept in its file
        self.front_end = manifest.front_end
        self.detectors = {
            machine.name: Detector(each, machine.calibration)
            for machine, each in zip(manifest.machines, references, strict=True)
        }
        self._networks = method.networks()
        self._numbers = {name: number for number, name in enumerate(self.detectors)}
        self._extremes = [
            Extremes.of(each, machine.stuck) for machine, each in zip(manifest.machines, references, strict=True)
        ]

    def __repr__(self) -> str:
        return f"<Model: {self.manifest.method} ({self.manifest.recipe}) of {', '.join(self.machines)}>"

    @property
    def machines(self) -> list[str]:
        return list(self.detectors)

    def machine(self, name: str) -> Machine:
        return self.manifest.machines[self._numbers[name]]

    def score(
        self,
        sources: Sources,
        *,
        sample_rate: int | None = None,
        machine: str | None = None,
        channel: Channel | str | None = None,
        per_file: bool = False,
        jobs: int | None = None,
        scheduler: str | None = None,
    ) -> Scores:
        """A row for each segment of these files, folders, manifests or arrays. `sample_rate` is that of arrays."""
        recordings = self.recordings(sources, sample_rate=sample_rate, machine=machine, channel=channel)
        rows = self.score_recordings(recordings, per_file=per_file, jobs=jobs, scheduler=scheduler)
        return Scores(row for _, row in rows)

    def iter_scores(
        self,
        sources: Sources,
        *,
        sample_rate: int | None = None,
        machine: str | None = None,
        channel: Channel | str | None = None,
        per_file: bool = False,
        jobs: int | None = None,
        scheduler: str | None = None,
    ) -> Iterator[Row]:
        """The rows of `score`, each as soon as it is ready."""
        recordings = self.recordings(sources, sample_rate=sample_rate, machine=machine, channel=channel)
        rows = self.score_recordings(recordings, per_file=per_file, jobs=jobs, scheduler=scheduler)
        return (row for _, row in rows)

    def update(
        self,
        sources: Sources,
        *,
        sample_rate: int | None = None,
        machine: str | None = None,
        channel: Channel | str | None = None,
    ) -> "Model":
        """A new model, for which these recordings are normal too. A `machine` that this one lacks is added."""
        from offkey.model.updating import update

        return update(self, find_recordings(sources, sample_rate=sample_rate, machine=machine, channel=channel))

    def save(self, path: str | os.PathLike[str]) -> None:
        references = [detector.references for detector in self.detectors.values()]
        file.write(Path(path), self.manifest, references, {name: each.onnx for name, each in self.graphs.items()})

    # The steps of `score`, for the folders that build on a model.

    def recordings(
        self,
        sources: Sources,
        *,
        sample_rate: int | None = None,
        machine: str | None = None,
        channel: Channel | str | None = None,
    ) -> list[Recording]:
        """Each with its `machine` set to one of this model's."""
        found = find_recordings(sources, sample_rate=sample_rate, machine=machine, channel=channel)
        return match_machines(found, self.machines)

    def stretches(self, recording: Recording) -> Iterator[Stretch | Unreadable]:
        machine = self.machine(str(recording.machine))
        if recording.room_channel is None and machine.room_channel is not None:
            recording = replace(recording, room_channel=machine.room_channel)
        return read_stretches(recording, self.front_end.seconds, machine.channel)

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
        return whole_file(rows, self.machine(rows[0].machine).calibration.threshold, self.manifest.false_alarm_rate)

    def score_stretch(self, stretch: Stretch | Unreadable) -> Row:
        name = str(stretch.recording.machine)
        if isinstance(stretch, Unreadable):
            return Row(stretch.recording.file, name, None, None, None, None, "error", stretch.cause)
        row = partial(Row, stretch.recording.file, name, stretch.start, stretch.end, time=stretch.time)
        if self.front_end.is_too_short(stretch):
            note = f"shorter than half a segment of {self.front_end.seconds:g} s"
            return row(None, None, "too_short", _joined(note, stretch.note))
        if stretch.sample_rate / 2 < self.front_end.band:
            return row(None, None, "error", too_narrow(stretch.sample_rate / 2, self.front_end.band))
        segment, detector = self.front_end.segment(stretch), self.detectors[name]
        views = self.views(segment, name) | ({"spectrum": spectrum(segment)} if detector.needs_spectrum else {})
        raw_score = detector.raw_score(views, segment.seconds / self.front_end.seconds)
        score = scaled(raw_score, detector.calibration.threshold, self.manifest.false_alarm_rate)
        health = signal_health(stretch.samples, stretch.sample_rate)
        state, note = judge(segment, health, self._extremes[self._numbers[name]], flagged=score > 1)
        if state == "error":
            return row(None, None, state, note)
        if stretch.channel_hint and state != "normal":
            state, note = "sensor_fault", stretch.channel_hint
        return row(score, raw_score, state, _joined(note, stretch.note))

    def views(self, segment: Segment, machine: str) -> Views:
        number = self._numbers.get(machine, 0)
        return self.method.views(segment) | {
            name: network.view(self.graphs[name], network.spectrogram(segment), number)
            for name, network in self._networks.items()
        }


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model file. None of its content is run as Python."""
    manifest, references, networks = file.read(Path(path))
    if manifest.method not in METHODS:
        raise OffkeyError(f"{path} needs the method {manifest.method!r}: call offkey.register for it before loading")
    if networks and not util.find_spec("onnxruntime"):
        raise OffkeyError(f"{path} holds a network, which needs ONNX Runtime: run pip install onnxruntime")
    try:
        method = configure(manifest.method, manifest.recipe, manifest.settings)
        model = Model(manifest, method, references, {name: Graph(networks[name]) for name in method.networks()})
    except (OffkeyError, KeyError) as error:
        raise OffkeyError(f"{path} is damaged: {error}") from error
    then, now = manifest.fingerprint, method.fingerprint(**manifest.front_end.model_dump())
    if len(then) != len(now) or not all(map(partial(isclose, rel_tol=1e-3, abs_tol=1e-9), then, now)):
        raise OffkeyError(f"{path} was trained with another function than {manifest.method!r} is now: train it again")
    return model


def _joined(*notes: str) -> str:
    return "; ".join(filter(None, notes))
