"""One machine's life: events, actions and learning. The sound is handed over directly, so no test waits."""

import shutil

import numpy as np
import pytest
from monitor.rig import faulty, fleet_in, healthy, hear, only, told

import offkey
from offkey.datasets.simulator import Machine, record
from offkey.errors import OffkeyError
from offkey.monitor.actions import going_back, handling, teaching
from offkey.monitor.history import clips, events


def latest(watch):
    return events.latest(watch.database, watch.id)[0]


def test_a_fault_is_one_explained_event(fleet, watch):
    assert watch.status.state == "no_data"
    assert [hear(watch, sound) for sound in (healthy(3), faulty(3), faulty(30, 3))] == ["healthy", "warning", "alarm"]
    (event,) = events.latest(fleet.database)
    assert (event.kind, event.ended, event.explanation["kind"]) == ("alarm", None, "tone")
    assert event.peak > watch.judge.rules.alarm[0].level
    assert np.array_equal(clips.lead(fleet.database, event.id, "pump").samples, faulty(6)[-1])
    assert clips.count(fleet.database, event.id) == clips.FOR_EVENT
    assert hear(watch, healthy(6)) == "healthy"
    assert told(fleet) == [("warning", "began"), ("alarm", "escalated"), ("alarm", "ended")]


def test_sound_that_leads_to_no_event_is_not_kept(fleet, watch):
    hear(watch, faulty(1) + healthy(6) * 3)
    assert not fleet.database.value("SELECT count(*) FROM clips")


def test_stops_and_sensor_faults_have_their_own_events_and_end_no_alarm(fleet, watch):
    hear(watch, faulty(6))
    told(fleet)
    assert hear(watch, [each * 0.03 for each in healthy(20)]) == "stopped"
    assert fleet.overview(watch.name).worst == "alarm"
    assert hear(watch, [np.zeros(32_000, np.float32)] * 2) == "sensor_fault"
    assert "microphone" in latest(watch).text
    assert hear(watch, faulty(2)) == "alarm"
    assert sorted(told(fleet)) == [
        (kind, change) for kind in ("sensor_fault", "stopped") for change in ("began", "ended")
    ]


def test_silence_is_no_data_until_sound_comes(fleet, watch):
    hear(watch, healthy(1))
    watch.check_source()
    assert watch.status.state == "healthy"
    watch.source.last_sound -= 3 * 3600
    watch.check_source()
    assert watch.status.state == "no_data"
    assert hear(watch, healthy(1)) == "healthy"
    assert told(fleet) == [("no_data", "began"), ("no_data", "ended")]


def test_a_restart_keeps_the_alarm_and_the_evidence(tmp_path, pump_model):
    for sound, state in ((faulty(5), "warning"), (faulty(1), "alarm"), ([], "alarm")):
        with fleet_in(tmp_path, pump_model) as fleet:
            assert hear(only(fleet), sound) == state
            assert len(events.latest(fleet.database)) == 1


def test_an_alarm_breaks_through_a_shelved_warning(fleet, watch):
    hear(watch, faulty(3))
    handling.acknowledge(watch, latest(watch).id)
    handling.shelve(watch, latest(watch).id, 3600)
    hear(watch, faulty(3))
    assert (latest(watch).acknowledged, latest(watch).shelved_until) == (None, None)
    assert told(fleet)[-1] == ("alarm", "escalated")


@pytest.mark.parametrize("store_audio", ["true", "false"])
def test_this_was_normal_teaches_a_copy_and_can_be_undone(tmp_path, pump_model, store_audio):
    original, settings = pump_model.read_bytes(), {"top": f"[history]\nstore_audio = {store_audio}"}
    with fleet_in(tmp_path, pump_model, **settings) as fleet:
        hear(watch := only(fleet), faulty(16))
        teaching.mark_normal(watch, event := latest(watch).id, audio=store_audio == "true")
        assert latest(watch).ended
        assert ("<audio" in events.card(fleet.database, event)) == (store_audio == "true")
        assert bool(fleet.database.value("SELECT count(*) FROM main.clips")) == (store_audio == "true")
    with fleet_in(tmp_path, pump_model, **settings) as fleet:
        watch = only(fleet)
        assert hear(watch, faulty(10, 20)) == "healthy"
        going_back.undo_normal(watch, event)
        assert (watch.status.state, latest(watch).id, latest(watch).ended) == ("alarm", event, None)
        assert hear(watch, faulty(10, 20)) == "alarm"
    assert pump_model.read_bytes() == original


def test_changes_of_model_are_undone_in_order(watch):
    hear(watch, faulty(8))
    teaching.mark_normal(watch, first := latest(watch).id, audio=False)
    assert hear(watch, [record(Machine("valve"), seed, seconds=2) for seed in range(8)]) == "alarm"
    teaching.mark_normal(watch, latest(watch).id, audio=False)
    with pytest.raises(OffkeyError, match="undo the later changes first"):
        going_back.undo_normal(watch, first)
    going_back.revert(watch)
    going_back.undo_normal(watch, first)
    assert watch.judge.model is watch.models.versions.configured


def test_a_new_configured_model_replaces_the_monitors_own(tmp_path, pump, pump_model):
    model = shutil.copy(pump_model, tmp_path)
    with fleet_in(tmp_path, model) as fleet:
        hear(watch := only(fleet), faulty(8))
        teaching.mark_normal(watch, latest(watch).id, audio=False)
    offkey.train(pump / "healthy", false_alarm_rate=0.02).save(model)
    with fleet_in(tmp_path, model) as fleet:
        assert only(fleet).judge.model.manifest.false_alarm_rate == 0.02


def test_learning_again_keeps_the_earlier_model(tmp_path, pump_model):
    with fleet_in(tmp_path, pump_model, machine="learn_for = '40s'") as fleet:
        hear(watch := only(fleet), faulty(6))
        watch.learner.begin_again()
        assert watch.status.state == "learning" and latest(watch).ended
        assert hear(watch, faulty(30)) == "healthy"
        going_back.revert(watch)
        assert hear(watch, faulty(6)) == "alarm"
        with pytest.raises(OffkeyError, match="no earlier model"):
            going_back.revert(watch)


def test_a_mistyped_model_is_an_error_and_not_a_reason_to_learn(tmp_path):
    with pytest.raises(OffkeyError, match=r"does not exist: .*pmup\.offkey"), fleet_in(tmp_path, "pmup.offkey"):
        pass
