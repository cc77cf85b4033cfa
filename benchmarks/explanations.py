"""How often `offkey explain` names the right change, and how exact its figures are.

    python benchmarks/explanations.py                  simulated machines and faults
    python benchmarks/explanations.py --real FOLDER... faults added to held-out clips; a folder for each machine

The simulated machines, seeds and fault parameters are not those on which the rules were tuned.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr
from scipy import signal

import offkey
from offkey.arrays import Floats
from offkey.cli.output import write_table
from offkey.datasets import simulator
from offkey.datasets.discover import find_recordings
from offkey.explanation.explanation import Explanation

RATE = 16_000
# For each kind that has a figure: its name, and the error allowed, as a share of the truth or in its own unit.
FIGURES = {
    "tone": ("frequency_hz", 0.03, 0),
    "impacts": ("rate_hz", 0.05, 0),
    "speed": ("speed_percent", 0, 1.5),
    "level": ("decibels", 0, 1.5),
}


@dataclass(frozen=True)
class Case:
    kind: str
    truth: float
    named: str
    measured: float | None
    flagged: bool
    severity: float = 1.0

    @classmethod
    def of(cls, kind: str, truth: float, explanation: Explanation, severity: float = 1.0) -> "Case":
        measured = getattr(explanation.changes[0], FIGURES[kind][0]) if explanation.kind == kind in FIGURES else None
        return cls(kind, truth, explanation.kind, measured, explanation.row.state == "anomalous", severity)

    @property
    def exact(self) -> bool:
        _, share, margin = FIGURES[self.kind]
        return self.measured is not None and abs(self.measured - self.truth) <= share * abs(self.truth) + margin


def simulated(rng: np.random.Generator, units: int) -> Iterator[Case]:
    for kind in simulator.KINDS:
        for unit in rng.integers(10_000, 100_000, units).tolist():
            machine = simulator.Machine(kind, unit, rng.uniform(0.8, 1.25), rng.uniform(-12, -4), position=unit)
            model = offkey.train([simulator.record(machine, seed) for seed in range(40)], sample_rate=RATE)
            for name in (*simulator.FAULT_KINDS, None) * 4:
                severity = rng.uniform(simulator.FAINT, simulator.OBVIOUS)
                fault = name and simulator.random_fault(rng, severity, name)
                samples = simulator.record(machine, int(rng.integers(1000, 2**31)), fault=fault)
                explanation = offkey.explain(model, samples, sample_rate=RATE)
                yield Case.of(name or "none", _truth(fault) if fault else 0, explanation, severity)


def _truth(fault: simulator.Fault) -> float:
    figures = {"tone": fault.frequency, "impacts": fault.rate, "speed": 100 * (fault.speed_factor - 1)}
    return figures.get(fault.kind, fault.gain_db)


def real(rng: np.random.Generator, folders: list[Path]) -> Iterator[Case]:
    """Every fifth clip is held out. Its own background may hold new sounds too, which count as wrong answers."""
    for folder in folders:
        recordings = [each for each in find_recordings(folder, machine="machine") if each.label != "anomalous"][:100]
        model = offkey.train([each for number, each in enumerate(recordings) if number % 5], sample_rate=RATE)
        clips = [model.front_end.segment(next(model.stretches(each))).samples for each in recordings[::5]]
        for number in range(4):
            for kind in ("tone", "noise", "impacts", "speed", "level", "none"):
                samples, truth = with_fault(clips[number % len(clips)], kind, rng)
                yield Case.of(kind, truth, offkey.explain(model, samples, sample_rate=RATE))


def with_fault(clip: Floats, kind: str, rng: np.random.Generator) -> tuple[Floats, float]:
    """And the fault's true figure. Added sound is scaled against what the clip has at its frequencies."""
    time, (hertz, density) = np.arange(len(clip)) / RATE, signal.welch(clip, RATE, nperseg=1024)

    def added(sound: Floats, low: float, high: float, decibels: float) -> Floats:
        own = density[(hertz >= low) & (hertz <= high)].sum() * hertz[1]
        return clip + sound / sound.std() * np.sqrt(own * 10 ** (decibels / 10))

    if kind == "tone":
        frequency = 300 * 20 ** rng.random()
        sound = np.sin(2 * np.pi * frequency * time)
        return added(sound, frequency - 24, frequency + 24, rng.uniform(10, 25)), frequency
    if kind == "noise":
        low = rng.uniform(600, 2500)
        shape = signal.butter(4, [low, 3 * low], "band", fs=RATE, output="sos")
        return added(signal.sosfilt(shape, rng.standard_normal(len(clip))), low, 3 * low, rng.uniform(3, 12)), 0
    if kind == "impacts":
        rate, ring, knocks = 4 * 40 ** rng.random(), rng.uniform(1500, 6000), np.zeros(len(clip))
        numbers = np.arange(1, time[-1] * rate - 1)
        knocks[((numbers + 0.01 * rng.standard_normal(len(numbers))) / rate * RATE).astype(int)] = 1
        sound = signal.fftconvolve(knocks, np.sin(2 * np.pi * ring * time[:300]) * np.exp(-time[:300] / 0.0015))
        return added(sound[: len(clip)], 0.8 * ring, 1.25 * ring, rng.uniform(0, 12)), rate
    if kind == "speed":  # slowing a clip by much would take away the top of its band
        percent = rng.choice([-rng.uniform(3, 6), rng.uniform(3, 12)])
        return soxr.resample(clip, RATE * (1 + percent / 100), RATE)[: len(clip)], percent
    gain = rng.choice([-1, 1]) * rng.uniform(3, 8) if kind == "level" else 0.0
    return clip * 10 ** (gain / 20), gain


def _share(hits: list[bool]) -> str:
    return f"{sum(hits)}/{len(hits)} ({np.mean(hits):.0%})" if hits else ""


def _row(name: str, cases: list[Case]) -> tuple[str, ...]:
    right = [case for case in cases if case.named == case.kind]
    return (
        name,
        _share([case.named == case.kind for case in cases]),
        _share([case.named == case.kind for case in cases if case.flagged]),
        _share([case.exact for case in right if case.kind in FIGURES]),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--real", nargs="+", type=Path, metavar="FOLDER", help="healthy clips, or a manifest of them")
    parser.add_argument("--units", type=int, default=4, help="of each kind of simulated machine")
    parser.add_argument("--seed", type=int, default=31415)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    cases = list(real(rng, options.real) if options.real else simulated(rng, options.units))
    faults = [case for case in cases if case.kind != "none"]
    kinds = dict.fromkeys(case.kind for case in cases)
    rows = [_row(kind, [case for case in cases if case.kind == kind]) for kind in kinds]
    rows.append(_row("all faults", faults))
    if not options.real:
        rows.append(_row("severity from 0.35", [case for case in faults if case.severity >= 0.35]))
    write_table(("change", "right kind", "right kind where anomalous", "figure within tolerance"), rows)


if __name__ == "__main__":
    main()
