"""The first pass over normal recordings: what each segment sounds like, and which are fit to learn from."""

import zlib
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from offkey.arrays import Floats
from offkey.datasets.labels import refuse_doubts
from offkey.datasets.reading import Stretch, Unreadable, read_stretches
from offkey.datasets.recording import Channel, Recording
from offkey.datasets.signals import point_as_text
from offkey.errors import OffkeyError
from offkey.features.bandwidth import bandwidth
from offkey.features.segment import Segment
from offkey.features.views import DESCRIPTORS, Views, hand_made
from offkey.model.manifest import FrontEnd
from offkey.model.summary import Finding, Summary
from offkey.parallel import flat_map
from offkey.progress import progress_bar
from offkey.scoring.flaws import Signal, plain_flaw
from offkey.scoring.references import References
from offkey.scoring.stops import course


@dataclass(eq=False, slots=True)
class Heard:
    """One segment, without its samples."""

    recording: Recording
    start: float
    end: float
    time: datetime | None
    views: Views
    level: float  # in dB
    course: Floats  # its level in ten steps
    bandwidth: float
    stuck: float
    dead_input: str  # what it would be if it is not the machine's sound
    note: str


def normal_only(recordings: Sequence[Recording], skipped: Counter[str], splits: Collection[str]) -> list[Recording]:
    """Without anomalous recordings and those in the DCASE folders `splits`, which `skipped` counts."""
    kinds = [
        each.split if each.split in splits else "anomalous" if each.label == "anomalous" else None
        for each in recordings
    ]
    skipped.update(filter(None, kinds))
    if all(kinds):
        raise OffkeyError(f"no normal sound to learn from: every recording is {' or '.join(skipped)} sound")
    kept = [each for each, kind in zip(recordings, kinds, strict=True) if not kind]
    refuse_doubts(kept)
    return kept


def survey(
    recordings: Sequence[Recording],
    front_end: FrontEnd,
    views: Callable[[Segment, Recording], Views],
    channel: Callable[[Recording], Channel | None],
    summary: Summary,
    *,
    flawed_too: bool = False,
) -> dict[str, list[Heard]]:
    """Each machine's segments that hold sound. `summary` learns of the others.

    With `flawed_too`, as a paper's recipe asks, all that can be read counts as sound.
    """

    def listen(stretch: Stretch | Unreadable) -> tuple[Stretch | Unreadable, Heard | str]:
        if isinstance(stretch, Unreadable):
            return stretch, stretch.cause
        if front_end.is_too_short(stretch) and not flawed_too:
            return stretch, f"shorter than half a segment of {front_end.seconds:g} s"
        signal = Signal.of(stretch, front_end.in_units)
        if not flawed_too and (flaw := plain_flaw(signal)):
            return stretch, flaw
        segment = front_end.segment(stretch)
        own = views(segment, stretch.recording)
        own |= hand_made(segment, (name for name in DESCRIPTORS if name not in own))
        return stretch, Heard(
            stretch.recording,
            stretch.start,
            stretch.end,
            stretch.time,
            own,
            segment.level,
            course(segment),
            bandwidth=min(bandwidth(segment.mean_power, segment.sample_rate), stretch.sample_rate / 2),
            stuck=signal.stuck,
            dead_input="" if flawed_too else signal.dead_input(),
            note=stretch.note,
        )

    machines: dict[str, list[Heard]] = {str(each.machine): [] for each in recordings}
    stretches = (read_stretches(each, front_end.seconds, channel(each)) for each in recordings)
    with progress_bar("Listening", len(recordings)) as advance:
        previous = None
        for stretch, outcome in flat_map(listen, stretches):
            recording = stretch.recording
            if isinstance(outcome, Heard):
                machines[str(recording.machine)].append(outcome)
                summary.notes += [f"{recording.file}: {outcome.note}."] if outcome.note else []
            elif isinstance(stretch, Unreadable):
                summary.unreadable.append(Finding(recording.file, None, outcome))
            else:
                summary.left_out.append(Finding(recording.file, stretch.start, outcome))
            advance(previous is not recording)
            previous = recording
    return machines


def as_references(segments: Sequence[Heard], batch: int = 0, first_condition: int = 0) -> References:
    """The segments give up their views, so that a week of sound is not held twice."""

    def stacked(name: str) -> Floats:
        vectors = [each.views.pop(name) for each in segments]
        if len({len(vector) for vector in vectors}) > 1:
            raise OffkeyError("the method gives vectors of different lengths for different segments")
        return np.stack(vectors)

    recordings = [each.recording for each in segments]
    paths = {each: each.full_name for each in set(recordings)}
    return References(
        views={name: stacked(name) for name in list(segments[0].views)},
        files=np.array([paths[each] for each in recordings], object),
        starts=np.array([each.start for each in segments]),
        batches=np.full(len(segments), batch),
        conditions=first_condition + np.unique([each.domain or "" for each in recordings], return_inverse=True)[1],
        typical=np.ones(len(segments), bool),
        seen=np.zeros(len(segments), bool),
        days=np.array([each.time.toordinal() if each.time else 0 for each in segments]),
        regimes=np.zeros(len(segments), int),
        operating_points=np.array([point_as_text(each.operating_point) for each in recordings]),
        bands=np.zeros(len(segments), int),
        units=np.array([1 + zlib.crc32(ascii(each.serial).encode()) if each.serial else 0 for each in recordings]),
    )
