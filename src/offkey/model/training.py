"""From healthy recordings to a model."""

from collections.abc import Mapping, Sequence
from importlib import metadata
from typing import Any, Literal

import numpy as np

from offkey.audio.segments import usual_length
from offkey.datasets.discover import Sources, find_recordings
from offkey.datasets.machines import DEFAULT_MACHINE, name_machines
from offkey.datasets.reading import open_recording
from offkey.datasets.recording import Channel, Recording
from offkey.errors import AudioError, OffkeyError, UsageError
from offkey.features.bandwidth import USABLE_SHARE
from offkey.features.segment import Segment
from offkey.features.spectra import PAPER_RATE, frame_length
from offkey.features.views import Views
from offkey.methods.base import Method
from offkey.methods.graph import Graph
from offkey.methods.registry import configure
from offkey.model import manifest as limits
from offkey.model.learning import calibrate, check_enough, describe, machine_record, select
from offkey.model.manifest import FrontEnd, Manifest
from offkey.model.model import Model
from offkey.model.network_training import check_pytorch, train_networks
from offkey.model.summary import Summary, count
from offkey.model.survey import Heard, as_references, normal_only, survey, usable
from offkey.parallel import ordered_map
from offkey.scoring.calibration import OWN_SCORE, Calibration
from offkey.scoring.detector import Detector
from offkey.scoring.references import References
from offkey.scoring.thresholds import Gamma

HIGHEST_DEFAULT_RATE = 32_000
FALSE_ALARM_RATES = {"tuned": 0.01, "paper": 0.1}


def train(
    sources: Sources,
    method: str = "profile",
    *,
    recipe: Literal["tuned", "paper"] = "tuned",
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    by_folder: bool = False,
    segment: float | None = None,
    sample_rate: int | None = None,
    model_rate: int | None = None,
    false_alarm_rate: float | None = None,
    machine: str | None = None,
    channel: Channel | str | None = None,
) -> Model:
    """Learn the normal sound in these files, folders, manifests or arrays. The model's `summary` says what was found.

    The options are those of `offkey train`. With arrays, `sample_rate` is theirs, and `model_rate` sets the model's.
    """
    chosen = configure(method, recipe, settings or {})
    found = find_recordings(sources, sample_rate=sample_rate, machine=machine, channel=channel)
    model_rate = model_rate or (sample_rate if all(each.samples is None for each in found) else None)
    _check_options(seed, device, segment, model_rate, false_alarm_rate)
    if chosen.networks():
        check_pytorch(method, device)
    summary = Summary(false_alarm_rate or FALSE_ALARM_RATES[recipe])
    recordings = name_machines(normal_only(found, summary.skipped, ("test", "supplemental")), by_folder=by_folder)
    front_end = _front_end(recordings, segment, model_rate or (PAPER_RATE if chosen.own_score else None), summary)
    folders = {each.folder for each in recordings if each.folder and each.machine == DEFAULT_MACHINE}
    if len(folders) > 1:
        summary.notes.append(f"These {len(folders)} folders count as one machine. If each is its own, add --by-folder.")
    hop = frame_length(front_end.sample_rate) // 2
    chosen = chosen.for_segments(round(front_end.seconds * front_end.sample_rate) // hop + 1)

    front_end, heard, compared = _listen(recordings, front_end, chosen, summary)
    pools = {name: as_references(segments) for name, segments in heard.items()}
    learned = dict(heard)
    if recipe == "tuned":  # a paper's network learns from every segment, and ours from those that are kept
        for name, pool in pools.items():
            kept, rows = select(pool, front_end, summary)
            check_enough(name, len(kept), summary)
            pools[name], learned[name] = kept, [heard[name][row] for row in rows]
    graphs: dict[str, Graph] = {}
    if chosen.networks():
        graphs, pools = train_networks(chosen, front_end, learned, pools, recipe == "tuned", seed, device)

    def detector(pool: References) -> Detector:
        if recipe == "tuned":
            return Detector(pool, calibrate(chosen, pool, compared | set(graphs)))
        threshold = Gamma.fit(pool.views[OWN_SCORE][:, 0])
        return Detector(select(pool, front_end, Summary(1))[0], Calibration(threshold=threshold))

    detectors = dict(zip(pools, ordered_map(detector, pools.values()), strict=True))
    for name, each in detectors.items():
        describe(name, each.references, heard[name], summary)
    manifest = Manifest(
        offkey_version=metadata.version("offkey"),
        method=method,
        recipe=recipe,
        settings=chosen.model_dump(),
        fingerprint=chosen.fingerprint(**front_end.model_dump()),
        seed=seed,
        false_alarm_rate=summary.false_alarm_rate,
        front_end=front_end,
        machines=[machine_record(name, heard[name], each.calibration) for name, each in detectors.items()],
    )
    return Model(manifest, chosen, [each.references for each in detectors.values()], graphs, summary)


def _check_options(seed: int, device: str, segment: float | None, sample_rate: int | None, rate: float | None) -> None:
    if device not in ("auto", "cpu", "cuda"):
        raise UsageError(f"the device must be auto, cpu or cuda, not {device!r}")
    for name, value, low, high in (
        ("the seed", seed, 0, 2**32 - 1),
        ("the segment's length in seconds", segment, limits.SHORTEST_SEGMENT, limits.LONGEST_SEGMENT),
        ("the sample rate in Hz", sample_rate, limits.LOWEST_RATE, limits.HIGHEST_RATE),
        ("the false-alarm rate (0.01 is 1%)", rate, limits.LOWEST_FALSE_ALARM_RATE, limits.HIGHEST_FALSE_ALARM_RATE),
    ):
        if value is not None and not low <= value <= high:
            raise UsageError(f"{name} must be from {low:.10g} to {high:.10g}, not {value:.10g}")


def _front_end(
    recordings: Sequence[Recording], seconds: float | None, sample_rate: int | None, summary: Summary
) -> FrontEnd:
    """From the files' headers, so its band may still be too wide."""

    def header(recording: Recording) -> tuple[int, float, str] | str:
        try:
            with open_recording(recording) as decoder:
                end = min(decoder.seconds or np.inf, recording.end or np.inf)
                return decoder.sample_rate, end - recording.start, recording.file
        except AudioError as error:
            return f"{recording.file}: {error}"

    outcomes = [header(each) for each in recordings]
    if not (headers := [each for each in outcomes if not isinstance(each, str)]):
        raise OffkeyError(f"no recording could be read; {outcomes[0]}")
    seconds = seconds or max(usual_length([length for _, length, _ in headers]), limits.SHORTEST_SEGMENT)
    rates = [rate for rate, length, _ in headers if length >= seconds / 2] or [headers[0][0]]
    lowest = min(rates)
    example = next(file for rate, _, file in headers if rate == lowest)
    if lowest < limits.LOWEST_RATE:
        raise OffkeyError(
            f"{example} has a sample rate of {lowest} Hz; the lowest for training is {limits.LOWEST_RATE} Hz"
        )
    if lowest < min(max(rates), sample_rate or HIGHEST_DEFAULT_RATE):
        summary.notes.append(
            f"A sample rate of {lowest} Hz in {count(rates.count(lowest), 'recording')}, such as {example}, keeps the "
            f"model from hearing above {USABLE_SHARE * lowest / 2:.0f} Hz. The others would let it hear higher."
        )
    sample_rate = sample_rate or min(lowest, HIGHEST_DEFAULT_RATE)
    return FrontEnd(sample_rate=sample_rate, seconds=seconds, band=USABLE_SHARE * min(sample_rate, lowest) / 2)


def _listen(
    recordings: Sequence[Recording], front_end: FrontEnd, method: Method, summary: Summary
) -> tuple[FrontEnd, dict[str, list[Heard]], set[str]]:
    """The front end with the band that the sound really has, each machine's segments, and the method's views."""
    compared: set[str] = set()

    def views(segment: Segment, _: Recording) -> Views:
        compared.update(own := method.views(segment))
        return own

    heard = survey(recordings, front_end, views, lambda _: 0, summary)
    # A few narrow recordings are left out; more narrow the model.
    reaches = [
        np.quantile([each.bandwidth for each in segments], 0.1, method="lower")
        for segments in heard.values()
        if segments
    ]
    if min(reaches, default=np.inf) * 0.95 < front_end.band:
        front_end = front_end.model_copy(update={"band": round(USABLE_SHARE * float(min(reaches)))})
        summary.notes.append(
            f"The sound reaches only {min(reaches):.0f} Hz, so the model listens up to {front_end.band:.0f} Hz."
        )
        heard = survey(recordings, front_end, views, lambda _: 0, Summary(1))
    for name, segments in heard.items():
        heard[name] = list(usable(segments, front_end.band, summary))
        check_enough(name, len(heard[name]), summary)
    return front_end, heard, compared
