"""The steps that training and updating share: which references to keep, and their calibration."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from offkey.arrays import Flags, Floats, Integers
from offkey.audio.signal import SILENCE
from offkey.datasets.reading import Stretch, read_stretches
from offkey.datasets.recording import Channel, Recording
from offkey.errors import OffkeyError
from offkey.features.room import RoomPath
from offkey.methods.base import Method
from offkey.model.coverage import extended
from offkey.model.manifest import Coverage, FrontEnd, Machine, Stops
from offkey.model.sorting import Sorted
from offkey.model.summary import Finding, Summary
from offkey.model.survey import Heard
from offkey.model.ways_of_running import ways_of_running
from offkey.scoring.calibration import Calibration, calibrate_distances, calibrate_own_score
from offkey.scoring.operating_points import find_bands
from offkey.scoring.references import STOP, References, repeats, thin
from offkey.scoring.regimes import DESCRIPTORS, OUTLIER, across_units, find_regimes, numbered_by_size
from offkey.scoring.room_floor import RoomFloor
from offkey.scoring.stops import StoppedBelow
from offkey.text import count

FEWEST_SEGMENTS = 5

_ROOM_SEGMENTS = 48


def check_enough(machine: str, segments: int, summary: Summary, stops: int = 0) -> None:
    if segments >= FEWEST_SEGMENTS:
        return
    causes = [f"; {findings[0]}" for findings in (summary.unreadable, summary.left_out) if findings]
    causes += [f"; {count(summary.repeats, 'segment')} repeated others"] if summary.repeats else []
    causes += [f"; it stands still in {count(stops, 'segment')}: see --stopped-below"] if stops else []
    raise OffkeyError(
        f"too little sound for {machine!r}: {count(segments, 'usable segment')}, and it takes {FEWEST_SEGMENTS}"
        + ("".join(causes) or "; record more, or choose a shorter --segment")
    )


def select(references: References, front_end: FrontEnd, summary: Summary) -> tuple[References, Integers]:
    """A bounded number of them, without repeats, and the rows that those were."""
    rows, typical = thin(references)
    repeated = copies(references.views["spectrum"][rows], front_end)
    summary.repeats += int(repeated.sum())
    return replace(references, typical=typical).take(rows[~repeated]), rows[~repeated]


def copies(spectra: Floats, front_end: FrontEnd) -> Flags:
    """Which of these segments repeat earlier ones."""
    return repeats(spectra, frames=2 * front_end.seconds * front_end.band / spectra.shape[1])


def regrouped(references: References, front_end: FrontEnd, vouched_for: Flags) -> tuple[References, Floats]:
    """With the regime of each running reference, which may be `OUTLIER`; and how far each lies from the others."""
    running = references.regimes != STOP
    bands = find_bands(references)
    regimes, remoteness = np.full(len(references), STOP), np.zeros(len(references))
    for band in np.unique(bands[running]):
        rows = running & (bands == band)
        floor = RoomFloor(front_end.axes, float(np.median(references.views["level"][rows])))
        descriptors = {name: floor.under(name, references.views[name][rows]) for name in DESCRIPTORS}
        grouping = find_regimes(descriptors, vouched_for[rows])
        own = across_units(grouping.regimes, references.units[rows], descriptors["spectrum"])
        regimes[rows] = np.where(own == OUTLIER, OUTLIER, own + regimes.max() + 1)
        remoteness[rows] = grouping.remoteness
    kept = running & (regimes != OUTLIER)
    regimes[kept] = numbered_by_size(regimes[kept])
    return replace(references, regimes=regimes, bands=bands), remoteness


def without_outliers(
    references: References, front_end: FrontEnd, vouched_for: Flags, summary: Summary
) -> tuple[References, Flags]:
    """In their regimes; and which of the rows were kept. `summary` learns of the others."""
    references, remoteness = regrouped(references, front_end, vouched_for)
    kept = references.regimes != OUTLIER
    for row in sorted(np.flatnonzero(~kept), key=lambda row: -remoteness[row]):
        cause = f"{remoteness[row]:.0f} times the usual spread from the others"
        summary.outliers.append(Finding(references.files[row], float(references.starts[row]), cause))
    return references.take(kept), kept


def calibrate(method: Method, references: References, front_end: FrontEnd, compared: Collection[str]) -> Calibration:
    if not method.has_backend():
        return calibrate_own_score(references, front_end.axes)
    weights = {view: method.weights.get(view, 1.0) for view in sorted(compared)}
    return calibrate_distances(references, front_end.axes, weights, learned=method.networks())


def machine_record(
    name: str, sound: Sorted, calibration: Calibration, stopped_below: StoppedBelow, before: Machine | None = None
) -> Machine:
    """The manifest's entry for a machine that has learned this sound, after whatever it knew `before`."""
    running = sound.running
    if before is None:
        channel, room_channel = Counter(
            (_sound_channel(each.recording), each.recording.room_channel) for each in running
        ).most_common(1)[0][0]
    else:
        channel, room_channel = before.channel, before.room_channel
    tables = Counter((each.recording.channel, each.recording.input_rate) for each in running if each.recording.is_table)
    column, input_rate = tables.most_common(1)[0][0] if tables else (None, None)
    if before and (before.column is not None or before.input_rate):
        column, input_rate = before.column, before.input_rate
    return Machine(
        name=name,
        channel=channel,
        column=column,
        input_rate=input_rate,
        room_channel=room_channel,
        room_path=before.room_path if before else None,
        segments=len(running) + (before.segments if before else 0),
        seconds=sum(each.end - each.start for each in running) + (before.seconds if before else 0),
        stuck=max([each.stuck for each in running] + [before.stuck if before else 0]),
        calibration=calibration,
        stops=stops_record([each.level for each in sound.stops], before.stops if before else None),
        longest_stop=max(sound.longest_stop, before.longest_stop if before else 0),
        stopped_below=stopped_below,
        accepted_shifts=before.accepted_shifts if before else {},
        tuning=before.tuning if before else None,
        faults=before.faults if before else [],
        coverage=extended(before.coverage if before else Coverage(), (each.time for each in running)),
    )


def with_room_path(machine: Machine, segments: Sequence[Heard], front_end: FrontEnd) -> Machine:
    """Learned from a sample of these segments, which are read again. It stays as it is if they have one channel."""

    def pairs() -> Iterator[tuple[Floats, Floats]]:
        for each in segments[:: len(segments) // _ROOM_SEGMENTS + 1]:
            excerpt = replace(each.recording, start=each.start, end=each.end, room_channel=machine.room_channel)
            stretch = next(read_stretches(excerpt, front_end.seconds, machine.channel_of(excerpt)))
            if isinstance(stretch, Stretch) and stretch.room is not None:
                room = front_end.converted(stretch.room, stretch.sample_rate)
                if room.std() >= SILENCE and not np.array_equal(stretch.room, stretch.samples):
                    yield front_end.segment(stretch).samples, room

    if machine.room_channel is None:
        return machine
    path = RoomPath.learn(pairs(), front_end.sample_rate, front_end.seconds) or machine.room_path
    return machine.model_copy(update={"room_path": path})


def _sound_channel(recording: Recording) -> Channel:
    return 0 if recording.is_table else recording.channel or 0


def stops_record(levels: list[float], before: Stops | None) -> Stops | None:
    if not levels:
        return before
    stops = Stops(segments=len(levels), level=np.median(levels), loudest=np.quantile(levels, 0.98))
    if before is None:
        return stops
    commoner = max(stops, before, key=lambda each: each.segments)
    segments, loudest = stops.segments + before.segments, max(stops.loudest, before.loudest)
    return Stops(segments=segments, level=commoner.level, loudest=loudest)


def describe(machine: Machine, references: References, sound: Sorted, front_end: FrontEnd, summary: Summary) -> None:
    """Add to the summary: `sound` is the latest batch of these references."""
    summary.segments += len(sound.running)
    summary.seconds += sum(each.end - each.start for each in sound.running)
    summary.stopped_seconds += sum(each.end - each.start for each in sound.stops)
    summary.held_out[machine.name] = int(np.count_nonzero(references.typical & (references.regimes != STOP)))
    summary.regimes += ways_of_running(machine, references, front_end)
    if machine.room_channel is not None and not machine.room_path:
        summary.notes.append(f"Channel {machine.room_channel} has no sound of its own, so it is not used for the room.")
    summary.coverage[machine.name] = machine.coverage
    if references.unit_count:
        summary.units[machine.name] = references.unit_count
