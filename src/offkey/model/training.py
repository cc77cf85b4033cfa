"""From healthy recordings to a model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import metadata
from itertools import compress
from numbers import Real
from typing import Any, Literal

import numpy as np

from offkey.audio.samples import LOWEST_RATE
from offkey.datasets.discover import Sources, find_recordings
from offkey.datasets.machines import DEFAULT_MACHINE, name_machines
from offkey.datasets.recording import Channel, Recording
from offkey.datasets.units import Units, are_dates, name_units
from offkey.errors import UsageError
from offkey.features.bandwidth import USABLE_SHARE
from offkey.features.filters import Range
from offkey.features.segment import Segment
from offkey.features.views import Views
from offkey.methods.base import Method
from offkey.methods.graph import Graph
from offkey.methods.recipes import RECIPES
from offkey.methods.registry import configure
from offkey.model import manifest as limits
from offkey.model.backend_choice import check_backend, with_backend
from offkey.model.learning import (
    calibrate,
    check_enough,
    describe,
    machine_record,
    select,
    with_room_path,
    without_outliers,
)
from offkey.model.listening_range import from_headers, parse_range, real_bandwidth, restricted
from offkey.model.manifest import FrontEnd, Manifest
from offkey.model.model import Model, fingerprint
from offkey.model.network_training import train_networks
from offkey.model.sorting import Sorted, checked_ruling, sort_out, usable
from offkey.model.summary import Summary
from offkey.model.survey import Heard, as_references, normal_only, survey
from offkey.model.units import with_gain
from offkey.parallel import ordered_map
from offkey.scoring.backends import Backend
from offkey.scoring.calibration import DISTANCE, OWN_SCORE, Calibration
from offkey.scoring.references import References
from offkey.scoring.stops import StoppedBelow
from offkey.scoring.thresholds import Gamma


def train(
    sources: Sources,
    method: str = "profile",
    *,
    recipe: Literal["tuned", "paper"] = "tuned",
    settings: Mapping[str, Any] | None = None,
    backend: Backend = DISTANCE,
    seed: int = 0,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    by_folder: bool = False,
    segment: float | None = None,
    sample_rate: int | None = None,
    model_rate: int | None = None,
    false_alarm_rate: float | None = None,
    machine: str | None = None,
    channel: Channel | None = None,
    input_rate: float | str | None = None,
    strict: bool = False,
    room_channel: int | None = None,
    band: Range | str | None = None,
    ignore: Sequence[Range | str] | Range | str = (),
    stopped_below: float | str | None = None,
    units: Units = "auto",
) -> Model:
    """Learn the normal sound in these files, folders, manifests or arrays. The model's `summary` says what was found.

    The options are those of `offkey train`. With arrays, `sample_rate` is theirs, and `model_rate` sets the model's.
    Files and arrays together need both.
    """
    settings = dict(settings or {})
    backend = settings.pop("backend", backend)
    chosen = configure(method, recipe, settings)
    rules = RECIPES[recipe]
    check_backend(method, chosen, backend)
    found = find_recordings(sources, sample_rate=sample_rate, machine=machine, channel=channel, input_rate=input_rate)
    model_rate = model_rate or _rate_meant_for_model(sample_rate, input_rate, found)
    _check_options(seed, device, segment, model_rate, false_alarm_rate)
    ruled = checked_ruling(stopped_below)
    kept_band = None if band is None else parse_range(band, "--band")
    ignored = [parse_range(each, "--ignore") for each in _ranges(ignore)]
    for network in chosen.networks().values():
        network.check(method, device)
    summary = Summary(false_alarm_rate or rules.false_alarm_rate)
    recordings = name_machines(normal_only(found, summary.skipped, ("test", "supplemental")), by_folder=by_folder)
    recordings = name_units(with_room_channel(recordings, room_channel), units)
    front_end = from_headers(recordings, segment, model_rate or chosen.sample_rate(), summary)
    front_end = with_gain(restricted(front_end, kept_band, ignored), recordings, summary)
    folders = {each.folder for each in recordings if each.folder and each.machine == DEFAULT_MACHINE}
    if len(folders) > 1 and not are_dates(folders):
        summary.notes.append(f"These {len(folders)} folders count as one machine. If each is its own, add --by-folder.")
        if units == "auto" and not any(each.serial for each in recordings):
            summary.notes.append("If each is a unit of one product, and new units will be tested, add --units folders.")
    hop = front_end.framing.length // 2
    chosen = chosen.for_segments(round(front_end.seconds * front_end.sample_rate) // hop + 1)

    front_end, heard, compared = _listen(recordings, front_end, chosen, summary, flawed_too=not rules.checks_sound)
    sounds: dict[str, Sorted] = {}
    pools: dict[str, References] = {}
    learned: dict[str, list[Heard]] = {}  # the segment of each reference
    for name, segments in heard.items():
        if rules.checks_sound:
            sounds[name], pools[name], learned[name] = _choose(name, segments, front_end, ruled, summary)
        else:  # a paper's network learns from every segment
            sounds[name], pools[name], learned[name] = Sorted(segments, []), as_references(segments), segments
    graphs: dict[str, Graph] = {}
    if chosen.networks():
        graphs, pools = train_networks(chosen, front_end, learned, pools, rules.holds_out, seed, device)

    def calibrated(pool: References) -> tuple[References, Calibration]:
        if rules.holds_out:
            return pool, calibrate(chosen, pool, front_end, compared | set(graphs))
        return select(pool, front_end, Summary(1))[0], Calibration(threshold=Gamma.fit(pool.views[OWN_SCORE][:, 0]))

    machines, references = [], []
    for name, (own, calibration) in zip(pools, ordered_map(calibrated, pools.values()), strict=True):
        record = machine_record(name, sounds[name], calibration, ruled)
        machines.append(with_room_path(record, learned[name], front_end))
        references.append(own)
        describe(machines[-1], own, sounds[name], front_end, summary)
    manifest = Manifest(
        offkey_version=metadata.version("offkey"),
        method=method,
        recipe=recipe,
        settings=chosen.settings(),
        fingerprint=fingerprint(chosen, front_end),
        seed=seed,
        strict=strict,
        false_alarm_rate=summary.false_alarm_rate,
        front_end=front_end,
        machines=machines,
    )
    return with_backend(Model(manifest, chosen, references, graphs, summary), backend)


def _rate_meant_for_model(
    sample_rate: int | None, input_rate: float | str | None, recordings: Sequence[Recording]
) -> int | None:
    """`sample_rate` is the model's, unless arrays need it to state their own."""
    arrays = sum(each.samples is not None for each in recordings)
    if not arrays or input_rate not in (None, "auto"):
        return sample_rate
    if sample_rate and arrays < len(recordings):
        raise UsageError(
            "with both files and arrays, sample_rate= is only the arrays' rate: give model_rate= too, for the model's"
        )
    return None


def _check_options(seed: int, device: str, segment: float | None, sample_rate: int | None, rate: float | None) -> None:
    if device not in ("auto", "cpu", "cuda"):
        raise UsageError(f"the device must be auto, cpu or cuda, not {device!r}")
    _check_range("the seed", seed, 0, 2**32 - 1)
    _check_range("the segment's length in seconds", segment, limits.SHORTEST_SEGMENT, limits.LONGEST_SEGMENT)
    _check_range("the sample rate in Hz", sample_rate, LOWEST_RATE, limits.HIGHEST_RATE)
    check_false_alarm_rate(rate)


def check_false_alarm_rate(rate: float | None) -> None:
    name = "the false-alarm rate (0.01 is 1%)"
    _check_range(name, rate, limits.LOWEST_FALSE_ALARM_RATE, limits.HIGHEST_FALSE_ALARM_RATE)


def _check_range(name: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not low <= value <= high:
        raise UsageError(f"{name} must be from {low:.10g} to {high:.10g}, not {value:.10g}")


def _ranges(given: Any) -> list[Range | str]:
    """One range may be given alone."""
    is_one = isinstance(given, str) or any(isinstance(each, Real) for each in given)
    return [given] if is_one else list(given)


def with_room_channel(recordings: list[Recording], room_channel: int | None) -> list[Recording]:
    if room_channel is None:
        return recordings
    if room_channel < 0 or any((each.channel or 0) == room_channel for each in recordings):
        raise UsageError(f"the room's channel must be a number from 0 that is not the machine's, not {room_channel}")
    return [replace(each, room_channel=room_channel) for each in recordings]


def _listen(
    recordings: Sequence[Recording], front_end: FrontEnd, method: Method, summary: Summary, *, flawed_too: bool
) -> tuple[FrontEnd, dict[str, list[Heard]], set[str]]:
    """The front end with the band that the sound really has, each machine's segments, and the method's views."""
    compared: set[str] = set()

    def views(segment: Segment, _: Recording) -> Views:
        compared.update(own := method.views(segment))
        return own

    heard = survey(recordings, front_end, views, lambda _: None, summary, flawed_too=flawed_too)
    if not flawed_too and (reach := real_bandwidth(heard)) * 0.95 < front_end.band:
        front_end = front_end.model_copy(update={"band": round(USABLE_SHARE * reach)})
        summary.notes.append(
            f"The sound reaches only {reach:.0f} Hz, so the model listens up to {front_end.band:.0f} Hz."
        )
        heard = survey(recordings, front_end, views, lambda _: None, Summary(1))
    for name, segments in heard.items():
        heard[name] = segments if flawed_too else usable(segments, front_end.band, summary)
        check_enough(name, len(heard[name]), summary)
    return front_end, heard, compared


def _choose(
    machine: str, segments: list[Heard], front_end: FrontEnd, stopped_below: StoppedBelow, summary: Summary
) -> tuple[Sorted, References, list[Heard]]:
    """What the machine learns from, the references that it keeps of that, and the segment of each."""
    sound = sort_out(segments, stopped_below, front_end, summary)
    check_enough(machine, len(sound.running), summary, len(sound.stops))
    pool, rows = select(as_references(sound.running), front_end, summary)
    check_enough(machine, len(pool), summary)
    chosen = [sound.running[row] for row in rows]
    declared = np.array([bool(each.recording.domain) for each in chosen])
    pool, kept = without_outliers(pool, front_end, declared, summary)
    outliers = set(compress(chosen, ~kept))
    running = [each for each in sound.running if each not in outliers]
    return replace(sound, running=running), pool, list(compress(chosen, kept))
