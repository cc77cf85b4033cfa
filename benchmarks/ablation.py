"""What each view and each part of the back end adds, from vectors that are computed once.

python benchmarks/ablation.py REFERENCE_DATA WORK_FOLDER

REFERENCE_DATA holds toycar/, valve/ and mimii/. WORK_FOLDER keeps the trained ensembles: empty it after a change
to the views or networks.
"""

import sys
from pathlib import Path
from unittest import mock

import numpy as np

import offkey
from offkey.datasets.discover import find_recordings
from offkey.datasets.simulator import CLEAR, FAINT, KINDS, Machine, random_fault, record
from offkey.evaluation.metrics import auc, partial_auc
from offkey.methods.ensemble import Ensemble
from offkey.methods.profile import Profile
from offkey.scoring import calibration, detector, distance

SEEDS = (0, 1)
HAND_MADE = ("floor", "lines", "flux", "peaks", "rhythm", "level")
NETWORKS = ("aithu", "dptrans")


def cases(model, recordings, anomalous):
    """For each machine: its references, the views of its test clips, and their labels."""
    for name, each in model.detectors.items():
        rows = [index for index, recording in enumerate(recordings) if recording.machine == name]
        segments = (model.front_end.segment(next(model.stretches(recordings[row]))) for row in rows)
        yield each.references, [model.views(segment, name) for segment in segments], np.array(anomalous)[rows]


def split_set(folder, work):
    for seed in SEEDS:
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


def measure(machines, weights):
    if not set(weights) <= set(machines[0][0].views):
        return ""
    figures = []
    for references, views, anomalous in machines:
        judge = detector.Detector(references, calibration.calibrate_distances(references, weights, NETWORKS))
        scores = [judge.raw_score(each) for each in views]
        figures.append([auc(anomalous, scores), partial_auc(anomalous, scores)])
    return "{:.1f} / {:.1f}".format(*100 * np.mean(figures, axis=0))


def main(data, work):
    sets = {
        "toycar": list(split_set(data / "toycar" / "ToyCar", work)),
        "valve": list(split_set(data / "valve" / "valve", work)),
        "mimii": list(mimii(data / "mimii")),
        "simulated": list(simulated()),
    }

    def row(title, weights):
        print(f"| {title} | {' | '.join(measure(each, weights) for each in sets.values())} |", flush=True)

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
    mean = lambda deviations: deviations.mean(axis=0)  # noqa: E731
    with mock.patch.object(calibration, "fuse", mean), mock.patch.object(detector, "fuse", mean):
        row("with the mean for the soft maximum", profile)
    with mock.patch.object(distance, "_WIDEST", 1):
        row("without the allowance for sparse sound", profile)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
