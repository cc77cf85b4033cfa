"""Does the false-alarm rate hold for a unit that training never heard?

python benchmarks/units.py [toycar DIR] [simulated]

`toycar` trains on three of the four toy cars and tests the fourth. Its audio is rebuilt from real clips' spectrograms.
`simulated` makes units of one build that differ a little in speed and in the resonances of their casing.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import fft

import offkey
from offkey.datasets.recording import Recording
from offkey.datasets.simulator import CLEAR, KINDS, Machine, random_fault, record

RATE = 16_000
SECONDS = 3.0


def share(rows, *states):
    return np.mean([row.state in states for row in rows])


def toycar(folder):
    print("new car  --units  good fail  good check  faulty fail")
    for new in ("01", "02", "03", "04"):
        known = [path for path in sorted(folder.glob("**/train/*.wav")) if f"id_{new}" not in path.name]
        for units in ("none", "auto"):
            model = offkey.train(known, machine="car", units=units)
            good, faulty = (
                model.score(sorted(folder.glob(f"**/test/{label}_id_{new}*.wav")), machine="car", jobs=1)
                for label in ("normal", "anomaly")
            )
            print(
                f"id_{new}    {units:7}  {share(good, 'anomalous'):9.1%}  {share(good, 'shifted', 'disturbed'):10.1%}"
                f"  {share(faulty, 'anomalous'):11.1%}"
            )


def unit_takes(kind, serial, count, faulty=False):
    rng = np.random.default_rng([serial, 7])
    machine = replace(Machine(kind, 3), speed=1 + 0.005 * rng.standard_normal())
    octaves = np.log2(fft.rfftfreq(round(SECONDS * RATE), 1 / RATE) + 20)
    peaks = zip(rng.uniform(7, 13, 10), rng.normal(0, 1.2, 10), strict=True)
    casing = 10 ** (sum(height / (1 + ((octaves - centre) / 0.15) ** 2) for centre, height in peaks) / 20)
    for take in range(count):
        fault = random_fault(rng, CLEAR) if faulty else None
        sound = fft.irfft(fft.rfft(record(machine, 1000 * serial + take, seconds=SECONDS, fault=fault)) * casing)
        yield Recording(f"{serial}/{take}", serial=str(serial), samples=sound[None], sample_rate=RATE)


def simulated():
    print("training units  --units  good fail  good check  faulty fail")
    for number in (3, 6, 20):
        results = {"none": ([], []), "auto": ([], [])}
        for draw, kind in enumerate(KINDS * 2):
            first = 1000 * draw
            known = [each for serial in range(number) for each in unit_takes(kind, first + serial, 120 // number)]
            good = [each for serial in range(100, 150) for each in unit_takes(kind, first + serial, 1)]
            faulty = [each for serial in range(200, 215) for each in unit_takes(kind, first + serial, 1, True)]
            for units, (of_good, of_faulty) in results.items():
                model = offkey.train(known, units=units)
                of_good += model.score(good)
                of_faulty += model.score(faulty)
        for units, (good, faulty) in results.items():
            print(
                f"{number:14}  {units:7}  {share(good, 'anomalous'):9.1%}  {share(good, 'shifted', 'disturbed'):10.1%}"
                f"  {share(faulty, 'anomalous'):11.1%}"
            )


if __name__ == "__main__":
    if "toycar" in sys.argv:
        toycar(Path(sys.argv[sys.argv.index("toycar") + 1]))
    if "simulated" in sys.argv:
        simulated()
