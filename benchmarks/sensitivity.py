"""Does a stated sensitivity hold for faults that other code makes, in sound that it was not measured on?

python benchmarks/sensitivity.py DATA [toycar] [valve] [compressor] [fan] [pump]

DATA holds the reference sets. `toycar` is rebuilt from real clips' spectrograms, and `fan` and `pump` are simulated.
The faults here share no code with `offkey sensitivity`, and follow only its stated bands and its documentation.
"""

import csv
import sys
import time
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

import offkey
from offkey.datasets.simulator import Machine, record

TRIES = 20


def tone(length, rate, low, high, rng):
    """Its pitch wanders a little."""
    wander = 1 + 0.001 * np.sin(np.arange(length) / rate * rng.uniform(1, 4))
    return np.sin(2 * np.pi * np.cumsum(rng.uniform(low, high) * wander) / rate)


def hiss(length, rate, low, high, rng):
    """Through a Butterworth filter, or with nothing at all outside the band."""
    noise = rng.normal(size=length)
    if rng.random() < 0.5:
        return signal.sosfilt(signal.butter(4, (low, high), "band", fs=rate, output="sos"), noise)
    hertz = np.fft.rfftfreq(length, 1 / rate)
    return np.fft.irfft(np.fft.rfft(noise) * ((hertz > low) & (hertz < high)), length)


def impacts(length, rate, low, high, rng):
    """Uneven blows on a resonator, about 10 a second."""
    blows = np.zeros(length)
    times = np.cumsum(rng.normal(0.1, 0.004, 20 * length // rate)) - rng.uniform(0, 0.08)
    places = (times[times < (length - 1) / rate] * rate).astype(int)
    blows[places] = rng.uniform(0.8, 1.2, len(places))
    pole = np.exp((2j * np.pi * rng.uniform(low, high) - 1 / rng.uniform(0.004, 0.006)) / rate)
    return signal.lfilter([1], [1, -pole], blows).imag


def recordings(name, data):
    """The rate, and the healthy clips to train on, to measure on and to check on."""
    if name in ("fan", "pump"):
        clips = [record(Machine(name, 5), seed) for seed in range(120)]
        return 16_000, clips[:70], clips[70:100], clips[100:]
    if name == "compressor":
        with (data / name / "states.csv").open() as file:
            running = {Path(next(iter(row.values()))).name for row in csv.DictReader(file) if "run" in row.values()}
        paths = [path for path in sorted((data / name).glob("**/*.wav")) if path.name in running]
        train, fresh = paths[::2], paths[1::2]
    else:
        unit = "id_01" if name == "toycar" else "section"
        train = sorted((data / name).glob(f"**/train/*{unit}*.wav"))
        fresh = sorted((data / name).glob("**/test/*normal*.wav"))
        fresh = [path for path in fresh if unit in path.name]
    parts = [[soundfile.read(path, dtype="float32")[0] for path in each] for each in (train, fresh[::2], fresh[1::2])]
    return soundfile.info(train[0]).samplerate, *parts


def main(data, names):
    shares = []
    for name in names:
        rate, train, measured, checked = recordings(name, data)
        model = offkey.train(train, sample_rate=rate)
        began = time.process_time()
        (found,) = offkey.sensitivity(model, measured, sample_rate=rate).values()
        print(f"\n{name}, in {time.process_time() - began:.0f} s of CPU time\n{found}")
        rng = np.random.default_rng(1)
        for fault in (each for each in found.faults if each.decibels is not None):
            make, caught = globals()[fault.kind], []
            for offset in (3, -6):
                clips = []
                for index in range(TRIES):
                    clip = checked[index % len(checked)]
                    added = make(len(clip), rate, fault.band.low_hz, fault.band.high_hz, rng)
                    clips.append(clip + added * clip.std() / added.std() * 10 ** ((fault.decibels + offset) / 20))
                caught.append(np.mean([row.state == "anomalous" for row in model.score(clips, sample_rate=rate)]))
            print(f"  {fault.kind} {fault.band.name}: {caught[0]:.0%} caught 3 dB above, {caught[1]:.0%} 6 dB below")
            shares.append(caught)
    above, below = np.transpose(shares)
    print(
        f"\n3 dB above: {above.mean():.1%} caught, and at least 85% for {np.sum(above >= 0.85)} of {len(above)} faults"
    )
    print(f"6 dB below: {below.mean():.1%} caught, and under half for {np.sum(below < 0.5)} of {len(below)} faults")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["toycar", "valve", "compressor", "fan", "pump"])
