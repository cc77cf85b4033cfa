"""The segments that a method learns from. They are read when asked for, since all would not fit in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import groupby
from typing import NamedTuple, Self, TypeVar, overload

from offkey.datasets.reading import Stretch, read_stretches
from offkey.datasets.recording import Recording
from offkey.errors import OffkeyError
from offkey.features.segment import Segment
from offkey.parallel import flat_map

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingSegment(Segment):
    """A segment of normal sound, with what its name or manifest says. What is unknown is empty."""

    file: str
    start: float
    machine: str
    domain: str
    attributes: str


class Place(NamedTuple):
    recording: Recording
    start: float
    end: float


class TrainingSegments(Sequence[TrainingSegment]):
    """`convert` brings a stretch of `seconds` to the model's rate and band."""

    def __init__(self, places: Sequence[Place], seconds: float, convert: Callable[[Stretch], Segment]) -> None:
        self.places, self._seconds, self._convert = places, seconds, convert

    def __len__(self) -> int:
        return len(self.places)

    @overload
    def __getitem__(self, index: int) -> TrainingSegment: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> TrainingSegment | Self:
        if isinstance(index, slice):
            return type(self)(self.places[index], self._seconds, self._convert)
        recording, start, end = self.places[index]
        stretch = next(read_stretches(replace(recording, start=start, end=end), self._seconds))
        if not isinstance(stretch, Stretch):
            raise OffkeyError(f"{recording.file} changed during training")
        return self._segment(stretch)

    def __iter__(self) -> Iterator[TrainingSegment]:
        return (self._segment(stretch) for stretches in self._each_recording() for stretch in stretches)

    def map(self, function: Callable[[TrainingSegment], Result]) -> Iterator[Result]:
        """`function` of each, in order, on all cores."""
        return flat_map(lambda stretch: function(self._segment(stretch)), self._each_recording())

    def longest(self) -> TrainingSegment:
        return self[max(range(len(self)), key=lambda index: self.places[index].end - self.places[index].start)]

    def _each_recording(self) -> Iterator[Iterator[Stretch]]:
        """One pass for each run of places that follow each other in a recording."""
        for recording, places in groupby(self.places, key=lambda place: place.recording):
            starts = [place.start for place in places]
            runs = [starts] if starts == sorted(starts) else [[start] for start in starts]
            yield from (self._stretches(recording, set(run)) for run in runs)

    def _stretches(self, recording: Recording, starts: set[float]) -> Iterator[Stretch]:
        for stretch in read_stretches(recording, self._seconds):
            if isinstance(stretch, Stretch) and stretch.start in starts:
                starts.remove(stretch.start)
                yield stretch
            if not starts:
                return
        raise OffkeyError(f"{recording.file} changed during training")

    def _segment(self, stretch: Stretch) -> TrainingSegment:
        segment, recording = self._convert(stretch), stretch.recording
        return TrainingSegment(
            **{field.name: getattr(segment, field.name) for field in fields(Segment)},
            file=recording.file,
            start=stretch.start,
            machine=str(recording.machine),
            domain=recording.domain or "",
            attributes=recording.attributes,
        )
