"""What the monitor makes of the tracker's episodes. Most rows are made by hand, so that each case is exact."""

import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from monitor.rig import faulty, fleet_in, healthy, hear, judged, only, posted, take, told

from offkey.datasets.simulator import OBVIOUS, Fault, Machine, record
from offkey.model.model import Model
from offkey.model.rows import Row
from offkey.monitor import describing
from offkey.monitor.actions import going_back, handling, teaching
from offkey.monitor.history import clips, events, scores
from offkey.monitor.models import Judge
from offkey.scoring.shift import Shift

START = datetime(2026, 3, 2, tzinfo=UTC)
LOUDER = Shift(gain_db=4)


@pytest.fixture
def play(watch):
    """Give it so many more rows of one unbroken recording."""

    def play(number, state, score=0.0, **fields):
        heard = watch.status.tracker.clock.heard
        starts = [heard + 2 * each for each in range(number)]
        times = [START + timedelta(seconds=start) for start in starts]
        rows = [
            Row("a.wav", "", start, start + 2, score, score, state, time=when, **fields)
            for start, when in zip(starts, times, strict=True)
        ]
        return judged(watch, rows)

    return play


def test_an_event_and_its_notice_are_on_disk_before_anything_is_explained(tmp_path, fleet, watch, monkeypatch):
    def explain(*_):
        with closing(sqlite3.connect(tmp_path / "history" / "history.sqlite")) as other:
            found.append(other.execute("SELECT kind, (SELECT count(*) FROM outbox) FROM events").fetchone())
        raise ZeroDivisionError

    found = []
    monkeypatch.setattr(describing, "explain_stretch", explain)
    monkeypatch.setattr(describing, "event_card", lambda *_, **__: 1 / 0)
    assert hear(watch, faulty(8)) == "alarm"
    assert found[0] == ("warning", 1) and found[-1] == ("alarm", 2)
    assert [(each.kind, each.text[:16]) for each in posted(fleet)] == [
        ("warning", "An unusual sound"),
        ("alarm", "An unusual sound"),
    ]
    fleet._draw_events()
    assert not events.undrawn(fleet.database) and not fleet.workers.failures
    monkeypatch.undo()
    hear(watch, faulty(1))
    assert "Hz" in events.latest(fleet.database)[0].text


def test_a_notice_whose_explanation_never_comes_goes_in_plain_words(fleet, watch, monkeypatch):
    def die(*_):
        raise SystemExit

    monkeypatch.setattr(describing, "explain_stretch", die)
    with pytest.raises(SystemExit):
        hear(watch, faulty(3))
    assert fleet.couriers[0].waiting == 1 and not posted(fleet)
    later = time.time() + 6
    monkeypatch.setattr(time, "time", lambda: later)
    assert told(fleet) == [("warning", "began")]


def test_a_segment_that_breaks_the_model_stops_no_later_one(watch, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(Model, "score_stretch", lambda *_: 1 / 0)
        assert hear(watch, healthy(3)) == "sensor_fault"
    assert "ZeroDivisionError" in events.latest(watch.database)[0].text
    assert hear(watch, faulty(6)) == "alarm"


def test_a_doubled_score_reopens_the_acknowledgement_and_passes_the_shelf(fleet, watch, play):
    play(30, "anomalous", 20)
    (event,) = events.latest(fleet.database)
    assert (event.began, event.trend, event.trend_since) == (START, "steady", START)
    handling.acknowledge(watch, event.id)
    handling.shelve(watch, event.id, 3600)
    posted(fleet)
    play(30, "anomalous", 28)
    assert not posted(fleet)
    play(12, "anomalous", 60)
    (notice,) = posted(fleet)
    assert (notice.change, notice.title) == ("worsened", "pump-1: alarm, getting worse")
    assert "from 20.0 to 60.0" in notice.text
    event, overview = events.get(fleet.database, event.id), fleet.overview("pump-1")
    assert (event.acknowledged, event.peak, event.trend, overview.sustained_score) == (None, 60, "rising", 60)
    assert (overview.trend, overview.trend_since) == ("rising", event.trend_since) and event.trend_since > START
    play(3, "normal")
    assert events.get(fleet.database, event.id).trend == "fading"
    play(2, "normal")
    assert (events.get(fleet.database, event.id).trend, fleet.overview("pump-1").trend_since) == (None, None)


def test_a_different_kind_of_sound_is_told_with_its_own_explanation(fleet, watch):
    hear(watch, faulty(12))
    posted(fleet)
    hear(watch, [record(Machine("pump"), seed, seconds=2, fault=Fault("impacts", OBVIOUS)) for seed in range(300, 312)])
    (notice,) = posted(fleet)
    assert (notice.change, notice.event.explanation["kind"]) == ("worsened", "impacts")
    assert notice.text.startswith("A different kind of sound") and notice.event.explanation["text"] in notice.text


def test_a_lasting_shift_is_one_warning_that_names_it_and_hides_no_other(fleet, watch, play):
    assert play(100, "shifted", 0.5, shift=LOUDER, drift=LOUDER) == "warning"
    (notice,) = posted(fleet)
    assert (notice.kind, notice.event.topic, notice.event.began) == ("warning", "shift", START)
    assert "4 dB louder" in notice.text and clips.count(fleet.database, notice.event.id) == clips.FOR_EVENT
    handling.shelve(watch, notice.event.id, 3600)
    play(3, "anomalous", 20)
    assert [(each.kind, each.event.topic) for each in posted(fleet)] == [("warning", "sound")]
    (point,) = scores.trend(fleet.database, watch.id, watch.status.time, 10**6)[-1:]
    assert fleet.database.rows("SELECT segments, shifted FROM hours")[0][:] == (103, 100) and point.shifted == 0


def test_a_real_shift_can_be_accepted_and_that_undone(fleet, watch):
    def louder(first, number):
        return [1.6 * take(seed) for seed in range(first, first + number)]

    assert hear(watch, louder(100, 30)) == "warning"
    (event,) = events.latest(fleet.database)
    assert event.topic == "shift" and "4 dB louder" in event.text
    teaching.mark_normal(watch, event.id, audio=True)
    assert hear(watch, louder(130, 30)) == "healthy"
    assert hear(watch, [1.6 * each for each in faulty(6)]) == "alarm"
    going_back.undo_normal(watch, event.id)
    assert fleet.overview("pump-1").open == ["alarm", "warning"]
    assert events.get(fleet.database, event.id).ended is None


def test_a_lasting_disturbance_says_that_the_machine_cannot_be_heard(fleet, play):
    assert play(5, "disturbed") == "healthy"
    assert play(40, "disturbed") == "disturbed"
    assert play(10, "normal") == "healthy"
    began, ended = posted(fleet)
    assert (began.kind, ended.change) == ("disturbed", "ended") and "cannot be heard" in began.text


def test_a_routine_stop_is_a_state_and_a_long_one_an_event_too(fleet, watch, play):
    judge = watch.judge
    watch.models.judge = Judge(judge.model, judge.name, replace(judge.rules, longest_stop=60))
    for _ in range(3):
        assert (play(10, "normal"), play(30, "stopped")) == ("healthy", "stopped")
    assert not events.latest(fleet.database) and not posted(fleet)
    assert [each.state for each in scores.states(fleet.database, watch.id, 9)] == ["stopped", "healthy"] * 3
    play(30, "stopped")
    (notice,) = posted(fleet)
    assert (notice.kind, notice.event.began) == ("stopped", START + timedelta(seconds=180))


def test_no_audio_is_kept_of_talk(fleet, watch, play):
    assert play(8, "anomalous", 20, talk=True) == "alarm"
    fleet._draw_events()
    (event,) = events.latest(fleet.database)
    assert not fleet.database.value("SELECT count(*) FROM clips") and not events.card(fleet.database, event.id)
    assert event.explanation
    play(1, "anomalous", 20)
    fleet._draw_events()
    assert clips.lead(fleet.database, event.id, "pump").time == START + timedelta(seconds=16)
    assert "<audio" in events.card(fleet.database, event.id)


def test_a_restart_does_not_reset_the_wait_for_data(tmp_path, pump_model, monkeypatch):
    clock = [time.time()]
    monkeypatch.setattr(time, "time", lambda: clock[0])
    for hours, state in ((0, "healthy"), (1.5, "healthy"), (1.5, "no_data"), (1, "no_data")):
        clock[0] += 3600 * hours
        with fleet_in(tmp_path, pump_model) as fleet:
            hear(watch := only(fleet), healthy(1) if not hours else [])
            watch.check_source()
            assert watch.status.state == state
    with fleet_in(tmp_path, pump_model) as fleet:
        judged(only(fleet), [Row("old.wav", "", 0, 2, 0, 0, "normal", time=START)])
        (event,) = events.latest(fleet.database)
    assert (event.ended - event.began).total_seconds() == pytest.approx(4 * 3600, abs=1)


def test_files_that_wait_at_a_start_are_no_silence(tmp_path, pump_model):
    with fleet_in(tmp_path, pump_model) as fleet:
        watch = only(fleet)
        watch.source.last_sound -= 10**5
        watch.source.allow_start(60)
        watch.check_source()
        assert not events.latest(fleet.database)
        fleet.folders["pump-1"].poll()  # which finds none
        watch.check_source()
        assert fleet.overview("pump-1").open == ["no_data"]


def test_a_warning_stays_in_view_through_a_sensor_fault_and_silence(fleet, watch):
    hear(watch, faulty(3) + [np.zeros(32_000, np.float32)] * 3)
    watch.source.last_sound -= 10**5
    watch.check_source()
    overview = fleet.overview("pump-1")
    assert (overview.state, overview.worst) == ("no_data", "warning")
    assert overview.open == ["warning", "sensor_fault", "no_data"]
