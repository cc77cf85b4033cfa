"""A first model that goes on learning, and what it must not learn."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import soundfile
from monitor.rig import RATE, WEBHOOK, faulty, fleet_in, hear, only, posted, take
from monitor.test_learning import room

from offkey.datasets.reading import Stretch
from offkey.datasets.recording import Recording
from offkey.datasets.simulator import Fault
from offkey.errors import OffkeyError
from offkey.monitor.actions import going_back, handling, striking, teaching
from offkey.monitor.history import events
from offkey.monitor.learning.knowledge import knowledge
from offkey.monitor.learning.rise import steady_rise
from offkey.monitor.sources.pieces import Piece
from offkey.monitor.web.panels import event_actions

MONDAY = datetime(2026, 3, 2, 8, tzinfo=UTC)
FIRST = [take(seed) for seed in range(30)]
SETTINGS = {"machine": "learn_for = '60s'", "top": WEBHOOK}


def piece(samples, time=None, rate=RATE):
    seconds = len(samples) / rate
    return Piece(Stretch(Recording("clip"), samples, rate, 0.0, time), seconds, seconds)


def hear_every(watch, seconds, takes):
    """Recordings that go on from the latest, or else begin on a Monday."""
    for samples in takes:
        latest = watch.status.time
        time = datetime.fromtimestamp(latest, UTC) + timedelta(seconds=seconds) if latest else MONDAY
        watch.process(piece(samples, time))
    return watch.status.state


def humming(seeds, severity=0.19):
    """Above the threshold of a first model, but no clear fault."""
    return [take(seed, Fault("tone", severity)) for seed in seeds]


def score(judge, takes):
    return np.median([judge.score(piece(each).stretch).score for each in takes])


@pytest.fixture
def learned(tmp_path):
    with fleet_in(tmp_path, **SETTINGS) as fleet:
        hear_every(only(fleet), 2, FIRST)
        yield fleet


def test_a_faint_change_is_learned_across_a_restart_until_the_time_is_over(tmp_path):
    with fleet_in(tmp_path, **SETTINGS) as fleet:
        hear_every(watch := only(fleet), 2, FIRST)
        assert fleet.overview("pump-1").provisional and 1 < score(watch.judge, humming(range(90, 95))) < 3
        assert hear_every(watch, 3600, humming(range(40, 48))) == "healthy"
    with fleet_in(tmp_path, **SETTINGS) as fleet:
        hear_every(watch := only(fleet), 3 * 3600, humming(range(48, 66)))
        assert score(watch.judge, humming(range(90, 95))) < 1 and not events.latest(fleet.database)
        assert not watch.judge.model.detectors["pump-1"].references.conditions.any()  # each would widen its margin
        assert knowledge(watch).stage == "refining" and len(knowledge(watch).days) > 1

        hear_every(watch, 5 * 86_400, FIRST[:1])
        final = watch.judge
        assert not fleet.overview("pump-1").provisional and knowledge(watch).stage == "done"
        hear_every(watch, 3600, map(take, range(100, 120)))
        assert watch.judge is final and final.rules.lowest_level < 3
        assert {each.parent.name for each in tmp_path.rglob("*.wav")} == {"1-examples"}


def test_a_clear_fault_alarms_and_neither_it_nor_its_run_up_is_learned(learned):
    watch = only(learned)
    first = watch.judge.model
    assert hear_every(watch, 600, humming(range(40, 46)) + faulty(4)) == "alarm"
    for seed in range(50, 64):  # faint sound within the open event
        assert hear_every(watch, 600, humming([seed]) + faulty(1)) == "alarm"
    assert watch.judge.model is first
    hear_every(watch, 600, map(take, range(100, 122)))
    assert watch.judge.model is not first
    assert score(watch.judge, humming(range(90, 95))) > 1 and score(watch.judge, faulty(3, 10)) > 3


def test_without_refining_the_first_model_is_final(tmp_path):
    with fleet_in(tmp_path, machine="learn_for = '60s'\nrefine_for = '0s'") as fleet:
        hear(watch := only(fleet), FIRST)
        assert not fleet.overview("pump-1").provisional
        assert hear(watch, [1.6 * take(seed) for seed in range(100, 125)]) == "warning"


def wearing(steps):
    return [take(300 + step, Fault("tone", step / 200) if step else None) for step in range(steps)]


def test_slow_wear_warns_pauses_and_is_taken_out_again(learned):
    watch = only(learned)
    worn = wearing(60)[-5:]
    first_score = score(watch.judge, worn)
    assert hear_every(watch, 3600, wearing(50)) == "warning"
    (notice,) = posted(learned)
    assert notice.event.topic == "anchor" and "learning is paused" in notice.text
    assert knowledge(watch).stage == "paused" and score(watch.judge, worn) > first_score / 2

    watch.learner.begin_again()
    going_back.stop_learning(watch)
    assert watch.status.state == "warning" and not events.get(learned.database, notice.event.id).ended
    teaching.mark_normal(watch, notice.event.id, audio=False)
    assert (watch.status.state, knowledge(watch).stage) == ("healthy", "refining")


def test_a_warning_of_wear_that_is_closed_ends_the_learning(learned):
    hear_every(watch := only(learned), 3600, wearing(50))
    handling.close(watch, events.latest(learned.database)[0].id, "")
    assert (watch.status.state, knowledge(watch).stage) == ("healthy", "done")


@pytest.mark.parametrize("seed", range(3))
def test_only_a_steady_rise_counts(seed):
    def warns(course):
        distances = course + np.random.default_rng(seed).normal(0, 0.25, len(course)) * (1 + course / 2)
        return [end for end in range(len(course)) if steady_rise(distances[:end])]

    assert not warns(np.zeros(300))
    assert not warns(np.r_[np.zeros(150), np.full(150, 2.0)])
    assert warns(np.linspace(0, 2, 300))[0] < 200
    assert max(warns(2 - 2 * np.cos(np.linspace(0, 6 * np.pi, 300)))) < 100  # only on its first day


def test_a_real_bearings_wear_is_not_learned(tmp_path, shared):
    """Five snapshots make a segment, and the first fifth of its life the first model."""
    snapshots = np.load(shared / "reference-data" / "bearings" / "bearing_2_2.npz")["two_milli_g"] / np.float32(500)
    life = [
        piece(snapshots[first : first + 5].ravel(), MONDAY + timedelta(seconds=10 * first), 25_600)
        for first in range(0, 450, 5)
    ]
    with fleet_in(tmp_path, machine="learn_for = '16s'\nsegment = '0.5s'", alarms="") as fleet:
        watch = only(fleet)
        for each in life[:80]:
            watch.process(each)
        assert events.latest(fleet.database)[-1].topic == "anchor" and knowledge(watch).stage == "paused"
        assert np.median([watch.judge.score(each.stretch).score for each in life[80:]]) > 1


def test_a_later_stop_is_learned_once_the_machine_has_run_again(learned):
    watch = only(learned)
    for cycle in range(2):
        assert hear_every(watch, 600, map(room, range(10 * cycle, 10 * cycle + 6))) == "stopped"
        assert hear_every(watch, 600, map(take, range(100 + 3 * cycle, 103 + 3 * cycle))) == "healthy"
    assert [each.kind for each in events.latest(learned.database)] == ["stopped"]
    assert knowledge(watch).longest_stop == 7 * 600


def test_a_fault_during_learning_is_listed_and_can_be_struck_out(tmp_path):
    with fleet_in(tmp_path, machine="learn_for = '100s'") as fleet:
        hear(watch := only(fleet), [*FIRST, *faulty(3), *map(take, range(30, 47))])
        assert score(watch.judge, faulty(3, 10)) < 3
        odd = knowledge(watch).odd_clips[0]
        assert odd.segments == 3 and odd.has_audio
        kept = [soundfile.read(each, dtype="float32")[0] for each in tmp_path.rglob("*.wav")]
        assert len(kept) < 10 and any(np.array_equal(each, fault) for each in kept for fault in faulty(3))
        striking.strike_out(watch, odd.id)
        with pytest.raises(OffkeyError, match="has changed since"):
            striking.strike_out(watch, odd.id)
        assert hear(watch, faulty(6, 10)) == "alarm"
        assert watch.judge.model.machine("pump-1").segments == 47


def hiss(seed):
    return np.random.default_rng(seed).normal(0, 3e-4, 2 * RATE).astype(np.float32)


def hum(seed):
    time = np.arange(2 * RATE) / RATE
    return hiss(seed) + (0.02 * np.sin(2 * np.pi * 50 * time) + 0.005 * np.sin(2 * np.pi * 150 * time)).astype("f")


def lossy(seed):
    return np.where(np.arange(2 * RATE) // 320 % 10 == 3, 0, take(seed))


@pytest.mark.parametrize(("flawed", "before"), [(hiss, 0), (hum, 0), (hiss, 5), (hum, 5), (lossy, 5)])
def test_a_dead_input_or_lost_packets_are_a_sensor_fault_while_it_learns(tmp_path, flawed, before):
    with fleet_in(tmp_path, machine="learn_for = '60s'") as fleet:
        assert hear(only(fleet), [*FIRST[:before], *map(flawed, range(4))]) == "sensor_fault"
        assert fleet.overview("pump-1").learning_progress == before / 30


def test_a_model_of_the_empty_room_is_pointed_out_when_the_machine_starts(tmp_path):
    with fleet_in(tmp_path, machine="learn_for = '40s'") as fleet:
        assert hear(watch := only(fleet), [*map(room, range(20)), *FIRST[:6]]) == "alarm"
        assert "knows only the room" in event_actions(watch, events.latest(fleet.database)[0])


def test_timed_clips_need_not_add_up_to_an_hour(tmp_path):
    with fleet_in(tmp_path) as fleet:
        assert hear_every(watch := only(fleet), 300, map(take, range(99))) == "learning"
        assert hear_every(watch, 300, [take(99)]) == "healthy"
        assert watch.judge.model.machine("pump-1").segments >= 95
