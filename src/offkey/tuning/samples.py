"""A few segments of healthy sound that a model has not learned, from all over some recordings."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from offkey.datasets.reading import Stretch, Unreadable, open_recording
from offkey.datasets.recording import Recording
from offkey.errors import AudioError
from offkey.features.views import spectrum
from offkey.model.learning import copies
from offkey.model.model import Model
from offkey.model.summary import Finding

_MOST_TRIED = 20  # for each segment that is wanted


@dataclass
class Sample:
    stretches: list[Stretch] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)  # by state, or as `learned`
    unreadable: list[Finding] = field(default_factory=list)


def healthy_sample(model: Model, recordings: Sequence[Recording], wanted: int) -> Sample:
    """Only segments that pass as they are: in any other, an added fault would seem caught however faint it was."""
    sample = Sample()
    for stretch in islice(_spread(model, recordings), _MOST_TRIED * wanted):
        if isinstance(stretch, Unreadable):
            sample.unreadable.append(Finding(stretch.recording.file, None, stretch.cause))
        elif cause := unfit_for_probes(model, stretch):
            sample.left_out[cause] += 1
        else:
            sample.stretches.append(stretch)
        if len(sample.stretches) == wanted:
            break
    return sample


def unfit_for_probes(model: Model, stretch: Stretch) -> str:
    """The cause, in a word."""
    row = model.score_stretch(stretch)
    if row.state not in ("normal", "shifted"):
        return row.state
    return "learned" if is_learned(model, stretch) else ""


def is_learned(model: Model, stretch: Stretch) -> bool:
    """By its spectrum, so that a copy under another name counts too."""
    heard = spectrum(model.front_end.segment(stretch))
    known = model.detectors[str(stretch.recording.machine)].references.views["spectrum"]
    nearest = known[(known - heard).var(axis=1).argmin()]
    return bool(copies(np.stack([nearest, heard]), model.front_end)[1])


def _spread(model: Model, recordings: Sequence[Recording]) -> Iterator[Stretch | Unreadable]:
    """A segment of each recording in turn, in an order that is random but always the same."""
    rng = np.random.default_rng(0)
    turns = [_segments(model, recordings[index], rng) for index in rng.permutation(len(recordings))]
    while turns:
        unfinished = []
        for segments in turns:
            if found := next(segments, None):
                unfinished.append(segments)
                yield found
        turns = unfinished


def _segments(model: Model, recording: Recording, rng: np.random.Generator) -> Iterator[Stretch | Unreadable]:
    seconds = model.front_end.seconds
    try:
        with open_recording(recording) as decoder:
            end = min(filter(None, [decoder.seconds, recording.end]), default=None)
    except AudioError as error:
        yield Unreadable(recording, str(error))
        return
    if end is None or end - recording.start < 2 * seconds:
        yield from list(islice(model.stretches(recording), _MOST_TRIED))  # a list, so that the file is closed
        return
    for number in rng.permutation(int((end - recording.start) / seconds)).tolist():
        start = recording.start + number * seconds
        found = next(model.stretches(replace(recording, start=start, end=start + seconds)))
        yield found
        if isinstance(found, Unreadable):
            return
