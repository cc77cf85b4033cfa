"""Does a detector hear the machine and not the room? Each shift is applied to every test clip, healthy and faulty.

python benchmarks/shifts.py REFERENCE_DATA [--systems profile,ensemble,EmbeddingOD,AudioAE] [--parts shifts,plant,dirty]

REFERENCE_DATA holds toycar/, valve/, mimii/, mimii-opposite/, compressor/ and speech/.
"""

import argparse
import csv
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import shifted_sound
import soundfile
import soxr
from sklearn.metrics import roc_auc_score

import offkey
from offkey.datasets.discover import find_recordings
from offkey.datasets.recording import Recording

RATE = 16_000
PEERS = ("EmbeddingOD", "AudioAE")


@dataclass
class Clip:
    sound: np.ndarray  # (samples,), or (samples, 2) with the room's microphone
    machine: str
    domain: str | None
    faulty: bool

    def through(self, change):
        return Clip(np.asarray(change(self.sound), np.float32), self.machine, self.domain, self.faulty)


def read(path, rate=RATE):
    sound, own_rate = soundfile.read(path, dtype="float32")
    return soxr.resample(sound, own_rate, rate) if own_rate != rate else sound


def clips(folder):
    found = find_recordings(folder)
    return [Clip(read(each.file), each.unit, each.domain, each.label == "anomalous") for each in found]


class Offkey:
    def __init__(self, method, training):
        room_channel = 1 if training[0].sound.ndim == 2 else None
        self.model = offkey.train(self._recordings(training), method, room_channel=room_channel)

    @staticmethod
    def _recordings(given):
        return [
            Recording(str(n), each.machine, domain=each.domain, samples=np.atleast_2d(each.sound.T), sample_rate=RATE)
            for n, each in enumerate(given)
        ]

    def judge(self, tested):
        """Each clip's score and state."""
        return [(row.score, row.state) for row in self.model.score(self._recordings(tested), per_file=True)]


class Peer:
    """One of PyOD's detectors for each machine. It has one microphone, and flags 1% of its training clips."""

    def __init__(self, name, training):
        from pyod.models.audio_ae import AudioAE
        from pyod.models.embedding import EmbeddingOD

        make = {
            "AudioAE": partial(AudioAE, sr=RATE, contamination=0.01),
            "EmbeddingOD": partial(EmbeddingOD.for_audio, "balanced", contamination=0.01),
        }[name]
        machines = {each.machine for each in training}
        self.detectors = {machine: make().fit(self._sounds(training, machine)) for machine in machines}

    @staticmethod
    def _sounds(given, machine):
        return [(np.atleast_2d(each.sound.T)[0], RATE) for each in given if each.machine == machine]

    def judge(self, tested):
        scores = {
            name: iter(each.decision_function(self._sounds(tested, name))) for name, each in self.detectors.items()
        }
        verdicts = [(next(scores[each.machine]), self.detectors[each.machine].threshold_) for each in tested]
        return [(score, "anomalous" if score > threshold else "normal") for score, threshold in verdicts]


def system(name, training):
    return (Peer if name in PEERS else Offkey)(name, training)


def tasks(data, name):
    """Pairs of training and test clips."""
    if name != "mimii":
        (folder,) = (data / name).iterdir()
        yield clips(folder / "train"), clips(folder / "test")
        return
    for unit in sorted(data.glob("mimii/*/id_*")):
        normal, faulty = clips(unit / "normal"), clips(unit / "abnormal")
        for first in range(0, len(normal), 2):
            yield normal[:first] + normal[first + 2 :], normal[first : first + 2] + faulty


def opposite_tasks(data):
    for unit in sorted(data.glob("mimii/*/id_*")):
        yield clips(unit / "normal")[:7], clips(data / "mimii-opposite" / unit.relative_to(data / "mimii"))


def settings(data):
    """How the training sound is heard, and the shifts that are tried on a model of it."""
    voices = [read(each) for each in sorted(data.glob("speech/*.wav"))]
    others = [read(each) for each in sorted(data.glob("mimii/*/id_*/normal/*.wav"))[::5]]

    def plainly(change):
        return lambda sound, rate, rng: change(sound, rate)

    def unchanged(sound, rate):
        return sound

    yield (
        unchanged,
        {
            "none": plainly(unchanged),
            "gain": shifted_sound.gain,
            "tone": shifted_sound.tone,
            "speed": shifted_sound.speed,
            "talk": partial(shifted_sound.talk, voices=voices),
        },
    )
    yield (
        shifted_sound.in_room,
        {"in a room": plainly(shifted_sound.in_room), "microphone": shifted_sound.moved_microphone},
    )
    yield (
        shifted_sound.with_room_channel,
        {
            "two microphones": plainly(shifted_sound.with_room_channel),
            "neighbour": partial(shifted_sound.neighbour, others=others),
        },
    )


def figures(tested, verdicts):
    """For each machine, in percent: healthy clips `anomalous`, faults `anomalous`, faults not `normal`, AUC, pAUC."""
    for machine in sorted({each.machine for each in tested}):
        own = [
            (each.faulty, *verdict) for each, verdict in zip(tested, verdicts, strict=True) if each.machine == machine
        ]
        faulty, scores, states = map(np.array, zip(*own, strict=True))
        shares = [np.mean(states[~faulty] == "anomalous"), np.mean(states[faulty] == "anomalous")]
        areas = [roc_auc_score(faulty, scores.astype(float), max_fpr=limit) for limit in (None, 0.1)]
        yield 100 * np.array([*shares, np.mean(states[faulty] != "normal"), *areas])


def measure_shifts(data, names, sets, chosen):
    print("| set | system | shift | healthy `anomalous` | faults `anomalous` | faults not `normal` | AUC | pAUC |")
    print("|---|---|---|--:|--:|--:|--:|--:|")
    for set_name in sets:
        results = {}
        for heard_as, shifts in settings(data):
            shifts = {title: shift for title, shift in shifts.items() if not chosen or title in chosen}
            if not shifts or (set_name == "mimii" and heard_as.__name__ != "unchanged"):
                continue
            rng = np.random.default_rng(0)
            for training, tested in tasks(data, set_name):
                training = [each.through(partial(heard_as, rate=RATE)) for each in training]
                systems = {name: system(name, training) for name in names}
                for title, shift in shifts.items():
                    shifted = [each.through(partial(shift, rate=RATE, rng=rng)) for each in tested]
                    for name, each in systems.items():
                        results.setdefault((name, title), []).extend(figures(shifted, each.judge(shifted)))
        if set_name == "mimii" and (not chosen or "microphone" in chosen):
            for training, tested in opposite_tasks(data):
                for name in names:
                    results.setdefault((name, "microphone"), []).extend(
                        figures(tested, system(name, training).judge(tested))
                    )
        for (name, title), rows in sorted(results.items(), key=lambda item: names.index(item[0][0])):
            cells = " | ".join(f"{value:.1f}" for value in np.mean(rows, axis=0))
            print(f"| `{set_name}` | `{name}` | {title} | {cells} |", flush=True)


def shares(rows):
    counts = Counter(row.state for row in rows)
    return ", ".join(f"{number / len(rows):.1%} {state}" for state, number in counts.most_common())


def measure_plant(data, method):
    """The compressor: learned at the weekend, and heard on Monday."""
    folder = data / "compressor"
    model = offkey.train([folder / "2026-03-28", folder / "2026-03-29"], method)
    print(model.summary)
    with (folder / "states.csv").open() as file:
        monday = [row for row in csv.DictReader(file) if row["path"].startswith("2026-03-30")]
    running, off = (
        [folder / row["path"] for row in monday if (row["doing"] == "off") == each] for each in (False, True)
    )
    print(f"Monday, running: {shares(model.score(running))}\nMonday, off: {shares(model.score(off))}")
    rng, rate = np.random.default_rng(0), model.front_end.sample_rate
    for fault in (shifted_sound.knocks, shifted_sound.hiss):
        for decibels in (-30, -40):
            faulty = [fault(read(each, rate), rate, rng, decibels) for each in running]
            print(f"with {fault.__name__} at {decibels} dB: {shares(model.score(faulty, sample_rate=rate))}")


def measure_dirty(data, method):
    """`toycar`, with simulated stops or loud faults among its training clips."""
    ((training, tested),) = tasks(data, "toycar")
    faults, rng = [each for each in tested if each.faulty], np.random.default_rng(0)

    def stop(sound):
        rumble = np.convolve(rng.normal(size=len(sound)), 0.95 ** np.arange(60), "same")
        return shifted_sound.at_level(rumble, sound, rng.uniform(-32, -26))

    def loud_fault(sound):
        return rng.choice([shifted_sound.knocks, shifted_sound.hiss])(sound, RATE, rng, 3)

    for title, added in (
        ("clean", []),
        ("1 stop in 200", [each.through(stop) for each in training[::200]]),
        ("20% stops", [each.through(stop) for each in training[::4]]),
        ("1% loud faults", [each.through(loud_fault) for each in training[::100]]),
    ):
        verdicts = Offkey(method, training + added).judge(faults)
        print(f"{title}: {np.mean([state == 'anomalous' for _, state in verdicts]):.1%} of the faults are caught")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    listed = partial(str.split, sep=",")
    parser.add_argument("--systems", type=listed, default=["profile", *PEERS])
    parser.add_argument("--parts", type=listed, default=["shifts", "plant", "dirty"])
    parser.add_argument("--sets", type=listed, default=["toycar", "valve", "mimii"])
    parser.add_argument("--shifts", type=listed, default=[], help="default: all")
    arguments = parser.parse_args()
    if "shifts" in arguments.parts:
        measure_shifts(arguments.data, arguments.systems, arguments.sets, arguments.shifts)
    for own in (name for name in arguments.systems if name not in PEERS):
        if "plant" in arguments.parts:
            measure_plant(arguments.data, own)
        if "dirty" in arguments.parts:
            measure_dirty(arguments.data, own)
