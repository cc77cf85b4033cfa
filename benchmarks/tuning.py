"""Does tuning on a few examples hold on fresh sound, and are faults named rightly? All sound here is simulated.

python benchmarks/tuning.py [flights] [names]

`flights` stands in for drone flights, of which there are no recordings here. Its gusts and its broken rotors are sized
so that about 13% of healthy flights pass the trained threshold, the worst reach about 3, and broken ones start near 13.
"""

import sys
from dataclasses import replace

import numpy as np

import offkey
from offkey.datasets.recording import Recording
from offkey.datasets.simulator import KINDS, Fault, Machine, record

RATE = 16_000
SECONDS = 3.0
DRONE = Machine("fan", 4)
FAULTS = {
    "low squeal": Fault("tone", frequency=1500),
    "high squeal": Fault("tone", frequency=3700),
    "rubbing": Fault("noise", frequency=1100),
    "leak": Fault("noise", frequency=5000),
    "worn bearing": Fault("impacts", frequency=3400, rate=21),
    "loose guard": Fault("impacts", frequency=1000, rate=7),
    "surging": Fault("rhythm"),
    "racing": Fault("speed"),
}


def recording(machine, rng, added=None, **known):
    take = record(machine, int(rng.integers(10**9)), seconds=SECONDS, fault=added)
    return Recording(f"take {rng.integers(10**9)}", samples=take[None], sample_rate=RATE, **known)


def scoring_within(model, rng, low, high, faults, **known):
    """A flight with one of `faults` that scores within these bounds."""
    while True:
        flight = recording(DRONE, rng, faults(), **known)
        if low < model.score(flight)[0].score <= high:
            return flight


def flights():
    rng = np.random.default_rng(0)
    model = offkey.train([recording(DRONE, rng) for _ in range(100)])

    def gust():
        return Fault("noise", rng.uniform(0.2, 0.55), frequency=rng.uniform(300, 1500))

    def broken_rotor():
        return Fault("impacts", rng.uniform(0.5, 1.3), frequency=rng.uniform(1500, 4000), rate=rng.uniform(30, 60))

    good = [recording(DRONE, rng, label="normal") for _ in range(132)]
    good += [scoring_within(model, rng, 1, 3, gust, label="normal") for _ in range(18)]
    broken = [scoring_within(model, rng, 13, np.inf, broken_rotor, label="anomalous") for _ in range(60)]
    scores = [np.array([row.score for row in model.score(each)]) for each in (good, broken)]
    print(f"untuned: {np.mean(scores[0] > 1):.0%} of good flights fail, and reach {scores[0].max():.1f}; ", end="")
    print(f"broken ones score {scores[1].min():.0f} to {scores[1].max():.0f}")
    failed, caught = [], []
    for _ in range(20):
        good, broken = list(rng.permutation(good)), list(rng.permutation(broken))
        tuned = offkey.tune(model, good[:10] + broken[:5], sensitivity=False)
        for shares, fresh in ((failed, good[10:]), (caught, broken[5:])):
            shares.append(np.mean([row.state == "anomalous" for row in tuned.score(fresh)]))
    print(f"tuned on 10 good and 5 broken, 20 times: {np.mean(failed):.1%} of good fail (at worst {max(failed):.1%}); ")
    print(f"{np.mean(caught):.1%} of broken are caught (at worst {min(caught):.1%})")


def varied(fault, rng):
    """At any clear strength, and within 3% of its pitch and rate."""
    pitch, rate = rng.uniform(0.97, 1.03, 2)
    return replace(fault, severity=rng.uniform(0.5, 1), frequency=fault.frequency * pitch, rate=fault.rate * rate)


def names():
    rng, right, misnamed = np.random.default_rng(1), [], []
    for kind in KINDS:
        machine = Machine(kind, 6)
        model = offkey.train([recording(machine, rng) for _ in range(60)])
        takes = {}
        for name, fault in FAULTS.items():
            every = [recording(machine, rng, varied(fault, rng), label="anomalous", fault=name) for _ in range(13)]
            heard = [each for each, row in zip(every, model.score(every), strict=True) if row.state == "anomalous"]
            if len(heard) > 5:
                takes[name] = heard
        knowing_all = offkey.tune(model, [each for own in takes.values() for each in own[:3]])
        for name, own in takes.items():
            right += [row.like == name for row in knowing_all.score(own[3:])]
            others = offkey.tune(model, [each for other in takes.keys() - {name} for each in takes[other][:3]])
            misnamed += [bool(row.like) for row in others.score(own[3:])]
    print(f"with 3 examples of each fault, {np.mean(right):.1%} of {len(right)} later anomalies are named rightly;")
    print(f"with the examples of their own fault left out, {np.mean(misnamed):.1%} are given a name")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("flights", "names"):
        {"flights": flights, "names": names}[part]()
