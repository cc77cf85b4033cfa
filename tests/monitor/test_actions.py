"""What people do about events and models, through the API."""

import io
import time
from contextlib import contextmanager

import av
import httpx
import numpy as np
import pytest
from monitor.rig import RATE, WEBHOOK, faulty, fleet_in, healthy, hear, only, posted, take, told

from offkey.datasets.simulator import Fault
from offkey.monitor.history import clips
from offkey.monitor.serve import serving

EVENT, MACHINE = "/api/events/1", "/api/machines/pump-1"
ANNA = {"by": "Anna", "note": "<b>checked</b> it"}


@contextmanager
def client_of(fleet):
    with serving(fleet) as address, httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
        yield client


@pytest.fixture
def api(fleet):
    with client_of(fleet) as client:
        yield client


def story(api, event=EVENT):
    return [each["change"] for each in api.get(f"{event}/log").json()]


def knocking(seeds, severity=0.9):
    return [take(seed, Fault("impacts", severity)) for seed in seeds]


def whistling(takes, share=1.0):
    """Within the band of the knocks, where an explanation lays a tone to those."""
    whistle = np.sin(2 * np.pi * 2500 * np.arange(2 * RATE) / RATE, dtype=np.float32)
    return [each + share * each.std() * whistle for each in takes]


def test_each_action_keeps_its_name_and_note(fleet, watch, api):
    hear(watch, faulty(8))
    posted(fleet)
    for method, path, more in (
        ("POST", "acknowledge", {}),
        ("POST", "shelve", {"duration": "1h"}),
        ("DELETE", "shelve", {}),
        ("POST", "note", {}),
        ("POST", "normal", {}),
        ("DELETE", "normal", {}),
        ("POST", "close", {"finding": "loose\nguard"}),
    ):
        assert api.request(method, f"{EVENT}/{path}", json=ANNA | more).status_code == 200
    signed = [each["change"] for each in api.get(f"{EVENT}/log").json() if ANNA.items() <= each.items()]
    assert signed == ["acknowledged", "shelved", "unshelved", "noted", "marked_normal", "undone", "closed"]
    assert "Found: loose guard." in api.get("/events/1").text
    event = api.get(EVENT).json()
    assert (event["acknowledged_by"], event["note"], event["finding"]) == ("Anna", ANNA["note"], "loose guard")
    assert event["ended"] and (posted(fleet)[0].by, watch.status.state) == ("Anna", "healthy")
    assert "&lt;b&gt;checked" in api.get("/events/1").text and "<b>checked" not in api.get("/machines/pump-1").text

    for path in ("relearn", "learning/stop"):
        api.post(f"{MACHINE}/{path}", json=ANNA)
    assert [each["by"] for each in api.get(f"{MACHINE}/log").json()] == ["Anna"] * 3
    for body in ({"nte": "x"}, {"note": "x" * 1001}, {"by": 7}):
        assert api.post(f"{EVENT}/acknowledge", json=body).status_code == 422
    assert (
        api.post(
            f"{EVENT}/note", content=rb'{"note": "\ud800"}', headers={"content-type": "application/json"}
        ).status_code
        == 422
    )
    assert hear(watch, faulty(6)) == "alarm"  # closing taught it nothing


@pytest.mark.parametrize(("finding", "is_a_name"), [("Dry seal", True), ("Nothing found", False)])
def test_what_was_found_is_named_when_the_sound_comes_back(watch, api, finding, is_a_name):
    hear(watch, faulty(8))
    for _ in range(2):
        api.post(f"{EVENT}/close", json={"finding": finding})
    assert hear(watch, faulty(6, 20)) == "alarm"
    assert (f"like {finding}" in api.get("/api/events/2").json()["text"]) == is_a_name
    assert len(api.get(f"{MACHINE}/models").json()) == 1 + is_a_name


def test_closing_does_not_make_a_dead_microphone_healthy(watch, api):
    hear(watch, [np.zeros(2 * RATE, np.float32)] * 4)
    event = api.post(f"{EVENT}/close", json={"finding": "cut cable"}).json()
    assert (event["finding"], event["ended"], watch.status.state) == ("cut cable", None, "sensor_fault")


def test_a_shelf_ends_with_its_event_and_withholds_no_later_one(fleet, watch, api):
    hear(watch, faulty(6))
    api.post(f"{EVENT}/acknowledge", json={"by": "Anna"})
    api.post(f"{EVENT}/shelve", json={"duration": "8h"})
    for path in ("/", "/machines/pump-1", "/events"):
        assert "Acknowledged by <bdi>Anna</bdi> · Shelved until" in " ".join(api.get(path).text.split())
    posted(fleet)
    hear(watch, healthy(6) + knocking(range(6)))
    assert told(fleet) == [("alarm", "ended"), ("warning", "began"), ("alarm", "escalated")]
    assert story(api)[-3:] == ["shelved", "unshelved", "ended"] and api.get(EVENT).json()["shelved_until"] is None
    assert api.post(f"{EVENT}/shelve", json={"duration": "8h"}).status_code == 409


def test_a_shelf_that_runs_out_is_logged_and_reminds(fleet, watch, api, monkeypatch):
    hear(watch, faulty(6))
    api.post(f"{EVENT}/shelve", json={"duration": "1h"})
    posted(fleet)
    later = time.time() + 3601
    monkeypatch.setattr(time, "time", lambda: later)
    fleet._keep_time()
    assert told(fleet) == [("alarm", "unshelved")] and story(api)[-1] == "unshelved"


def test_a_sound_that_built_up_is_learned_as_it_is_now(fleet, watch, api):
    build_up = [take(400 + step, Fault("impacts", 0.3 + step / 60)) for step in range(36)]
    assert hear(watch, build_up + knocking(range(440, 455))) == "alarm"
    (event,) = (f"/api/events/{each['id']}" for each in api.get("/api/events?open=true").json())
    assert fleet.database.value("SELECT count(*) FROM clips") == clips.FOR_EVENT
    assert api.post(f"{event}/normal").json()["ended"]
    assert "no longer alarms" in api.get(f"{event}/log").json()[-2]["detail"]
    assert hear(watch, knocking(range(460, 480))) == "healthy"
    assert hear(watch, faulty(6)) == "alarm"


def test_a_second_fault_is_shown_and_not_learned_unless_chosen(watch, api):
    hear(watch, knocking(range(440, 452)) + whistling(knocking(range(452, 460))))
    first, second = api.get(f"{EVENT}/sounds").json()
    assert (first["segments"], second["segments"], second["latest"]) == (12, 8, True)
    assert "2,500 Hz" in second["title"] and "tone" not in first["title"]
    mp3 = api.get(address := f"{EVENT}/sounds/{second['id']}/audio").content
    with av.open(io.BytesIO(mp3)) as sound:
        samples = np.hstack([frame.to_ndarray()[0] for frame in sound.decode()])
        loudest = np.abs(np.fft.rfft(samples)).argmax() * sound.streams.audio[0].rate / len(samples)
    assert loudest == pytest.approx(2500, abs=2)
    assert api.get(address, headers={"range": "bytes=0-1"}).content == mp3[:2]

    for kinds in ([], ["tone:7"], ["::"]):
        assert api.post(f"{EVENT}/normal", json={"kinds": kinds}).status_code == 409
    for _ in range(2):
        assert api.post(f"{EVENT}/normal").json()["ended"] is None
    assert len(api.get(f"{MACHINE}/models").json()) == 2
    assert hear(watch, whistling(knocking(range(460, 468)))) == "alarm"
    assert hear(watch, knocking(range(468, 474))) == "healthy"
    api.post(f"{EVENT}/normal", json={"kinds": [each["id"] for each in api.get(f"{EVENT}/sounds").json()]})
    assert hear(watch, whistling(knocking(range(474, 482)))) == "healthy"


def test_the_check_says_when_a_sound_may_alarm_again(watch, api):
    """The whistle doubles each time, so that no segment is like those before it."""
    hear(watch, [whistling([each], share=0.01 * 2**step)[0] for step, each in enumerate(healthy(9))])
    api.post(f"{EVENT}/normal")
    assert "may alarm again" in api.get(f"{EVENT}/log").json()[-2]["detail"]


def test_stop_learning_brings_back_the_alarm_and_undoes_nothing_else(tmp_path, pump_model):
    with fleet_in(tmp_path, pump_model, top=WEBHOOK) as fleet, client_of(fleet) as api:
        hear(only(fleet), faulty(8))
        api.post(f"{EVENT}/normal")
        hear(only(fleet), knocking(range(440, 448)))
        api.post("/api/events/2/acknowledge")
        for _ in range(2):
            assert api.post(f"{MACHINE}/relearn").json()["alarms_on"] is False
        hear(only(fleet), healthy(3))
        page = api.get("/machines/pump-1").text
        assert "Alarms are off" in page and "as configured" not in page and "score has been above" not in page
    with fleet_in(tmp_path, pump_model, top=WEBHOOK) as fleet, client_of(fleet) as api:
        posted(fleet)
        assert api.post(f"{MACHINE}/revert").json()["state"] == "alarm"
        assert told(fleet) == [("alarm", "reopened")]
        assert [api.post(f"{MACHINE}/{path}").status_code for path in ("revert", "learning/stop")] == [409, 200]
        (event,) = api.get("/api/events?open=true").json()
        assert event["id"] == 2 and event["acknowledged"] and api.get(EVENT).json()["marked_normal"]
        assert hear(only(fleet), faulty(8, 20)) == "healthy"


def test_going_back_names_the_model_and_can_be_redone(watch, api):
    def in_use():
        return [each["id"] for each in api.get(f"{MACHINE}/models").json() if each["in_use"]]

    hear(watch, faulty(8))
    api.post(f"{EVENT}/normal", json=ANNA)
    taught, configured = api.get(f"{MACHINE}/models").json()
    assert (taught["reason"], taught["event"], taught["by"], configured["reason"]) == (
        "marked_normal",
        1,
        "Anna",
        "configured",
    )
    for _ in range(2):
        assert api.post(f"{MACHINE}/revert", json={"model": 0}).json()["state"] == "alarm"
    assert in_use() == [0] and api.get(EVENT).json()["marked_normal"] is None
    assert api.post(f"{MACHINE}/revert", json={"model": taught["id"]}).json()["state"] == "healthy"
    assert in_use() == [taught["id"]] and api.get(EVENT).json()["marked_normal"]
    assert hear(watch, faulty(8, 20)) == "healthy"
    assert api.post(f"{MACHINE}/revert", json={"model": 99}).status_code == 409
