"""Time and peak memory of each feature at its usual size and at ten times that, on simulated sound.

python benchmarks/width.py WORK_FOLDER [PATTERN]

It needs Linux and 6 GB in WORK_FOLDER. PATTERN picks jobs by their titles.
"""

import os
import re
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import soundfile

from offkey.datasets.simulator import CLEAR, Fault, Machine, record, write_wav

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import encode

RATE = 16_000
WORK = Path(sys.argv[1]).absolute()


@cache
def tape(fault=None):
    return np.concatenate([record(Machine("pump", 9), seed, fault=fault) for seed in range(6 if fault else 60)])


def take(seed, seconds, fault=None):
    """Two random parts of one tape, added: quick to make, and no two are alike."""
    first, second = np.random.default_rng(seed).integers(len(tape(fault)) - seconds * RATE, size=2)
    return (tape(fault)[first : first + seconds * RATE] + tape(fault)[second : second + seconds * RATE]) / 2**0.5


def clips(count, seconds=10, machines=1, first=0, fault=None):
    folder = WORK / f"clips-{count}-{seconds}-{machines}-{first}"
    for index in range(0 if folder.exists() else count):
        path = folder / f"pump-{index % machines}" / ("faulty" if fault else "normal") / f"{index:05}.wav"
        write_wav(path, take(first + index, seconds, fault))
    return folder


def long_file(hours):
    if not (path := WORK / f"{hours}-hours.wav").exists():
        with soundfile.SoundFile(path, "w", RATE, 1) as file:
            for seed in range(round(hours * 360)):
                file.write(take(seed, 10))
    return path


def week(segments):
    """A manifest that cuts this many different segments from the long file."""
    rows = (f"{long_file(10)},{start / 7:.3f},{start / 7 + 30_000}" for start in range(0, 3 * (segments // 3000), 3))
    (path := WORK / f"week-{segments}.csv").write_text("\n".join(["path,start,end", *rows]))
    return path


def compressed(suffix, codec, minutes):
    if not (path := WORK / f"{minutes}-minutes.{suffix}").exists():
        encode(path, [take(0, 60)] * 2, codec=codec, new_rate=48_000)
    return [path] * minutes


def model(seconds=10, machines=1):
    if not (path := WORK / f"model-{seconds}-{machines}.offkey").exists():
        measure("train", clips(max(100, 20 * machines), seconds, machines), "--by-folder", "-o", path)
    return path


def labelled(count):
    return clips(count, first=10**5), clips(20, first=10**6, fault=Fault("tone", CLEAR))


def measure(*arguments):
    command = [sys.executable, *([] if arguments[0] == "-c" else ["-m", "offkey"]), *map(str, arguments)]
    began = time.perf_counter()
    # A fresh parent, since a child's peak memory starts at its parent's.
    watcher = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL); "
    watcher += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    result = subprocess.run([sys.executable, "-c", watcher, *command], capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(result.stderr)
    return f"{time.perf_counter() - began:.1f} s, {int(result.stdout) * 1.024 / 1000:.0f} MB"


def python(call, *paths):
    return "-c", f"import offkey, sys; paths = sys.argv[1:]; {call}", *paths


OUT = WORK / "out"
JOBS = {  # each takes the multiple of its usual size
    "`inspect` 100 clips": lambda n: ("inspect", clips(100 * n)),
    "`train` on 100 clips": lambda n: ("train", clips(100 * n), "-o", f"{OUT}.offkey"),
    "`train` on 6,000 segments": lambda n: ("train", week(6000 * n), "-o", f"{OUT}.offkey"),
    "`train` 20 machines, 1 s clips": lambda n: (
        "train",
        clips(400 * n, 1, 20 * n),
        "--by-folder",
        "-o",
        f"{OUT}.offkey",
    ),
    "`update` with 10 clips": lambda n: ("update", model(), clips(10 * n, first=10**5), "-o", f"{OUT}.offkey"),
    "`score` 5,000 files of 1 s": lambda n: ("score", model(1), clips(5000 * n, 1), "-o", f"{OUT}.csv"),
    "`score` a 1-hour file": lambda n: ("score", model(), long_file(n)),
    "`score` 6 minutes of 48 kHz stereo FLAC": lambda n: ("score", model(), *compressed("flac", "flac", 6 * n)),
    "`score` 6 minutes of M4A": lambda n: ("score", model(), *compressed("m4a", "aac", 6 * n)),
    "`score` 20 machines": lambda n: ("score", model(1, 20 * n), clips(400 * n, 1, 20 * n)),
    "`evaluate` 100 clips": lambda n: ("evaluate", model(), *labelled(100 * n)),
    "`explain` a 1-hour file": lambda n: ("explain", model(), long_file(n), "-o", f"{OUT}.png"),
    "`report` on 100 clips": lambda n: ("report", model(), *labelled(100 * n), "-o", f"{OUT}.html"),
    "`benchmark` on 100 clips": lambda n: ("benchmark", *labelled(100 * n), "--results", f"{OUT}-{os.getpid()}"),
    "Python: inspect 100 clips": lambda n: python("offkey.inspect(paths)", clips(100 * n)),
    "Python: train on 100 clips": lambda n: python("offkey.train(paths)", clips(100 * n)),
    "Python: update with 10 clips": lambda n: python(
        "offkey.load(paths[0]).update(paths[1])", model(), clips(10 * n, first=10**5)
    ),
    "Python: score 5,000 files of 1 s": lambda n: python(
        "offkey.load(paths[0]).score(paths[1])", model(1), clips(5000 * n, 1)
    ),
    "Python: evaluate 100 clips": lambda n: python(
        "offkey.evaluate(offkey.load(paths[0]), paths[1:])", model(), *labelled(100 * n)
    ),
    "Python: explain a 1-hour file": lambda n: python(
        "offkey.explain(offkey.load(paths[0]), paths[1])", model(), long_file(n)
    ),
    "Python: report on 100 clips": lambda n: python(
        "offkey.report(offkey.load(paths[0]), paths[1:])", model(), *labelled(100 * n)
    ),
    "Python: benchmark on 100 clips": lambda n: python("offkey.benchmark(paths, 'profile')", *labelled(100 * n)),
}

if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    print("| job | at this size | at ten times |\n|---|---|---|")
    for title, arguments in JOBS.items():
        if re.search(sys.argv[2] if len(sys.argv) > 2 else "", title):
            print(f"| {title} | {measure(*arguments(1))} | {measure(*arguments(10))} |", flush=True)
