"""Can this sound be used? Training, scoring and the monitor all ask here."""

from dataclasses import dataclass
from statistics import median_low
from typing import Self

import numpy as np
from numpy import fft

from offkey.arrays import Floats
from offkey.audio.signal import HEAVY_CLIPPING, SignalHealth, health_in_units, signal_health
from offkey.datasets.reading import Stretch, Unreadable, is_stored_as_floats
from offkey.features.framing import USUAL_RATE, USUAL_SECONDS
from offkey.features.gaps import find_gaps
from offkey.features.spectra import decibels, hann
from offkey.scoring.stops import FAR_BELOW_DB

HISS = "only a converter's flat hiss: check the microphone and its cable"
HUM = "only mains hum: check the microphone and its cable"

_STUCK_SHARE = 0.15  # of a segment, beyond what the machine's normal segments have
_FLAT_DB = 3.5  # the most that a converter's noise differs between octaves; a room's sound falls far more
_FLAT_FROM_HZ, _FLAT_UNDER_HUM_FROM_HZ = 100.0, 500.0
_LOUDEST_HISS_DB = -55.0  # dBFS, of a cheap converter at full gain
_FIRST_STRETCHES = 15  # show whether a source is gated
_MAINS_HZ = (50, 60)
_HUM_SHARE, _ODD_HUM_SHARE = 0.8, 0.2  # of the power. A stalled motor hums at even multiples of the mains
_EMPTY_DB = 85.0  # below the hum
_FAINTEST_SOUND = 1e-4  # RMS: -80 dB. No one records a machine so faintly on purpose
_FINEST_STEP = 2.0**-23  # of a recorder that writes 24 bits


@dataclass(frozen=True, eq=False)
class Signal:
    """What the samples of a stretch say of the microphone and the recorder."""

    stretch: Stretch
    health: SignalHealth
    gaps: Floats  # (gaps, 2) in seconds
    in_units: bool = False  # whether its values are physical ones, which have no full scale

    @classmethod
    def of(cls, stretch: Stretch, in_units: bool = False) -> Self:
        samples, rate = stretch.samples, stretch.sample_rate
        if not (in_units or stretch.recording.in_units):
            health = signal_health(samples, rate)
            return cls(stretch, health, find_gaps(samples, rate, health.rms))
        health = health_in_units(samples, rate)
        gaps = np.empty((0, 2)) if health.silent or health.coarse else find_gaps(samples / health.rms, rate, 1.0)
        return cls(stretch, health, gaps, in_units=True)

    @property
    def seconds(self) -> float:
        return len(self.stretch.samples) / self.stretch.sample_rate

    @property
    def stuck(self) -> float:
        """The share of the time in which it stands still or repeats itself."""
        lost = float(np.diff(self.gaps).sum()) / self.seconds
        return (
            max(self.health.stuck, lost) if self.health.stuck > _STUCK_SHARE else lost
        )  # less may be a codec's padding

    @property
    def silence(self) -> str:
        sensor = "sensor" if self.in_units else "microphone"
        return f"no signal: check the {sensor} and its cable" if self.health.silent else ""

    @property
    def clipping(self) -> str:
        return f"{self.health.clipped:.0%} of the samples are clipped" if self.health.clipped > HEAVY_CLIPPING else ""

    def dead_input(self) -> str:
        """`HISS` or `HUM` if that is all there is. It is a flaw only where the machine should sound otherwise.

        An accelerometer gives flat noise on a machine that stands still, and many shafts turn with the mains.
        """
        if self.in_units or self.stretch.sample_rate < USUAL_RATE or self.seconds < USUAL_SECONDS / 2:
            return ""
        samples = self.stretch.samples[: self.stretch.sample_rate]
        power = np.abs(fft.rfft((samples - samples.mean()) * hann(len(samples)))) ** 2
        hertz = fft.rfftfreq(len(samples), 1 / self.stretch.sample_rate)
        floors = _octave_floors(power, hertz, _FLAT_UNDER_HUM_FROM_HZ)
        if _is_hum(power, hertz):  # with no room behind it
            return HUM if np.ptp(floors) < _FLAT_DB or floors.max() < decibels(power).max() - _EMPTY_DB else ""
        if np.ptp(floors) >= _FLAT_DB:
            return ""
        is_toneless = power[hertz > _FLAT_FROM_HZ].mean() < 2 * np.median(power[hertz > _FLAT_FROM_HZ])
        return HISS if is_toneless and np.ptp(_octave_floors(power, hertz, _FLAT_FROM_HZ)) < _FLAT_DB else ""


def has_no_full_scale(stretch: Stretch) -> bool:
    """Whether its values are in physical units. Floats are, if no microphone's recorder would have written them."""
    if stretch.recording.in_units:
        return True
    samples = stretch.samples
    is_beyond = np.abs(samples).max() > 1
    is_below = 0 < samples.std() < _FAINTEST_SOUND and np.any(samples % _FINEST_STEP)
    if not (is_beyond or is_below) or not is_stored_as_floats(stretch.recording):
        return False
    as_sound = Signal.of(stretch)
    return not as_sound.clipping if is_beyond else as_sound.dead_input() != HISS


class Screen:
    """For a machine that has no model yet: what its sound so far says of each next stretch."""

    def __init__(self) -> None:
        self._stuck: list[float] = []  # of its first stretches
        self._loudest = -np.inf  # dBFS, of those that were fit

    def flaw(self, stretch: Stretch | Unreadable) -> str:
        """Why nothing should be learned from this sound, or else nothing."""
        if isinstance(stretch, Unreadable):
            return stretch.cause
        signal = Signal.of(stretch)
        if flaw := plain_flaw(signal):
            return flaw
        if len(self._stuck) < _FIRST_STRETCHES:
            self._stuck.append(signal.stuck)
        level, dead_input = float(20 * np.log10(signal.health.rms)), signal.dead_input()
        # A leak or a bearing can hiss as flatly as a converter does, but not as faintly.
        is_faint = level < self._loudest - FAR_BELOW_DB or (level < _LOUDEST_HISS_DB and not stretch.recording.in_units)
        if dead_input == HUM or (dead_input == HISS and is_faint):
            return dead_input
        if flaw := interruption(signal.stuck, median_low(self._stuck)):
            return flaw
        self._loudest = max(self._loudest, level)
        return ""


def plain_flaw(signal: Signal) -> str:
    """A flaw that shows without knowing the machine."""
    return signal.stretch.channel_hint or signal.silence or (signal.clipping and f"{signal.clipping}: lower the gain")


def interruption(stuck: float, usually_stuck: float) -> str:
    """Of a signal that is `stuck` for this share of the time. Gated sound always is, and gets more room."""
    if stuck <= (usually_stuck + _STUCK_SHARE if usually_stuck else 0):
        return ""
    share = f"{stuck:.0%}" if stuck >= 0.01 else "under 1%"
    return f"the signal is lost, stands still or repeats itself for {share} of the time"


def too_narrow(heard: float, band: float) -> str:
    return f"too little bandwidth: this sound reaches {heard:.0f} Hz, and the model listens up to {band:.0f} Hz"


def _is_hum(power: Floats, hertz: Floats) -> bool:
    if hertz[power.argmax()] > 6 * max(_MAINS_HZ):
        return False
    for mains in _MAINS_HZ:
        multiple = np.round(hertz / mains)
        on_a_line = (multiple > 0) & (np.abs(hertz - multiple * mains) <= 2 * hertz[1] + 0.003 * hertz)
        odd = on_a_line & (multiple % 2 == 1)
        if power[on_a_line].sum() > _HUM_SHARE * power.sum() and power[odd].sum() > _ODD_HUM_SHARE * power.sum():
            return True
    return False


def _octave_floors(power: Floats, hertz: Floats, lowest: float) -> Floats:
    """In dB, the level between any tones in each octave, up to where converters roll off."""
    top = 0.8 * hertz[-1]
    octaves = max(2, round(np.log2(top / lowest)))
    edges = np.searchsorted(hertz, np.geomspace(min(lowest, top / 4), top, octaves + 1))
    return decibels(np.array([np.median(part) for part in np.split(power, edges)[1:-1]]))
