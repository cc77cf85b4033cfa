"""Do verdicts hold when conditions change? All sound here is simulated.

python benchmarks/conditions.py [day] [update] [dirty] [few] [--method NAME] [--hours 24]
"""

import argparse
from dataclasses import replace

import numpy as np

import offkey
from offkey.datasets.simulator import CLEAR, KINDS, Machine, random_fault, record

RATE = 16_000
SEGMENTS_IN_HOUR = 360


def shift(machine, segments, seed):
    """A working shift: the speed steps every few minutes, and the factory's noise wanders slowly."""
    rng = np.random.default_rng(seed)
    speed, noise = 1.0, 0.0
    for index in range(segments):
        speed = rng.choice([0.85, 1.0, 1.1]) if rng.random() < 1 / 30 else speed
        noise = 0.95 * noise + 0.6 * rng.standard_normal()
        yield record(replace(machine, speed=speed, noise=-8 + noise), seed * 10**6 + index)


def takes(machine, seeds, severity=None):
    return [
        record(machine, seed, fault=severity and random_fault(np.random.default_rng(seed), severity)) for seed in seeds
    ]


def flagged(model, clips):
    return np.mean([row.state != "normal" for row in model.score(clips, sample_rate=RATE)])


def day(method, hours):
    """Two hours of training for each kind of machine, then its third of the fresh sound."""
    for kind in KINDS:
        model = offkey.train(list(shift(Machine(kind, 7), 2 * SEGMENTS_IN_HOUR, 1)), method, sample_rate=RATE)
        fresh = shift(Machine(kind, 7), round(hours / len(KINDS) * SEGMENTS_IN_HOUR), 2)
        rows = [model.score(clip, sample_rate=RATE)[0] for clip in fresh]
        files = [model.whole_file(rows[first : first + 30]) for first in range(0, len(rows), 30)]
        print(
            f"{kind}: {np.mean([row.state != 'normal' for row in rows]):.2%} of {len(rows)} segments flagged, "
            f"and {sum(row.state != 'normal' for row in files)} of {len(files)} files of 5 minutes"
        )


def update(method, _):
    for kind in KINDS:
        machine = Machine(kind, 7)
        model = offkey.train(takes(machine, range(150)), method, sample_rate=RATE)
        for change in ({"speed": 1.2}, {"position": 1}):
            changed = replace(machine, **change)
            updated = model.update(takes(changed, range(200, 203)), sample_rate=RATE)
            normal, faults = takes(changed, range(300, 350)), takes(changed, range(400, 450), CLEAR)
            print(
                f"{kind}, {change}: false alarms {flagged(model, normal):.0%} before and "
                f"{flagged(updated, normal):.0%} after, clear faults caught {flagged(updated, faults):.0%}"
            )


def dirty(method, _):
    for kind in KINDS:
        machine, faulty = Machine(kind, 7), range(5, 200, 20)
        clips = [takes(machine, [seed], CLEAR if seed in faulty else None)[0] for seed in range(200)]
        model = offkey.train(clips, method, sample_rate=RATE)
        named = {finding.file for finding in model.summary.outliers}
        right = len(named & {f"array[{seed}]" for seed in faulty})
        caught = flagged(model, takes(machine, range(400, 450), CLEAR))
        print(f"{kind}: named {right} of 10 faulty and {len(named) - right} of 190 healthy clips; caught {caught:.0%}")


def few(method, _):
    pools = [takes(Machine(kind, 7), range(200)) for kind in KINDS]
    for count in (5, 10, 20):
        shares = [
            flagged(offkey.train(pool[first : first + count], method, sample_rate=RATE), pool[160:])
            for pool in pools
            for first in range(0, 160, 20)
        ]
        print(f"{count} training clips: {np.mean(shares):.1%} of fresh segments flagged, over {len(shares)} models")


if __name__ == "__main__":
    checks = {check.__name__: check for check in (day, update, dirty, few)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", default=list(checks))
    parser.add_argument("--method", default="profile")
    parser.add_argument("--hours", type=float, default=24)
    arguments = parser.parse_args()
    for name in arguments.checks:
        checks[name](arguments.method, arguments.hours)
