"""False alarms and warnings in healthy months, and the time from a fault to its alarm, with default settings.

    python benchmarks/monitor_month.py                      simulated machines
    python benchmarks/monitor_month.py --compressor FOLDER  a real one: a folder of clips for each day

A month is 262,980 segments of 10 s, which is too many to score. So a model scores a pool of healthy sound that it has
not learned, and months of rows are drawn from that pool and put through the tracker. The ranks of neighbouring scores
follow a Gaussian AR(1) process, so that flags come in runs. A pool says nothing about scores rarer than one in its
size, so further months are drawn from the tail that the model itself predicts.

The compressor's months are drawn from its real clips in blocks that keep their order, stops and neighbours included.
"""

import argparse
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal, special
from shifted_sound import knocks

import offkey
from offkey import Model, Row
from offkey.cli.output import write_table
from offkey.datasets.simulator import CLEAR, KINDS, OBVIOUS, Fault, Machine, record
from offkey.judging.rules import MONTH, Rules, Settings
from offkey.judging.tracker import Tracker
from offkey.model.rows import scaled

RATE, SECONDS = 16_000, 10
START = datetime(2025, 1, 1, tzinfo=UTC)
MEMORIES = (0, 120, 1800, 28_800)  # seconds: the time constant of the correlation
FAULTS = ("tone", "noise", "impacts", "rhythm")
EPISODES = ("alarm", "warning", "disturbed", "stopped")
BLOCK = 12  # of the compressor's clips: about two hours
STOPPED = Row("", "machine", 0, 0, 0.0, 0.0, "stopped")


@dataclass(frozen=True)
class Schedule:
    name: str
    period: float = 0  # seconds from one clip to the next; 0 for unbroken sound
    cycles: bool = False  # running for 60 s in every 180


SCHEDULES = (
    Schedule("continuous"),
    Schedule("cycling", cycles=True),
    Schedule("a clip every 10 min", 600),
    Schedule("a clip every 30 min", 1800),
)


def placed(row: Row, number: int, seconds: float, period: float) -> Row:
    """As the row of this number in a timeline."""
    start = 0.0 if period else number * seconds
    time = START + timedelta(seconds=number * (period or seconds))
    return replace(row, file=str(number) if period else "", start=start, end=start + seconds, time=time)


def raised(rules: Rules, rows: Iterable[Row], period: float = 0) -> Counter[str]:
    """The episodes, by their last kind: a warning that becomes an alarm counts as an alarm."""
    tracker, kinds, number, at_rest = Tracker(), Counter[str](), 0, False
    for row in rows:
        if at_rest and row.state == "normal":  # it would only move the clock
            continue
        tracker, transitions = tracker.after(placed(row, number, rules.segment_seconds, period), rules)
        for each in transitions:
            kinds[each.episode.kind] += each.change in ("began", "escalated")
            kinds["warning"] -= each.change == "escalated"
        number, at_rest = number + 1, tracker == Tracker(tracker.clock)
    return kinds


def in_cycles(running: Iterable[Row]) -> Iterator[Row]:
    """One stopped row stands for each stop, since its length is nothing to the evidence."""
    for number, row in enumerate(running):
        yield from (STOPPED, row) if number % 6 == 0 else (row,)


def rarities(seconds: float, step: float, memory: float, rng: np.random.Generator) -> np.ndarray:
    """Uniform from 0 to 1: the share of healthy scores above that of each step."""
    keep = np.exp(-step / memory) if memory else 0.0
    shocks = rng.standard_normal(round(seconds / step)) * np.sqrt(1 - keep**2)
    return special.ndtr(signal.lfilter([1], [1, -keep], shocks, zi=[keep * rng.standard_normal()])[0])


def predicted_pool(model: Model) -> tuple[np.ndarray, list[Row]]:
    """Rows with the scores that the model expects healthy sound to pass at each of these rates."""
    threshold, rates = model.machine("machine").calibration.threshold, np.geomspace(1e-8, 1, 2000)
    scores = [scaled(threshold.at(rate), threshold, model.manifest.false_alarm_rate) for rate in rates]
    return rates, [replace(STOPPED, score=score, state="anomalous" if score > 1 else "normal") for score in scores]


def healthy_months(machine: Machine, model: Model, takes: int, months: int) -> Iterator[tuple[str, str, Counter[str]]]:
    """For each source, schedule and correlation: the episodes of a month."""
    rules, rng = Rules.of(model, "machine", Settings()), np.random.default_rng(KINDS.index(machine.kind))
    pool = [model.score(record(machine, 10_000 + seed), sample_rate=RATE)[0] for seed in range(takes)]
    pool.sort(key=lambda row: (row.state == "normal", -(row.score or 0)))
    levels = ", ".join(f"{rung.level:.2f}" for rung in rules.alarm)
    print(f"{machine.kind}: {dict(Counter(row.state for row in pool))}, highest {pool[0].score:.2f}; levels {levels}")
    sources = {"sound": (np.arange(1, takes + 1) / takes, pool), "tail": predicted_pool(model)}
    for schedule in SCHEDULES:
        for memory in MEMORIES:
            # Independent scores raise nothing, and leave the tracker no rest: a month of them is enough.
            length = 1 if not (memory or schedule.period) else months
            rare = rarities(length * MONTH, schedule.period or SECONDS, memory, rng)
            if schedule.cycles:
                rare = rare[np.arange(len(rare)) % 18 < 6]
            for source, (rates, rows) in sources.items():
                drawn = map(rows.__getitem__, np.searchsorted(rates, rare).clip(max=len(rows) - 1).tolist())
                kinds = raised(rules, in_cycles(drawn) if schedule.cycles else drawn, schedule.period)
                yield source, schedule.name, Counter({kind: number / length for kind, number in kinds.items()})


def until_alarm(rules: Rules, healthy: Sequence[Row], then: Iterable[Row], period: float = 0) -> float:
    """How many rows of `then` it takes, up to 200."""
    tracker = Tracker()
    for number, row in enumerate([*healthy, *islice(then, 200)]):
        tracker, _ = tracker.after(placed(row, number, rules.segment_seconds, period), rules)
        if tracker.concern == "alarm":
            return number + 1 - len(healthy)
    return float("inf")


def delays(machine: Machine, model: Model) -> Iterator[tuple[str, float]]:
    rules = replace(Rules.of(model, "machine", Settings()), longest_stop=120)

    def scored(seeds: range, fault: Fault | None = None) -> list[Row]:
        return list(model.score([record(machine, seed, fault=fault) for seed in seeds], sample_rate=RATE))

    healthy = scored(range(5000, 5006))
    for kind in FAULTS:
        clear, obvious = (scored(range(6000, 6012), Fault(kind, severity)) * 10 for severity in (CLEAR, OBVIOUS))
        cycling = (row for first in range(0, 120, 6) for row in [*obvious[first : first + 6], *[STOPPED] * 12])
        third = (row for faulty in obvious for row in (faulty, *healthy[:2]))
        yield "clear, continuous: seconds", SECONDS * until_alarm(rules, healthy, clear)
        yield "obvious, running 60 s in 180: seconds", SECONDS * until_alarm(rules, healthy, cycling)
        yield "obvious, a third of the time: seconds", SECONDS * until_alarm(rules, healthy, third)
        yield "obvious, a clip every 30 min: clips", until_alarm(rules, healthy, obvious, 1800)


def mean_and_most(months: list[Counter[str]], kind: str) -> tuple[str, str]:
    numbers = [each[kind] for each in months]
    return f"{np.mean(numbers):.2f}", f"{max(numbers):.2f}"


def simulated(training: int, takes: int, months: int) -> None:
    found: dict[tuple[str, str], list[Counter[str]]] = {}
    waits: dict[str, list[float]] = {}
    for machine in map(Machine, KINDS):
        model = offkey.train([record(machine, seed) for seed in range(training)], sample_rate=RATE)
        for source, schedule, kinds in healthy_months(machine, model, takes, months):
            found.setdefault((source, schedule), []).append(kinds)
        for name, wait in delays(machine, model):
            waits.setdefault(name, []).append(wait)
    print("\nA month, over machines and correlations:")
    table = [(*key, *mean_and_most(own, "alarm"), *mean_and_most(own, "warning")) for key, own in sorted(found.items())]
    write_table(("scores", "machine", "alarms", "at most", "warnings", "at most"), table)
    print("\nFrom a fault to its alarm:")
    table = [(name, str(len(own)), f"{np.median(own):g}", f"{max(own):g}") for name, own in waits.items()]
    write_table(("fault", "tried", "median", "slowest"), table)


def compressor(folder: Path, months: int) -> None:
    """Its clips are named by their time, and its four days run from a Friday to a Monday."""
    days = [sorted(day.glob("*.wav")) for day in sorted(folder.iterdir()) if day.is_dir()]
    clips = [clip for day in days for clip in day]
    even, odd = ([clip for number, clip in enumerate(clips) if number // BLOCK % 2 == side] for side in (0, 1))
    splits = {
        "every other two hours": (even, odd),
        "the hours between": (odd, even),
        "the weekend": (days[1] + days[2], days[0] + days[3]),
    }
    table, rng = [], np.random.default_rng(0)
    for name, (learned, judged) in splits.items():
        model = offkey.train(learned)
        rules, pool = Rules.of(model, "machine", Settings()), list(model.score(judged))
        print(f"learned from {name}: {dict(Counter(row.state for row in pool))}", flush=True)
        for period, length in ((600, months), (1800, months), (0, 1 / 4)):
            blocks = round(length * MONTH / (period or rules.segment_seconds) / BLOCK)
            firsts = rng.integers(0, len(pool) - BLOCK, blocks).tolist()
            kinds = raised(rules, (row for first in firsts for row in pool[first : first + BLOCK]), period)
            heard = f"a clip every {period // 60} min" if period else "end to end"
            table.append((name, heard, *(f"{kinds[kind] / length:.2f}" for kind in EPISODES)))
        running = [clip for clip, row in zip(judged, pool, strict=True) if row.state != "stopped"]
        faulty = [with_knocks(model, clip, rng) for clip in running]
        waits = [until_alarm(rules, pool[:3], faulty[first:], 600) for first in range(len(faulty) - 20)]
        print(f"  with knocks at -30 dB: an alarm after {np.median(waits):g} running clips, and at most {max(waits):g}")
    print("\nA month:")
    write_table(("learned from", "heard", *EPISODES), table)


def with_knocks(model: Model, clip: Path, rng: np.random.Generator) -> Row:
    sound, rate = soundfile.read(clip)
    return model.score(knocks(sound, rate, rng), sample_rate=rate)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--compressor", type=Path)
    parser.add_argument("--training", type=int, default=180, help="takes that each simulated model learns")
    parser.add_argument("--takes", type=int, default=500, help="in each simulated machine's pool")
    parser.add_argument("--months", type=int, default=3, help="for each machine, schedule and correlation")
    arguments = parser.parse_args()
    if arguments.compressor:
        compressor(arguments.compressor, arguments.months)
    else:
        simulated(arguments.training, arguments.takes, arguments.months)


if __name__ == "__main__":
    main()
