"""The one path from a recording to its rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import groupby
from typing import Any, Self, TypeAlias, TypeVar

from offkey.arrays import Floats
from offkey.datasets.discover import Sources, find_recordings
from offkey.datasets.machines import match_machines
from offkey.datasets.reading import Stretch, Unreadable, read_stretches
from offkey.datasets.recording import Channel, Recording
from offkey.features.segment import Segment
from offkey.features.views import SegmentViews, Views
from offkey.methods.base import Method
from offkey.methods.graph import Graph
from offkey.model.assessment import Assessor
from offkey.model.manifest import FrontEnd, Machine, Manifest
from offkey.model.plant_signals import SignalledAssessor
from offkey.model.rows import Row, whole_file
from offkey.model.summary import Summary
from offkey.parallel import flat_map
from offkey.scoring.backends import Backend, PlainDetector
from offkey.scoring.calibration import DISTANCE, OWN_SCORE
from offkey.scoring.detector import Detector
from offkey.scoring.references import References

NumberedRows: TypeAlias = Iterator[tuple[int, Row]]  # each after the index of its recording


class Scorer:
    """What a `Model` knows, and the steps of scoring with it. Updating and scoring on workers build on these."""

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
        return type(self), (self.manifest, self.method, references, self.graphs, self.summary, self._estimator)

    @property
    def machines(self) -> list[str]:
        return list(self.detectors)

    @property
    def compared(self) -> list[str]:
        """The views that make up a score."""
        return self.manifest.machines[0].calibration.compared or [OWN_SCORE]

    def machine(self, name: str) -> Machine:
        return self.manifest.machines[self._numbers[name]]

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

    def score_in_threads(self, recordings: Sequence[Recording], *, per_file: bool = False) -> NumberedRows:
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

    def with_machines(self, changed: Iterable[Machine], summary: Summary | None = None, **settings: Any) -> Self:
        """With other entries for some machines, and other `settings` in its manifest. The references stay."""
        machines = {each.name: each for each in (*self.manifest.machines, *changed)}
        manifest = self.manifest.model_copy(update={"machines": list(machines.values()), **settings})
        return type(self)(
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


AnyScorer = TypeVar("AnyScorer", bound=Scorer)  # for what makes a `Model` from a `Model`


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
