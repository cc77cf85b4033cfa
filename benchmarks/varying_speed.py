"""What `condition` gains on a pump whose speed wanders over 60 to 100% all day. All sound here is simulated.

python benchmarks/varying_speed.py [--learned 720] [--day 1440] [--each 30] [--unit 7]
"""

import argparse
from dataclasses import replace

import numpy as np

import offkey
from offkey.datasets.reading import Stretch
from offkey.datasets.recording import Recording
from offkey.datasets.simulator import CLEAR, Machine, random_fault, record

RATE = 16_000
SLOWEST, FASTEST = 60, 100
SPEEDS = (60, 70, 80, 90, 100)
ADDED_SOUND = ("tone", "noise", "impacts")


def wandering(segments, seed):
    """A random walk in percent, which turns back at either end."""
    walk = np.cumsum(np.random.default_rng(seed).normal(0, 2.5, segments))
    span = FASTEST - SLOWEST
    return (SLOWEST + np.abs(walk % (2 * span) - span)).tolist()


def take(pump, seed, speed, fault=None, commanded=None):
    """The real speed strays from the commanded one by 0.3%, as in every simulated take."""
    samples = record(replace(pump, speed=speed / 100), seed, fault=fault)[None]
    return Recording(f"take {seed}", samples=samples, sample_rate=RATE, operating_point=float(commanded or speed))


def faulty(pump, speed, kind, number):
    for seed in range(3 * 10**6 + 1000 * speed, 3 * 10**6 + 1000 * speed + number):
        yield take(pump, seed, speed, random_fault(np.random.default_rng(seed), CLEAR, kind))


def report(title, model, without, takes, states=("anomalous",)):
    def state(judge, recording):
        stretch = Stretch(replace(recording, machine=judge.machines[0]), recording.samples[0], RATE, 0.0)
        return judge.score_stretch(stretch).state

    found = [(state(model, each), state(without, replace(each, operating_point=None))) for each in takes]
    shares = np.isin(found, states).mean(axis=0)
    print(f"| {title} | {len(found)} | {shares[0]:.1%} | {shares[1]:.1%} |", flush=True)


def both_models(takes):
    return offkey.train(takes), offkey.train([replace(each, operating_point=None) for each in takes])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--learned", type=int, default=720, help="segments of 10 s to train on")
    parser.add_argument("--day", type=int, default=1440, help="fresh healthy segments")
    parser.add_argument("--each", type=int, default=30, help="segments of each fault at each speed")
    parser.add_argument("--unit", type=int, default=7, help="which simulated pump")
    options = parser.parse_args()
    pump, each = Machine("pump", options.unit), options.each
    learned = [take(pump, seed, speed) for seed, speed in enumerate(wandering(options.learned, 1))]
    models = both_models(learned)
    print("| flagged | segments | with `condition` | without |\n|---|---|---|---|")
    day = (take(pump, 10**6 + seed, speed) for seed, speed in enumerate(wandering(options.day, 2)))
    report("healthy (any state but normal)", *models, day, ("anomalous", "shifted", "disturbed", "stopped"))
    for speed in SPEEDS:
        added = (one for kind in ADDED_SOUND for one in faulty(pump, speed, kind, each))
        report(f"a clear squeal, leak or knock at {speed}%", *models, added)
    for kind, words in (("rhythm", "half of its own knocks missing"), ("speed", "7% faster than commanded")):
        report(words, *models, (one for speed in SPEEDS for one in faulty(pump, speed, kind, each // 2)))
    racing = (take(pump, 2 * 10**6 + seed, 100, commanded=60) for seed in range(each))
    report("full speed at a commanded 60%", *models, racing)
    models = both_models([one for one in learned if one.operating_point >= 85])
    report("healthy at 70%, learned from 85%", *models, (take(pump, 4 * 10**6 + seed, 70) for seed in range(each)))
    added = (one for kind in ADDED_SOUND for one in faulty(pump, 70, kind, each))
    report("a clear squeal, leak or knock there", *models, added)


if __name__ == "__main__":
    main()
