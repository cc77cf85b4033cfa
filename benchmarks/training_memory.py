"""Peak memory of training on as much sound as a DCASE 2021 machine type with six sections: 6,000 clips of 10 s.

    python benchmarks/training_memory.py [FOLDER]

The clips are simulated, and take 1.9 GB in FOLDER, or in a temporary folder. Networks have their full size, but
take few steps and score one window of each clip: neither changes what is held in memory.
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import offkey
from offkey.datasets.simulator import Machine, record, write_wav

SECTIONS, CLIPS_IN_SECTION = 6, 1000
LIMIT_GB = 3
RUNS = [
    ("aithu", "paper", {"steps": 5, "score_stride": 64}),
    ("aithu", "tuned", {"steps": 20}),
]


def simulate(folder: Path) -> None:
    for section in range(SECTIONS):
        for number in range(CLIPS_IN_SECTION):
            path = folder / "fan" / "train" / f"section_{section:02}_source_train_normal_{number:04}.wav"
            if not path.exists():
                write_wav(path, record(Machine("fan", section), number))


def peak_bytes() -> int:
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def train(folder: Path, method: str, recipe: str, settings: dict[str, int]) -> tuple[int, float]:
    model = offkey.train(folder, method, recipe=recipe, settings=settings, device="cpu")
    return model.summary.segments, peak_bytes() / 1e9


def main(folder: Path) -> int:
    simulate(folder)
    peaks = []
    for method, recipe, settings in RUNS:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            clips, peak = fresh.submit(train, folder, method, recipe, settings).result()
        print(f"{method} ({recipe}), {clips:,} clips: {peak:.2f} GB", flush=True)
        peaks.append(peak)
    return int(max(peaks) > LIMIT_GB)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(sys.argv[1] if sys.argv[1:] else scratch)))
