"""What refining a first model does, on real recordings: python benchmarks/monitor_refining.py DATA

DATA holds the unpacked `compressor` and `bearings`. Each goes through the monitor's own path, with default alarm rules.
"""

import argparse
import csv
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from offkey.datasets.reading import Stretch, read_stretches
from offkey.datasets.recording import Recording
from offkey.model.model import Model
from offkey.monitor.config import Config
from offkey.monitor.fleet import open_fleet
from offkey.monitor.sources.pieces import Piece
from offkey.monitor.watch import Watch
from offkey.scoring.states import RUNNING

SNAPSHOTS = 5  # of a bearing, joined into one segment


@contextmanager
def watching(**settings: str) -> Iterator[Watch]:
    with tempfile.TemporaryDirectory() as folder:
        machines = [{"name": "machine", "source": "incoming", **settings}]
        with open_fleet(Config.model_validate({"machines": machines}, context={"folder": Path(folder)})) as fleet:
            yield fleet.watches["machine"]


def read(file: Path) -> Stretch:
    stretch = next(read_stretches(Recording(str(file)), 10))
    assert isinstance(stretch, Stretch)
    return stretch


def play(watch: Watch, stretches: Iterable[Stretch]) -> list[tuple[int, str, str]]:
    """The index, topic and kind of each warning and alarm."""
    raised = []
    for index, stretch in enumerate(stretches):
        for notice in watch.process(Piece(stretch, stretch.end - stretch.start, stretch.end, stretch.recording.file)):
            if notice.event and notice.event.is_anomaly and notice.change in ("began", "escalated"):
                raised.append((index, notice.event.topic, notice.kind))
    return raised


def scores_of(model: Model, stretches: Iterable[Stretch]) -> np.ndarray:
    named = (replace(each, recording=replace(each.recording, machine=model.machines[0])) for each in stretches)
    return np.array([row.score for row in map(model.score_stretch, named) if row.state in RUNNING])


def with_knocks(stretch: Stretch) -> Stretch:
    """Ten a second, 30 dB below the machine."""
    time = np.arange(len(stretch.samples)) / stretch.sample_rate
    knocks = np.exp(-(time % 0.1) / 0.003) * np.sin(2 * np.pi * 3000 * time)
    knocks *= stretch.samples.std() / knocks.std() * 10 ** (-30 / 20)
    return replace(stretch, samples=(stretch.samples + knocks).astype(np.float32))


def compressor(folder: Path) -> None:
    """Every third clip is held out. The monitor hears the others, from the start of a day on."""
    with (folder / "states.csv").open() as file:
        clips = [(row["path"][:10], row["doing"], read(folder / row["path"])) for row in csv.DictReader(file)]
    days = sorted({day for day, _, _ in clips})
    held_out = [stretch for day, doing, stretch in clips[::3] if day == days[-1] and doing != "off"]
    print(f"\nOf {len(held_out)} running clips that were held out on {days[-1]}:\n")
    print("| starts on | refine_for | warnings | alarms | healthy flagged | with knocks flagged |")
    print("|---|---|---|---|---|---|")
    for start in days[:-1]:
        for refine_for in ("0s", "7d"):
            with watching(learn_for="1min", refine_for=refine_for, segment="2s") as watch:
                heard = [each for index, (day, _, each) in enumerate(clips) if index % 3 and day >= start]
                kinds = Counter(kind for _, _, kind in play(watch, heard))
                assert watch.judge
                flagged = np.mean(scores_of(watch.judge.model, held_out) > 1)
                caught = np.mean(scores_of(watch.judge.model, map(with_knocks, held_out[::2])) > 1)
            print(f"| {start} | {refine_for} | {kinds['warning']} | {kinds['alarm']} | {flagged:.0%} | {caught:.0%} |")


def bearings(folder: Path) -> None:
    """The first fifth of each life makes the first model. Places are in percent of that life."""
    print("\n| bearing | anchor warns at | first alarm at | score at 90 to 95%: first model | refined |")
    print("|---|---|---|---|---|")
    for bearing in sorted(each for each in folder.iterdir() if any(each.glob("*.wav"))):
        snapshots = [read(file) for file in sorted(bearing.glob("*.wav"))]
        life = [
            replace(
                snapshots[first],
                samples=np.concatenate([each.samples for each in snapshots[first : first + SNAPSHOTS]]),
            )
            for first in range(0, len(snapshots) - SNAPSHOTS + 1, SNAPSHOTS)
        ]
        fifth, late = len(life) // 5, life[round(0.9 * len(life)) : round(0.95 * len(life))]
        with watching(learn_for=f"{fifth * 0.5}s", segment="0.5s") as watch:
            play(watch, life[:fifth])
            assert watch.judge
            first_score = np.median(scores_of(watch.judge.model, late))
            raised = play(watch, life[fifth:])
            last_score = np.median(scores_of(watch.judge.model, late))
        places = [
            next((f"{(fifth + index) / len(life):.0%}" for index, *event in raised if wanted in event), "never")
            for wanted in ("anchor", "alarm")
        ]
        print(f"| {bearing.name} | {places[0]} | {places[1]} | {first_score:.1f} | {last_score:.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=["compressor", "bearings"])
    options = parser.parse_args()
    for measure in (compressor, bearings):
        if options.only in (None, measure.__name__):
            measure(options.data / measure.__name__)
