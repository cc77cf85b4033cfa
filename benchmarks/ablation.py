"""What each view adds, and which fusion weights cross-validation chooses, from deviations that are computed once.

python benchmarks/ablation.py REFERENCE_DATA WORK_FOLDER

REFERENCE_DATA holds toycar/, valve/ and mimii/. WORK_FOLDER keeps the trained ensembles: empty it after a change
to the views or networks. Clips are ranked by their raw score, as they are heard.
"""

import sys
from collections import Counter
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

import offkey
from offkey.datasets.discover import find_recordings
from offkey.datasets.simulator import CLEAR, FAINT, KINDS, Machine, random_fault, record
from offkey.evaluation.metrics import auc, partial_auc
from offkey.methods.ensemble import Ensemble
from offkey.methods.profile import Profile
from offkey.scoring.calibration import calibrate_distances, fuse
from offkey.scoring.standards import Standard

SEEDS = {"ToyCar": (0, 1), "valve": (0,)}  # the networks add next to nothing on the valve
HAND_MADE = ("floor", "lines", "flux", "peaks", "rhythm", "level")
NETWORKS = ("aithu", "dptrans")
CANDIDATES = {"aithu": (1.5, 2.5, 3.5), "dptrans": (1, 1.5, 2.5), "floor": (1, 1.5), "peaks": (1, 1.5, 2, 2.5)}


@dataclass
class Case:
    """One machine's test clips."""

    machine: str
    anomalous: np.ndarray
    deviations: dict[str, np.ndarray]  # (standards, clips) in each view, unweighted

    def figures(self, weights, fusion=fuse, clips=slice(None)):
        scores = fusion(np.array([weight * self.deviations[view] for view, weight in weights.items()])).min(axis=0)
        return [measure(self.anomalous[clips], scores[clips]) for measure in (auc, partial_auc)]


def cases(model, recordings, anomalous):
    for name, detector in model.detectors.items():
        rows = [index for index, recording in enumerate(recordings) if recording.machine == name]
        each = [model.views(model.front_end.segment(next(model.stretches(recordings[row]))), name) for row in rows]
        views = {view: np.array([clip[view] for clip in each]) for view in each[0]}
        calibration = calibrate_distances(detector.references, model.front_end.axes, dict.fromkeys(views, 1), NETWORKS)
        deviations = {view: [] for view in views}
        for members, scales in zip(calibration.standards, calibration.scales, strict=True):
            standard = Standard(detector.references, members, model.front_end.axes)
            squares = np.array(standard.neighbourhood.squares(views, views))
            groups = standard.groups[squares.sum(axis=0).argmin(axis=1)]
            for view, own in zip(views, squares, strict=True):
                deviations[view].append(list(map(scales[view].deviation, own.min(axis=1), groups)))
        yield Case(name, np.array(anomalous)[rows], {view: np.array(own) for view, own in deviations.items()})


def split_set(folder, work):
    for seed in SEEDS[folder.name]:
        if not (path := work / f"{folder.name}-{seed}.offkey").exists():
            offkey.train(folder, "ensemble", seed=seed).save(path)
        model = offkey.load(path)
        recordings = model.recordings(folder / "test")
        yield from cases(model, recordings, [each.label == "anomalous" for each in recordings])


def mimii(folder):
    for unit in sorted(folder.glob("*/id_*")):
        normal, abnormal = find_recordings(unit / "normal"), find_recordings(unit / "abnormal")
        for fold in np.array_split(np.arange(len(normal)), 5):
            model = offkey.train([each for index, each in enumerate(normal) if index not in fold])
            recordings = model.recordings([normal[index] for index in fold] + abnormal)
            yield from cases(model, recordings, [each.label == "anomalous" for each in recordings])


def simulated():
    rng = np.random.default_rng(0)

    def take(kind, seed, fault=None):
        return record(Machine(kind, 5, speed=rng.choice([0.9, 1, 1.1]), noise=rng.uniform(-11, -5)), seed, fault=fault)

    for kind in KINDS:
        model = offkey.train([take(kind, seed) for seed in range(100)], sample_rate=16_000)
        faults = [None] * 100 + [random_fault(rng, rng.uniform(FAINT, CLEAR)) for _ in range(60)]
        clips = [take(kind, 200 + seed, fault) for seed, fault in enumerate(faults)]
        yield from cases(model, model.recordings(clips, sample_rate=16_000), [bool(each) for each in faults])


def shown(figures):
    return "{:.1f} / {:.1f}".format(*100 * np.mean(figures, axis=0))


def cross_validate(sets):
    """Weights are chosen without one machine, and without the half of the clips that they are then tried on."""
    every = [case for name in ("toycar", "valve") for case in sets[name]]
    grid = [
        dict.fromkeys(HAND_MADE, 1) | dict(zip(CANDIDATES, each, strict=True)) for each in product(*CANDIDATES.values())
    ]
    halves = slice(0, None, 2), slice(1, None, 2)
    table = np.array([[[case.figures(weights, clips=half) for half in halves] for case in every] for weights in grid])
    chosen, held_out = Counter(), {}
    for machine, half in product(dict.fromkeys(case.machine for case in every), (0, 1)):
        own = np.array([case.machine == machine for case in every])
        # The valve is the only machine of its kind, so its other half stays in.
        seen = ~own if machine.startswith("id") else np.ones(len(own), bool)
        best = table[:, seen, 1 - half].mean(axis=(1, 2)).argmax()
        chosen[tuple(grid[best][view] for view in CANDIDATES)] += 1
        held_out.setdefault("toycar" if machine.startswith("id") else "valve", []).extend(table[best, own, half])
    print(f"Held out: {', '.join(f'{name} {shown(figures)}' for name, figures in held_out.items())}")
    medians = np.median(list(chosen.elements()), axis=0)
    print(f"The median choice: {dict(zip(CANDIDATES, medians.tolist(), strict=True))}, of {dict(chosen)}")


def main(data, work):
    sets = {
        "toycar": list(split_set(data / "toycar" / "ToyCar", work)),
        "valve": list(split_set(data / "valve" / "valve", work)),
        "mimii": list(mimii(data / "mimii")),
        "simulated": list(simulated()),
    }

    def row(title, weights, fusion=fuse):
        cells = (
            shown([case.figures(weights, fusion) for case in own]) if set(weights) <= set(own[0].deviations) else ""
            for own in sets.values()
        )
        print(f"| {title} | {' | '.join(cells)} |", flush=True)

    def without(weights, view):
        return {name: weight for name, weight in weights.items() if name != view}

    profile = {name: Profile.weights.get(name, 1) for name in HAND_MADE}
    ensemble = {name: Ensemble.weights.get(name, 1) for name in HAND_MADE + NETWORKS}
    print(f"| AUC / pAUC | {' | '.join(sets)} |\n|---{'|---' * len(sets)}|")
    row("`ensemble`", ensemble)
    for view in NETWORKS:
        row(f"without `{view}`", without(ensemble, view))
    row("the two networks alone", {name: ensemble[name] for name in NETWORKS})
    row("`profile`", profile)
    for view in HAND_MADE:
        row(f"without `{view}`", without(profile, view))
    row("with equal weights", dict.fromkeys(HAND_MADE, 1))
    row("with the mean for the soft maximum", profile, lambda deviations: deviations.mean(axis=0))
    cross_validate(sets)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
