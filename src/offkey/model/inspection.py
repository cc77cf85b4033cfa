"""What is in a recording, or in a model."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from offkey.audio.segments import DEFAULT_SECONDS
from offkey.audio.signal import health_in_units, signal_health
from offkey.datasets.discover import Sources, find_recordings
from offkey.datasets.reading import Unreadable, open_recording, read_stretches
from offkey.datasets.recording import Channel, Recording
from offkey.features.bandwidth import bandwidth
from offkey.features.framing import framing
from offkey.features.spectra import power_spectrogram
from offkey.model.coverage import hours_heard
from offkey.model.model import Model
from offkey.model.ways_of_running import ways_of_running
from offkey.parallel import ordered_map
from offkey.scoring.flaws import has_no_full_scale


@dataclass(frozen=True, slots=True)
class Inspection:
    file: str
    seconds: float | None = None  # as decoded, whatever the header says
    sample_rate: int | None = None
    channels: int | None = None
    level_db: float | None = None  # RMS of the chosen channel, against full scale or 1 unit; None for digital silence
    clipped_percent: float | None = None
    silent_percent: float | None = None  # of the time in which the signal is absent or stands still
    bandwidth_hz: int | None = None
    time: datetime | None = None
    note: str = ""
    error: str = ""


def inspect(
    sources: Sources,
    *,
    sample_rate: int | None = None,
    channel: Channel | None = None,
    input_rate: float | str | None = None,
) -> list[Inspection]:
    """What `offkey inspect` shows of these files, folders, manifests or arrays."""
    found = find_recordings(sources, sample_rate=sample_rate, channel=channel, input_rate=input_rate)
    return list(inspect_recordings(found))


def inspect_recordings(recordings: Iterable[Recording]) -> Iterator[Inspection]:
    return ordered_map(_inspect, recordings)


def _inspect(recording: Recording) -> Inspection:
    count, totals, spectrum, first = 0, np.zeros(3), None, None
    until = frames = 0
    for stretch in read_stretches(recording, DEFAULT_SECONDS, dropped=0):
        if isinstance(stretch, Unreadable):
            return Inspection(recording.file, error=stretch.cause)
        if first is None:
            first, in_units = stretch, has_no_full_scale(stretch)
            length = max(framing(stretch.sample_rate, stretch.end - stretch.start).length, 16)
        rate = stretch.sample_rate
        begins = round(stretch.start * rate)
        last, samples = stretch, stretch.samples[max(until - begins, 0) :]  # the last stretch may reach back
        until = begins + len(stretch.samples)
        health = (health_in_units if in_units else signal_health)(samples, rate)
        count += len(samples)
        totals += len(samples) * np.array([health.rms**2, health.clipped, health.stuck])
        if not health.silent and len(samples) >= length:
            power = power_spectrogram((samples - samples.mean()) / health.rms if in_units else samples, length)
            spectrum = power.sum(axis=0) if spectrum is None else spectrum + power.sum(axis=0)
            frames += len(power)
    assert first is not None
    mean_square, clipped, silent = (totals / count).tolist()
    with open_recording(recording) as decoder:
        channels = decoder.channels
    return Inspection(
        recording.file,
        seconds=count / rate,
        sample_rate=rate,
        channels=channels,
        level_db=round(10 * math.log10(mean_square), 2) if mean_square else None,
        clipped_percent=round(100 * clipped, 2),
        silent_percent=round(100 * silent, 2),
        bandwidth_hz=None if spectrum is None else round(bandwidth(spectrum / frames, rate)),
        time=first.time,
        note="; ".join(filter(None, [last.note, last.channel_hint])),
    )


def describe_model(model: Model) -> list[dict[str, Any]]:
    """A row for each machine."""
    manifest = model.manifest
    shared = {
        "method": manifest.method,
        "recipe": manifest.recipe,
        "settings": " ".join(f"{key}={value}" for key, value in manifest.settings.items()),
        "backend": manifest.machines[0].calibration.backend,
        "seed": manifest.seed,
        "sample_rate": manifest.front_end.sample_rate,
        "band_hz": round(manifest.front_end.band),
        "ignored_hz": " ".join(f"{low:g}-{high:g}" for low, high in manifest.front_end.ignored),
        "segment_seconds": manifest.front_end.seconds,
        "false_alarm_rate": manifest.false_alarm_rate,
        "strict": manifest.strict,
        "format_version": manifest.format_version,
        "offkey_version": manifest.offkey_version,
    }
    rows = []
    for machine in manifest.machines:
        references, threshold = model.detectors[machine.name].references, machine.calibration.threshold
        rows.append(
            shared
            | {
                "machine": machine.name,
                "channel": machine.channel if machine.column is None else machine.column,
                "room_channel": machine.room_channel,
                "training_seconds": machine.seconds,
                "training_segments": machine.segments,
                "days": len(machine.coverage.days),
                "units": references.unit_count or 1,
                "hours": hours_heard(machine.coverage),
                "regimes": "; ".join(map(str, ways_of_running(machine, references, manifest.front_end))),
                "stopped_below": machine.stopped_below,
                "references": len(references),
                "reference_files": len(set(references.files)),
                "first_file": references.files[0],
                "conditions": len(set(references.conditions)),
                "updates": int(references.batches.max()),
                "typical_raw_score": threshold.typical,
                "threshold": manifest.raw_threshold(machine),
                "tuned_by": machine.threshold_factor,
                "faults": "; ".join(map(str, machine.faults)),
            }
        )
    return rows
