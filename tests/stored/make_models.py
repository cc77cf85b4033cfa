"""Add a small model of each named method, with its sound and scores: `python tests/stored/make_models.py METHOD...`

What is stored already stands for what users have. It is never made again.
"""

import json
import sys
from pathlib import Path

import offkey
from offkey.datasets.simulator import OBVIOUS, Fault, Machine, record, write_wav
from offkey.model.manifest import FORMAT_VERSION

FOLDER = Path(__file__).parent / f"format-{FORMAT_VERSION}"
SMALL = {
    "profile": {},
    "aithu": {"steps": 20, "c": 4},
    "aithu-paper": {"steps": 20, "c": 4, "frames": 16},
    "dptrans": {"steps": 20, "blocks": 1},
    "dptrans-paper": {"steps": 20, "blocks": 1, "frames": 16},
    "mobilenetv2": {"steps": 20, "width": 0.01, "frames": 16},
}

if __name__ == "__main__":
    sounds = [FOLDER / "normal.wav", FOLDER / "faulty.wav"]
    for path, fault in zip(sounds, [None, Fault("noise", OBVIOUS)], strict=True):
        if not path.exists():
            write_wav(path, record(Machine("pump"), 99, seconds=1, fault=fault))
    for name in sys.argv[1:]:
        method, _, recipe = name.partition("-")
        clips = [record(Machine("pump"), seed, seconds=1) for seed in range(8)]
        settings = SMALL.get(name, {"steps": 20})
        model = offkey.train(clips, method, recipe=recipe or "tuned", settings=settings, sample_rate=16_000)
        if not recipe:
            faster = [record(Machine("pump", speed=1.2), seed, seconds=1) for seed in range(3)]
            model = model.update(faster, sample_rate=16_000)
        with (FOLDER / f"{name}.json").open("x") as file:
            json.dump({Path(row.file).name: [row.score, row.state] for row in model.score(sounds)}, file)
        model.save(FOLDER / f"{name}.offkey")
