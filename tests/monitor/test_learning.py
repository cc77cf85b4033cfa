"""A machine that the monitor learns by itself."""

import numpy as np
import soundfile
from monitor.rig import RATE, faulty, fleet_in, healthy, hear, only, take

from offkey.audio.segments import resample
from offkey.datasets.reading import Stretch
from offkey.datasets.recording import Recording
from offkey.monitor.learning.buffer import TrainingBuffer


def test_it_learns_across_a_restart_and_then_watches(tmp_path):
    settings = {"machine": "learn_for = '80s'"}
    with fleet_in(tmp_path, **settings) as fleet:
        assert hear(only(fleet), map(take, range(20))) == "learning"
        assert hear(only(fleet), [np.zeros(32_000, np.float32)] * 5) == "sensor_fault"
    with fleet_in(tmp_path, **settings) as fleet:
        assert fleet.overview("pump-1").learning_progress == 0.5
        assert hear(only(fleet), map(take, range(20, 40))) == "healthy"
    assert not list(tmp_path.rglob("*.wav"))
    with fleet_in(tmp_path, **settings) as fleet:
        assert only(fleet).judge.model.machine("pump-1").segments == 40
        assert [hear(only(fleet), sound) for sound in (healthy(6), faulty(6))] == ["healthy", "alarm"]


def test_learning_without_stored_audio_writes_none(tmp_path):
    with fleet_in(tmp_path, machine="learn_for = '20s'", top="[history]\nstore_audio = false") as fleet:
        assert hear(only(fleet), map(take, range(9))) == "learning"
        assert not list(tmp_path.rglob("*.wav"))
        assert hear(only(fleet), [take(9)]) == "healthy"


def with_talk(shared, samples, number):
    speech, rate = soundfile.read(sorted((shared / "reference-data" / "speech").iterdir())[0], dtype="float32")
    words = resample(speech, rate, RATE)[number * len(samples) :][: len(samples)]
    return samples + words * 2 * samples.std() / words.std()


def test_talk_is_not_learned_and_never_reaches_the_disk(tmp_path, shared):
    with fleet_in(tmp_path, machine="learn_for = '60s'") as fleet:
        hear(watch := only(fleet), [with_talk(shared, take(seed), seed) for seed in range(5)])
        assert not list(tmp_path.rglob("*.wav"))
        assert hear(watch, map(take, range(5, 30))) == "healthy"
        assert watch.judge.model.machine("pump-1").segments == 25


def test_the_kept_sound_is_bounded_and_spread_whatever_the_cycle():
    """It runs for one segment in each slot, and never the slot's first."""
    buffer, sound = TrainingBuffer(None, 180 * 3), Stretch(Recording(""), np.zeros(10), RATE, 0)
    for second in range(180 * 3 * 3):
        buffer.offer(sound, -20 if second % 3 == 1 else -60, second)
        buffer.thin(stop_level=-40)
    names = [each.file for each in buffer.recordings()]
    for level, most in (("-20", 200), ("-60", 60)):
        slots = [int(name[:6]) for name in names if f"level{level}" in name]
        assert (len(slots), slots[0], slots[-1]) == (most, 0, 539)
        assert max(np.diff(slots)) <= 2 * 540 / most + 1
