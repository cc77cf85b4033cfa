"""Early warning on five real bearings that were run to failure, with default settings.

    python benchmarks/bearings.py DATA/bearings [--plot docs/bearing.png]

Each bearing is trained on the first fifth of its life. The rest goes through `offkey monitor --replay`, and through
the report. Nobody marked when these faults began, so the yardstick is what a plain level meter would have said.
"""

import argparse
import csv
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from matplotlib.figure import Figure

import offkey

SNAPSHOT_HOURS = 10 / 3600
RISE_DB, RISE_SNAPSHOTS = 3.0, 3
MOST_NOTICES = 8
PLOTTED = "bearing_3_2"


@dataclass(frozen=True)
class Notice:
    snapshot: int
    kind: str
    change: str


@dataclass(frozen=True)
class Life:
    name: str
    trained: int  # snapshots
    levels: np.ndarray  # of each snapshot, in dB against the median of training
    scores: np.ndarray  # of each snapshot after training
    notices: list[Notice]  # all that would have been sent, ends included
    verdict: str

    @property
    def risen(self) -> int:
        """The snapshot at which the level has stood 3 dB up for three."""
        up = np.convolve(self.levels[self.trained :] >= RISE_DB, np.ones(RISE_SNAPSHOTS), "valid") == RISE_SNAPSHOTS
        return self.trained + int(up.argmax()) + RISE_SNAPSHOTS - 1 if up.any() else len(self.levels)

    def first(self, *kinds: str) -> int | None:
        return next((each.snapshot for each in self.notices if each.kind in kinds and each.change != "ended"), None)

    @property
    def latest(self) -> int | None:
        news = [each for each in self.notices if each.kind in ("warning", "alarm") and each.change != "ended"]
        return news[-1].snapshot if news else None


def live(folder: Path, scratch: Path) -> Life:
    files = sorted(folder.absolute().glob("*.wav"))
    trained = len(files) // 5
    model = offkey.train(files[:trained])
    model.save(scratch / "bearing.offkey")
    config, manifest = scratch / "plant.toml", scratch / "rest.csv"
    config.write_text('[[machines]]\nname = "bearing"\nsource = "incoming"\nmodel = "bearing.offkey"\n')
    with manifest.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["path"], *([each] for each in files[trained:])])
    command = [sys.executable, "-m", "offkey", "monitor", config, "--replay", manifest, "--format", "csv"]
    replayed = subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout
    notices = [
        Notice(files.index(Path(row["file"])), row["state"], row["change"])
        for row in csv.DictReader(replayed.splitlines())
    ]
    levels = 20 * np.log10([soundfile.read(each)[0].std() for each in files])
    scores = np.array([row.score for row in model.score(manifest)], float)
    (verdict,) = offkey.report(model, manifest, audio=False).verdicts
    return Life(folder.name, trained, levels - np.median(levels[:trained]), scores, notices, verdict.outcome)


def plot(life: Life, path: Path) -> None:
    figure = Figure((9, 5), layout="constrained")
    above, below = figure.subplots(2, sharex=True)
    hours = SNAPSHOT_HOURS * np.arange(len(life.levels))
    above.plot(hours[life.trained :], life.scores, ".", color="#1f5f99", markersize=3)
    above.axhline(1, color="0.3", linewidth=0.8, linestyle="--", label="threshold")
    above.set_yscale("asinh")
    above.set_yticks([0, 1, 3, 10], ["0", "1", "3", "10"])
    above.minorticks_off()
    above.set(ylabel="score", title=f"{life.name.replace('_', ' ', 1).capitalize()}, run to failure")
    above.text(hours[life.trained // 2], 1, "training", ha="center", va="bottom")
    below.plot(hours, life.levels, ".", color="0.25", markersize=3)
    below.axhline(RISE_DB, color="0.3", linewidth=0.8, linestyle="--", label=f"{RISE_DB:g} dB up")
    below.axvline(hours[min(life.risen, len(hours) - 1)], color="0.3", label="up for three snapshots")
    below.set(ylabel="level against training, dB", xlabel="hours")
    for kind, colour in (("warning", "#c77700"), ("alarm", "#b3261e")):
        times = [hours[each.snapshot] for each in life.notices if each.kind == kind and each.change != "ended"]
        if times:
            above.vlines(times, 0, 1, colour, transform=above.get_xaxis_transform(), label=f"{kind} notice")
    for axes in (above, below):
        axes.axvspan(0, hours[life.trained], color="0.92", linewidth=0)
        axes.set_xlim(0, 1.01 * hours[-1])
        axes.legend(loc="upper left", frameon=False, fontsize="small")
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="holds a folder of WAV snapshots for each bearing")
    parser.add_argument("--plot", type=Path, help=f"draw the life of {PLOTTED}")
    arguments = parser.parse_args()
    lives = []
    print("| bearing | snapshots | first notice | first alarm | level 3 dB up | latest notice | notices | report |")
    print("|---|---|---|---|---|---|---|---|")
    for folder in sorted(each for each in arguments.data.iterdir() if any(each.glob("*.wav"))):
        with tempfile.TemporaryDirectory() as scratch:
            lives.append(life := live(folder, Path(scratch)))
        places = life.first("warning", "alarm"), life.first("alarm"), life.risen, life.latest
        shares = ["never" if each is None else f"{each / len(life.levels):.1%}" for each in places]
        cells = life.name, len(life.levels), *shares, len(life.notices), life.verdict
        print("|", " | ".join(map(str, cells)), "|", flush=True)
        if arguments.plot and life.name == PLOTTED:
            plot(life, arguments.plot)
    counts = {
        "alarm before their last snapshot": [(each.first("alarm") or np.inf) < len(each.levels) - 1 for each in lives],
        "are warned of before the level": [(each.first("warning", "alarm") or np.inf) < each.risen for each in lives],
        "get a notice in their last tenth": [(each.latest or 0) >= 0.9 * len(each.levels) for each in lives],
        f"get at most {MOST_NOTICES} notices": [len(each.notices) <= MOST_NOTICES for each in lives],
    }
    for text, met in counts.items():
        print(f"{sum(met)} of {len(lives)} {text}")


if __name__ == "__main__":
    main()
