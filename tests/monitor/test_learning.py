"""A machine that the monitor learns by itself."""

import numpy as np
import pytest
import soundfile
from monitor.rig import RATE, faulty, fleet_in, healthy, hear, only, take

from offkey.audio.segments import resample
from offkey.datasets.reading import Stretch
from offkey.datasets.recording import Recording
from offkey.monitor.history import events, levels
from offkey.monitor.history.database import Database
from offkey.monitor.learning.buffer import TrainingBuffer


def test_it_learns_across_a_restart_and_then_watches(tmp_path):
    settings = {"machine": "learn_for = '80s'"}
    with fleet_in(tmp_path, **settings) as fleet:
        assert hear(only(fleet), map(take, range(20))) == "learning"
        assert hear(only(fleet), [np.zeros(32_000, np.float32)] * 5) == "sensor_fault"
    with fleet_in(tmp_path, **settings) as fleet:
        assert fleet.overview("pump-1").learning_progress == 0.5
        assert hear(only(fleet), map(take, range(20, 40))) == "healthy"
    assert {each.parent.name for each in tmp_path.rglob("*.wav")} == {"1-examples"}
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


def test_a_fault_under_talk_alarms_and_leaves_no_audio(fleet, watch, shared):
    assert hear(watch, [with_talk(shared, samples, number) for number, samples in enumerate(faulty(8))]) == "alarm"
    assert not fleet.database.value("SELECT count(*) FROM clips")


def test_the_kept_sound_is_bounded_and_spread_whatever_the_cycle():
    """It runs for one segment in each slot, and never the slot's first."""
    buffer, sound = TrainingBuffer(None), Stretch(Recording(""), np.zeros(10), RATE, 0)
    for second in range(180 * 3 * 3):
        buffer.offer(sound, -20 if second % 3 == 1 else -60, second // 3)
        buffer.thin(stop_level=-40)
    names = [each.file for each in buffer.recordings()]
    for level, most in (("-20", 200), ("-60", 60)):
        slots = [int(name[:6]) for name in names if f"level{level}" in name]
        assert (len(slots), slots[0], slots[-1]) == (most, 0, 539)
        assert max(np.diff(slots)) <= 2 * 540 / most + 1


def room(seed):
    """What is heard while the pump is off: sound that falls with frequency."""
    noise = np.random.default_rng(seed).normal(0, 1.2e-4, 2 * RATE)
    return np.convolve(noise, 0.95 ** np.arange(60), "same").astype(np.float32)


def cycle(number, running=10, stopped=20):
    seeds = range(100 * number, 100 * number + running + stopped)
    return [*map(room, seeds[:stopped]), *map(take, seeds[stopped:])]


@pytest.mark.parametrize("store_audio", ["true", "false"])
def test_its_stops_are_learned_as_stops_and_do_not_count(tmp_path, store_audio):
    with fleet_in(tmp_path, machine="learn_for = '80s'", top=f"[history]\nstore_audio = {store_audio}") as fleet:
        watch = only(fleet)
        assert hear(watch, cycle(0) + cycle(1) + cycle(2, stopped=25)) == "learning"
        assert fleet.overview("pump-1").learning_progress == 60 / 80
        assert hear(watch, cycle(3)) == "healthy"
        learned = watch.judge.model.machine("pump-1")
        assert (learned.seconds, learned.longest_stop) == (80, 50)
        assert [hear(watch, sound) for sound in (cycle(4, running=0), healthy(5))] == ["stopped", "healthy"]
        assert not events.latest(fleet.database)
        assert hear(watch, faulty(6)) == "alarm"


def test_a_stop_between_timed_clips_lasts_by_the_clock():
    database = Database(None)
    for minute, level in ((0, -60), (10, -20), (20, -60), (30, -60), (40, -20), (500, -20), (510, -60), (900, -60)):
        levels.add(database, 1, 1e9 + 60 * minute, 10, level)
    assert levels.longest_stop(database, 1, stop_level=-40) == 30 * 60 - 10
