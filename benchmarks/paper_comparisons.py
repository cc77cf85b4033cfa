"""Three of the papers' choices, tried on short schedules. docs/papers.md has the results.

python benchmarks/paper_comparisons.py TOYCAR [RESULTS]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import offkey
from offkey.datasets.simulator import CLEAR, Machine, random_fault, record, write_wav

VALVES, TRAINING_CLIPS, TEST_CLIPS_OF_A_CLASS = 3, 30, 20


def simulate_valves(folder: Path) -> Path:
    """In DCASE 2020's layout, and 10 s long: toycar's clips cannot fill a window of 256 frames."""
    rng = np.random.default_rng(0)
    for unit in range(VALVES):
        clips = [("train", "normal")] * TRAINING_CLIPS + [
            ("test", "normal"),
            ("test", "anomaly"),
        ] * TEST_CLIPS_OF_A_CLASS
        for number, (split, label) in enumerate(clips):
            fault = random_fault(rng, CLEAR) if label == "anomaly" else None
            path = folder / "valve" / split / f"{label}_id_{unit:02}_{number:08}.wav"
            write_wav(path, record(Machine("valve", unit), number, fault=fault))
    return folder


def main(toycar: str, results: str | None = None) -> None:
    def compare(title: str, dataset: str | Path, methods: list[str], **settings: int) -> None:
        done = offkey.benchmark(dataset, methods, recipe="paper", settings=settings, results=results)
        print(f"## {title}\n\n{done}\n", flush=True)

    mixing = ["aithu:mixing=true", "aithu:mixing=false"]
    compare("AITHU's mixing, on toycar", toycar, mixing, c=16, frames=128, windows_per_clip=1, score_stride=24)
    rates = ["dptrans:learning_rate=4e-4", "dptrans:learning_rate=0.125"]
    compare("DPTrans's peak learning rate, on toycar", toycar, rates, frames=64, steps=400, score_stride=32)
    with tempfile.TemporaryDirectory() as scratch:
        lengths = [f"dptrans:frames={frames}" for frames in (64, 128, 256)]
        lengths.append("dptrans:frames=64:learning_rate=0.125")
        valves = simulate_valves(Path(scratch))
        compare("DPTrans's window, on simulated valves", valves, lengths, steps=200, score_stride=16)


if __name__ == "__main__":
    main(*sys.argv[1:])
