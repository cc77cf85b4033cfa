"""Changes that are not the machine's fault: a stop, a failing microphone, a recorder that hears too little."""

from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np

from offkey.arrays import Floats
from offkey.audio.signal import HEAVY_CLIPPING, SignalHealth
from offkey.features import views
from offkey.features.bandwidth import bandwidth
from offkey.features.segment import Segment
from offkey.scoring.references import References

State: TypeAlias = Literal[
    "normal", "shifted", "disturbed", "anomalous", "stopped", "sensor_fault", "too_short", "error"
]
RUNNING: tuple[State, ...] = ("normal", "shifted", "disturbed", "anomalous")

STOPPED_DB = 10.0  # below the quietest normal segment
STUCK_SHARE = 0.15  # of a segment, beyond what normal segments have

_UNREADABLY_CLIPPED = 0.8
_NEW_DB = 8.0  # above anything heard at that frequency


@dataclass(frozen=True)
class Extremes:
    """The bounds of one machine's normal sound."""

    quietest: float
    loudest: float
    lowest_spectrum: Floats
    highest_spectrum: Floats
    stuck: float

    @classmethod
    def of(cls, references: References, stuck: float) -> Self:
        levels, spectra = references.views["level"], references.views["spectrum"]
        return cls(float(levels.min()), float(levels.max()), spectra.min(axis=0), spectra.max(axis=0), stuck)


def too_narrow(heard: float, band: float) -> str:
    cause = f"too little bandwidth: this sound reaches {heard:.0f} Hz, and the model listens up to {band:.0f} Hz"
    return f"{cause}; train a model on this recorder's sound"


def judge(segment: Segment, health: SignalHealth, normal: Extremes, flagged: bool) -> tuple[State, str]:
    """The state and its note. `flagged` is whether the score passed the threshold."""
    if health.silent:
        return "sensor_fault", "no signal: check the microphone and its cable"
    if health.stuck > normal.stuck + STUCK_SHARE:
        return "sensor_fault", f"the signal stands still or repeats itself for {health.stuck:.0%} of the time"
    if health.clipped > HEAVY_CLIPPING:
        note = f"{health.clipped:.0%} of the samples are clipped"
        if flagged and health.clipped < _UNREADABLY_CLIPPED and _loud_and_new(segment, normal):
            return "anomalous", f"a new loud sound: {note}"
        return "sensor_fault", f"{note}: lower the gain"
    drop = normal.quietest - segment.level
    if drop > STOPPED_DB and not (flagged and _new_share(views.spectrum(segment), normal.highest_spectrum) > 0.25):
        return "stopped", f"{drop:.0f} dB quieter than the machine has ever been"
    if (heard := bandwidth(segment.mean_power, segment.sample_rate)) < segment.band:
        above = views.line_frequencies(segment) > heard
        if above.any() and np.median((normal.lowest_spectrum - views.spectrum(segment))[above]) > 6:
            return "error", too_narrow(heard, segment.band)
    return "anomalous" if flagged else "normal", ""


def _new_share(spectrum: Floats, known: Floats) -> float:
    """The share of the power that lies at frequencies where it stands well above `known`."""
    power = 10 ** ((spectrum - spectrum.max()) / 10)
    return float(power[spectrum > known + _NEW_DB].sum() / power.sum())


def _loud_and_new(segment: Segment, normal: Extremes) -> bool:
    """Too much gain lifts all of the usual sound. A fault adds frequencies, or moments, of its own."""
    spectrum, known = views.spectrum(segment), normal.highest_spectrum
    weights = 10 ** ((known - known.max()) / 20)
    gain = np.quantile(spectrum - known, 0.3, weights=weights, method="inverted_cdf")
    frames = segment.envelopes.sum(axis=0)
    quiet_moments = segment.level + 10 * np.log10(np.quantile(frames, 0.1) / frames.mean() + 1e-12)
    only_bursts = quiet_moments < normal.loudest + 3 and segment.level > normal.loudest + 6
    return bool(only_bursts or _new_share(spectrum, known + gain) > 0.5)
