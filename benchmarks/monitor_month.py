"""False alarms in simulated healthy months, and the time from a clear fault to its alarm, with default settings.

A month is 262,980 segments of 10 s, which is too many to simulate as sound. So each machine's model scores a pool of
fresh healthy takes, and months are drawn from that pool and put through the monitor's rule. A pool says nothing about
scores rarer than one in its size, so further months are drawn from the tail that the model itself predicts. In both,
the ranks of neighbouring scores follow a Gaussian AR(1) process, so that flags come in runs as those of real sound do.
Nothing drifts here: a change of season or load that the model has not heard is an anomaly, and no budget covers it.

The faults are simulated as sound, and go through the whole monitor by way of its replay.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from monitor_shared import RATE, trained, write_config
from scipy import signal, special

from offkey import Model
from offkey.datasets.simulator import CLEAR, KINDS, Fault, Machine, record, write_wav
from offkey.model.rows import scaled
from offkey.monitor.config import Alarms
from offkey.monitor.config_file import read_config
from offkey.monitor.replay import Replay
from offkey.monitor.rules import Evidence, Rule
from offkey.monitor.units import MONTH

SECONDS = 10
MEMORIES = {"none": 0, "2 min": 120, "30 min": 1800, "8 h": 28_800}  # the time constant of the correlation
FAULTS = ("tone", "noise", "impacts", "rhythm", "speed")


def rarities(months: int, memory: float, rng: np.random.Generator) -> np.ndarray:
    """Uniform from 0 to 1: the share of healthy scores above each segment's."""
    keep = np.exp(-SECONDS / memory) if memory else 0.0
    shocks = rng.standard_normal(round(months * MONTH / SECONDS)) * np.sqrt(1 - keep**2)
    return special.ndtr(signal.lfilter([1], [1, -keep], shocks, zi=[keep * rng.standard_normal()])[0])


def raised(rule: Rule, scores: np.ndarray) -> tuple[int, int]:
    """The alarms, and the warnings that became none."""
    evidence, alarms, events, idle = Evidence(), 0, 0, True
    for score in scores.tolist():
        if idle and score <= 1:  # nothing can change
            continue
        before, evidence = evidence.concern, rule.after(evidence, score, SECONDS)
        alarms += evidence.concern == "alarm" != before
        events += before == "healthy" != evidence.concern
        idle = evidence.concern == "healthy" and not any(evidence.towards_alarm + evidence.towards_warning)
    return alarms, events - alarms


def healthy_months(machine: Machine, model: Model, takes: int, months: int) -> float:
    """Give the most alarms a month."""
    name, rng = model.machines[0], np.random.default_rng(KINDS.index(machine.kind))
    rule, threshold = Rule.of(model, name, Alarms()), model.machine(name).calibration.threshold
    pool = np.sort([model.score(record(machine, 10_000 + seed), sample_rate=RATE)[0].score for seed in range(takes)])
    levels = ", ".join(f"{rung.level:.2f}" for rung in rule.alarm)
    print(f"{machine.kind}: {np.mean(pool > 1):.2%} of {takes} takes flagged, highest {pool[-1]:.2f}; levels {levels}")
    rates = np.geomspace(1e-9, 0.5, 400)
    tail = [scaled(threshold.at(rate), threshold, model.manifest.false_alarm_rate) for rate in rates]
    most = 0.0
    for label, memory in MEMORIES.items():
        rare = rarities(months, memory, rng)
        drawn = {
            "pool": pool[::-1][(rare * takes).astype(int).clip(0, takes - 1)],
            "tail": np.interp(rare, rates, tail),
        }
        for source, scores in drawn.items():
            alarms, warnings = (number / months for number in raised(rule, scores))
            print(
                f"  correlation {label:6} {source}: {alarms:.2f} alarms and {warnings:.2f} warnings a month", flush=True
            )
            most = max(most, alarms)
    return most


def seconds_to_alarm(machine: Machine, model: Model, fault: Fault) -> float:
    """The fault begins in the middle of a segment, after 65 s, and lasts for 235 s."""
    sound = [record(machine, 5000 + seed) for seed in range(7)]
    sound[-1] = sound[-1][: 5 * RATE]
    sound += [record(machine, 6000 + seed, fault=fault) for seed in range(24)]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        model.save(folder / "model.offkey")
        write_wav(folder / "sound.wav", np.concatenate(sound)[: 300 * RATE])
        config = read_config(write_config(folder, [{"name": "machine", "model": "model.offkey", "source": "none"}]))
        alarms = [each.after for each in Replay(config, [folder / "sound.wav"]) if each.state == "alarm"]
    return alarms[0] - 65 if alarms else float("inf")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--training", type=int, default=180, help="takes that each model learns")
    parser.add_argument("--takes", type=int, default=1500, help="in each machine's pool")
    parser.add_argument("--months", type=int, default=12, help="for each machine, correlation and source of scores")
    arguments = parser.parse_args()
    most, delays = 0.0, []
    for machine in map(Machine, KINDS):
        model = trained(machine, arguments.training)
        most = max(most, healthy_months(machine, model, arguments.takes, arguments.months))
        own = {kind: seconds_to_alarm(machine, model, Fault(kind, CLEAR)) for kind in FAULTS}
        print(
            "  seconds from a clear fault to its alarm:", ", ".join(f"{kind} {own[kind]:g}" for kind in own), flush=True
        )
        delays += own.values()
    print(f"At most {most:.2f} false alarms a month, against a budget of 1.")
    print(f"{sum(each <= 180 for each in delays)} of {len(delays)} clear faults alarmed within 3 minutes.")


if __name__ == "__main__":
    main()
