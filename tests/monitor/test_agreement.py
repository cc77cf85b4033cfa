"""The report, the monitor and a replay give the same episodes for the same recordings."""

import random
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from monitor.rig import fleet_in, healthy, only, take

import offkey
from offkey.datasets.simulator import OBVIOUS, Fault, write_wav
from offkey.monitor.config_file import read_config
from offkey.monitor.history import events
from offkey.monitor.replay import Replay

SOUNDS = {
    "healthy": lambda rng: rng.choice(healthy(12)),
    "squealing": lambda rng: take(rng.randrange(200, 206), Fault("tone", OBVIOUS)),
    "knocking": lambda rng: take(rng.randrange(200, 206), Fault("impacts", OBVIOUS)),
    "louder": lambda rng: 1.5 * rng.choice(healthy(12)),
    "stopped": lambda rng: 0.03 * rng.choice(healthy(12)),
    "dead": lambda rng: np.zeros(32_000, np.float32),
}


def write_timeline(folder, rng):
    """Spells of one or two kinds of sound, in files of any length, with gaps, ragged ends and a corrupt file or two."""
    moment, gap = datetime(2026, 3, 2, tzinfo=UTC), rng.choice([0, 20, 1800, 1800])
    for _ in range(7):
        kinds = rng.choices([*SOUNDS, "healthy", "squealing"], k=rng.choice([1, 1, 2]))
        for _ in range(rng.randint(2, 5)):
            sound = np.concatenate([SOUNDS[rng.choice(kinds)](rng) for _ in range(rng.randint(1, 3 if gap else 9))])
            sound = sound[: len(sound) - rng.choice([0, 0, 9000])]
            write_wav(path := folder / f"{moment:%Y%m%dT%H%M%SZ}.wav", sound)
            if rng.random() < 0.05:
                path.write_bytes(b"not sound")
            moment += timedelta(seconds=round(len(sound) / 16_000) + gap * rng.choice([1, 1, 1, 300]))


@pytest.mark.parametrize("seed", range(6))
def test_on_a_random_timeline_with_restarts(tmp_path, pump_model, seed):
    rng, recorded = random.Random(seed), tmp_path / "recorded"
    write_timeline(recorded, rng)
    (verdict,) = offkey.report(offkey.load(pump_model), recorded, audio=False).verdicts
    replayed = None
    waiting = sorted(recorded.iterdir())
    while waiting:
        with fleet_in(tmp_path, pump_model, alarms="") as fleet:
            if replayed is None:
                replayed = list(Replay(read_config(tmp_path / "monitor.toml"), [recorded]))
            for path in waiting[: (number := rng.randint(1, 20))]:
                path.rename(tmp_path / "incoming" / path.name)
            del waiting[:number]
            folder = fleet.folders["pump-1"]
            while time.sleep(folder.poll()) or folder.waiting:
                pass
            stored = events.latest(fleet.database, only(fleet).id)[::-1]
            logs = [entry.change for each in stored for entry in events.changes(fleet.database, each.id)]

    reported = sorted(verdict.episodes, key=lambda each: (each.raised.row, each.topic))
    assert reported, "this seed tests nothing"
    assert sorted((each.topic, each.kind, each.ended is None) for each in stored) == sorted(
        (each.topic, each.kind, each.ended is None) for each in reported
    )
    for topic in {each.topic for each in reported}:
        pairs = zip(*([each for each in found if each.topic == topic] for found in (stored, reported)), strict=True)
        for event, episode in pairs:
            assert event.kind == episode.kind
            for when, place in ((event.began, episode.began), (event.ended, episode.ended)):
                if place:
                    assert when.timestamp() == pytest.approx(place.time, abs=0.001)
    assert sorted(each.change for each in replayed) == sorted(logs)
