"""Simulated machines: seeded, physically plausible, and no substitute for real recordings.

A machine's sound passes through the response of the microphone's position and joins the factory's noise.
"""

import wave
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal, get_args

import numpy as np
from scipy import fft

from offkey.arrays import Floats

Kind = Literal["fan", "pump", "valve"]
FaultKind = Literal["tone", "noise", "impacts", "rhythm", "speed", "level"]

KINDS: tuple[Kind, ...] = get_args(Kind)
FAULT_KINDS: tuple[FaultKind, ...] = get_args(FaultKind)
FAINT, CLEAR, OBVIOUS = 0.15, 0.6, 1.0

_LEVEL = 0.02  # RMS of a machine's main sound: -34 dBFS


@dataclass(frozen=True)
class Machine:
    kind: Kind = "fan"
    unit: int = 0  # units of one kind differ in build: shaft rate, blades, resonances
    speed: float = 1.0  # relative to the unit's nominal speed
    noise: float = -8.0  # the factory's level against the machine's, in dB
    position: int = 0  # of the microphone


@dataclass(frozen=True)
class Fault:
    """`tone` is a squeal, `noise` a leak, `impacts` a damaged bearing and `level` a change of gain.

    `rhythm` drops a valve's clicks or a pump's knocks, and makes a fan surge. `speed` makes the machine race.
    """

    kind: FaultKind
    severity: float = CLEAR  # from 0 to 1
    frequency: float = 2500.0  # Hz: of the tone, the middle of the noise, or the ring of the impacts
    rate: float = 17.0  # impacts per second

    @property
    def speed_factor(self) -> float:
        return 1 + 0.12 * self.severity if self.kind == "speed" else 1.0

    @property
    def gain_db(self) -> float:
        return 9 * self.severity if self.kind == "level" else 0.0


def random_fault(rng: np.random.Generator, severity: float, kind: FaultKind | None = None) -> Fault:
    """A fault of the machine itself, so never `level` unless that is asked for."""
    kind = kind or FAULT_KINDS[rng.integers(len(FAULT_KINDS) - 1)]
    return Fault(kind, severity, frequency=float(900 * 6 ** rng.random()), rate=float(4 * 15 ** rng.random()))


def record(
    machine: Machine, seed: int, *, seconds: float = 10.0, fault: Fault | None = None, sample_rate: int = 16_000
) -> Floats:
    """One take. Takes differ as real ones do: in speed by a little, in level, and in the factory's noise."""
    rng = np.random.default_rng([seed, KINDS.index(machine.kind), machine.unit])
    take = _Take(round(seconds * sample_rate), sample_rate, rng)
    speed = machine.speed * (1 + 0.003 * rng.standard_normal()) * (fault.speed_factor if fault else 1)
    irregularity = fault.severity if fault and fault.kind == "rhythm" else 0.0
    build = np.random.default_rng([KINDS.index(machine.kind), machine.unit])
    sound = _SOURCES[machine.kind](take, build, speed, irregularity) * _amplitude(0.3 * rng.standard_normal())
    factory = _factory(take) * _amplitude(machine.noise + 1.5 * rng.standard_normal())
    if fault:
        sound = sound + _fault_sound(take, fault)
    heard = take.filtered(sound, _resonances(machine.position + 1000, take.length, sample_rate, 3.0)) + factory
    return (heard * _LEVEL * _amplitude(fault.gain_db if fault else 0)).astype(np.float32)


def write_wav(path: Path, samples: Floats, sample_rate: int = 16_000) -> None:
    """Mono, 16 bits."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, sample_rate, 0, "NONE", ""))
        file.writeframes((samples * 32768).round().clip(-32768, 32767).astype("<i2").tobytes())


def _amplitude(decibels: float) -> float:
    return float(10 ** (decibels / 20))


@lru_cache(maxsize=32)
def _resonances(seed: int, length: int, sample_rate: int, height_db: float) -> Floats:
    """The gain at each frequency of a structure or a room: a dozen peaks and dips."""
    rng = np.random.default_rng(seed)
    octaves = np.log2(fft.rfftfreq(length, 1 / sample_rate) + 20)
    peaks = zip(rng.uniform(6, 14, 12), rng.uniform(0.08, 0.4, 12), rng.normal(0, height_db, 12), strict=True)
    decibels = sum(height / (1 + ((octaves - centre) / width) ** 2) for centre, width, height in peaks)
    return np.asarray(10 ** (decibels / 20), np.float32)


class _Take:
    """The building blocks of sound, each as long as the take."""

    def __init__(self, length: int, sample_rate: int, rng: np.random.Generator) -> None:
        self.length, self.sample_rate, self.rng = length, sample_rate, rng
        self.time = np.arange(length) / sample_rate
        self.hertz = fft.rfftfreq(length, 1 / sample_rate).astype(np.float32)

    def filtered(self, sound: Floats, gains: Floats) -> Floats:
        return fft.irfft(fft.rfft(sound) * gains, self.length)

    def noise(self, gains: Floats) -> Floats:
        """With this spectrum and an RMS of 1."""
        spectrum = self.rng.standard_normal(2 * len(gains), np.float32).view(np.complex64)
        sound = fft.irfft(spectrum * gains, self.length)
        return sound / sound.std()

    def flow(self, build: np.random.Generator, corner: float) -> Floats:
        """Turbulence through the unit's casing."""
        casing = _resonances(int(build.integers(2**31)), self.length, self.sample_rate, 5.0)
        return self.noise(casing / np.sqrt(1 + (self.hertz / corner) ** 2))

    def tones(self, fundamental: float, partials: dict[float, float], wander: float = 0.001) -> Floats:
        """`partials` maps multiples of a slowly wandering fundamental to their RMS."""
        knots = np.arange(self.time[-1] + 2)
        drift = np.interp(self.time, knots, 1 + wander * self.rng.standard_normal(len(knots)))
        turns = np.cumsum(drift) * (fundamental / self.sample_rate)
        sound = np.zeros(self.length, np.float32)
        for multiple, rms in partials.items():
            if multiple * fundamental < 0.48 * self.sample_rate:
                phase = turns * multiple + self.rng.random()
                sound += np.sin((phase - np.floor(phase)).astype(np.float32) * (2 * np.pi)) * float(rms * 2**0.5)
        return sound

    def beats(self, rate: float, jitter: float) -> Floats:
        """The times of a repeating event, from a random phase."""
        count = int(self.time[-1] * rate) + 2
        return (np.arange(count) - self.rng.random() + jitter * self.rng.standard_normal(count)) / rate

    def knocks(self, times: Floats, modes: Floats, decay: float) -> Floats:
        """At each time, `modes` (Hz) ring from a peak near 1 and die away within a few `decay` seconds."""
        after = np.arange(round(6 * decay * self.sample_rate)) / self.sample_rate
        modes = np.minimum(modes, 0.42 * self.sample_rate)
        ring = np.sin(2 * np.pi * modes[:, None] * after).mean(axis=0) * np.exp(-after / decay)
        sound = np.zeros(self.length + len(ring), np.float32)
        starts = (times[(times >= 0) & (times < self.time[-1])] * self.sample_rate).astype(int)
        for start, strength in zip(starts, self.rng.lognormal(0, 0.12, len(starts)), strict=True):
            sound[start : start + len(ring)] += strength * ring
        return sound[: self.length]

    def thinned(self, times: Floats, irregularity: float) -> Floats:
        """Up to four events in five go missing, spread over the take."""
        missed = np.floor(np.arange(len(times) + 1) * 0.8 * irregularity + self.rng.random())
        return times[np.diff(missed) == 0]


def _fan(take: _Take, build: np.random.Generator, speed: float, irregularity: float) -> Floats:
    shaft, blades = build.uniform(20, 48) * speed, int(build.integers(5, 12))
    partials = {1.0: 0.15, 2.0: 0.1} | {
        float(blades * order): 0.6 * build.uniform(0.5, 1) / order**1.2 for order in range(1, 9)
    }
    sound = (take.flow(build, 500 * speed) + take.tones(shaft, partials)) * speed**2.5
    if irregularity:
        sound *= 1 + 0.6 * irregularity * np.sin(2 * np.pi * take.rng.uniform(1.5, 4) * take.time)
    return sound


def _pump(take: _Take, build: np.random.Generator, speed: float, irregularity: float) -> Floats:
    shaft, vanes = build.uniform(16, 30) * speed, int(build.integers(4, 8))
    partials = {float(vanes * order): 0.45 * build.uniform(0.5, 1) / order for order in range(1, 6)}
    partials[float(build.integers(34, 58))] = 0.12  # the motor's slots
    impacts = take.thinned(take.beats(shaft * build.uniform(0.38, 0.43), 0.01), irregularity)  # the bearing's cage
    bearing = 4 * take.knocks(impacts, build.uniform(1500, 5500, 3), 0.003)
    return (take.flow(build, 900) + take.tones(shaft, partials) + bearing) * speed**1.5


def _valve(take: _Take, build: np.random.Generator, speed: float, irregularity: float) -> Floats:
    opening = take.thinned(take.beats(build.uniform(1.2, 2.2) * speed, 0.005), irregularity)
    closing = opening + build.uniform(0.1, 0.2)
    clicks = 22 * take.knocks(opening, build.uniform(1200, 6000, 5), 0.008)
    clicks += 14 * take.knocks(closing, build.uniform(700, 4500, 5), 0.012)
    return 0.5 * take.flow(build, 1500) + clicks


_SOURCES = {"fan": _fan, "pump": _pump, "valve": _valve}


def _factory(take: _Take) -> Floats:
    """Rumble whose colour varies, mains hum, and now and then a distant clank."""
    rumble = take.noise((1 + take.hertz / 120) ** np.float32(-take.rng.uniform(0.65, 0.85)))
    hum = take.tones(50, {2.0: 0.2, 6.0: 0.06}, wander=0.0002)
    clanks = take.rng.uniform(0, take.time[-1], take.rng.poisson(take.time[-1] / 30))
    return rumble + hum + 1.5 * take.knocks(clanks, take.rng.uniform(200, 1500, 6), 0.04)


def _fault_sound(take: _Take, fault: Fault) -> Floats | float:
    strength = _amplitude(24 * (fault.severity - 1))
    if fault.kind == "tone":
        return take.tones(fault.frequency, {1.0: 0.7 * strength})
    if fault.kind == "noise":
        return 1.2 * strength * take.noise(np.exp(-(np.log2((take.hertz + 1) / fault.frequency) ** 2)))
    if fault.kind == "impacts":
        modes = fault.frequency * np.array([0.62, 0.81, 1.0, 1.27])
        return 24 * strength * take.knocks(take.beats(fault.rate, 0.01), modes, 0.002)
    return 0.0
