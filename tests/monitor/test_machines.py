"""Machines that are added, changed, paused and removed while the monitor runs."""

import json
import os
import queue
import shutil
import signal
import socket
import sys
import threading
from contextlib import contextmanager, suppress

import httpx
import numpy as np
import pytest
from monitor.rig import (
    RATE,
    WEBHOOK,
    faulty,
    fleet_in,
    free_port,
    healthy,
    hear,
    monitor_process,
    mosquitto,
    only,
    posted,
    started,
    subscribed,
    until,
    write_config,
)
from scipy.io import wavfile

import offkey
from offkey.audio.segments import resample
from offkey.datasets.simulator import write_wav
from offkey.errors import OffkeyError
from offkey.monitor import changes
from offkey.monitor.config import Machine
from offkey.monitor.config_file import read_config
from offkey.monitor.fleet import open_fleet
from offkey.monitor.history import events, scores
from offkey.monitor.serve import serving

CAMERA = "rtsp://admin:hunter2@127.0.0.1:9/live?key=hunter2"


@contextmanager
def served(fleet):
    """A client with the token that the monitor made."""
    with serving(fleet) as address:
        headers = {"authorization": f"Bearer {(fleet.config.data_dir / 'token').read_text().strip()}"}
        with httpx.Client(base_url=address, headers=headers, timeout=60, trust_env=False) as client:
            yield client


@pytest.fixture(scope="module")
def plant(tmp_path_factory, pump_model):
    """Its tests add and remove nothing."""
    folder = tmp_path_factory.mktemp("plant")
    (folder / "way-out").symlink_to(tmp_path_factory.mktemp("outside"))
    (folder / "notes.txt").write_text("not a model")
    with fleet_in(folder, pump_model) as fleet, served(fleet) as client:
        yield folder, client


def settings_in(config):
    with open_fleet(read_config(config)) as fleet:
        return {name: watch.settings for name, watch in fleet.watches.items()}


def test_a_machine_is_added_paused_and_removed_beside_another(tmp_path, pump_model):
    shutil.copy(pump_model, tmp_path / "own.offkey")
    keys = {"name": "b/2", "source": "b", "model": "own.offkey", "settle": "0.05s"}
    write_wav(tmp_path / "b" / "1.wav", np.concatenate(faulty(8)))
    with fleet_in(tmp_path, pump_model, top=WEBHOOK) as fleet, served(fleet) as client:
        first = only(fleet)
        fleet.inputs.start()
        assert client.post("/api/machines", json=keys).status_code == 201
        until(lambda: fleet.overview("b/2").segments_scored == 8)
        assert fleet.overview("b/2").state == "alarm"

        reader = fleet.inputs._jobs["b/2"]
        paused = client.patch("/api/machines/b%2F2", json={"paused": True}).json()
        assert (paused["state"], paused["open"], paused["score"]) == ("paused", ["alarm"], None)
        write_wav(tmp_path / "b" / "2.wav", np.concatenate(faulty(2)))
        until(lambda: not reader.is_alive())
        assert fleet.overview("b/2").segments_scored == 8
        client.patch("/api/machines/b%2F2", json={"paused": False, "false_alarms_per_month": 2})
        until(lambda: fleet.overview("b/2").segments_scored == 10)
        assert (fleet.overview("b/2").state, fleet.watches["b/2"].models.alarms.false_alarms_per_month) == ("alarm", 2)

        assert client.delete("/api/machines/b%2F2").status_code == 204
        assert client.get("/api/machines/b%2F2").status_code == 404
        (event,) = client.get("/api/events").json()
        assert event["ended"] and client.get(f"/events/{event['id']}").status_code == 200
        assert "its machine was removed" in posted(fleet)[-1].text
        back = client.post("/api/machines", json=keys).json()
        assert (back["segments_scored"], back["open"]) == (10, [])
        assert fleet.watches["pump-1"] is first and not fleet.troubles()


def test_a_paused_machine_raises_no_no_data_and_waits_afresh(tmp_path, pump_model):
    with fleet_in(tmp_path, pump_model) as fleet:
        (watch := only(fleet)).source.last_sound -= 10**5
        watch.check_source()
        assert watch.status.open_kinds == ["no_data"]
        changes.change(fleet, "pump-1", {"paused": True})
        watch.source.last_sound -= 10**5
        watch.check_source()
        assert watch.status.open_kinds == []
    with fleet_in(tmp_path, pump_model) as fleet:
        assert only(fleet).status.state == "paused" and not fleet.folders
        only(fleet).source.last_sound -= 10**5
        changes.change(fleet, "pump-1", {"paused": None}).check_source()
        assert only(fleet).status.open_kinds == [] and fleet.folders
        assert len(events.latest(fleet.database)) == 1


def test_a_replaced_watch_stores_nothing_more(tmp_path, pump_model):
    with fleet_in(tmp_path, pump_model) as fleet:
        hear(old := only(fleet), healthy(2))
        hear(changes.change(fleet, "pump-1", {"no_data_after": "1h"}), healthy(1))
        with pytest.raises(OffkeyError, match="changed or removed"):
            hear(old, healthy(1))
        assert only(fleet).status.segments_scored == len(scores.latest(fleet.database, old.id, 9, None)) == 3


def test_changes_outlive_a_restart_until_the_file_says_otherwise(tmp_path):
    def configured(first="", second=""):
        return write_config(tmp_path, machine=f"{first}\n[[machines]]\nname = 'fan'\nsource = 'fan'\n{second}")

    config = configured("channel = 1")
    text = config.read_text()
    with open_fleet(read_config(config)) as fleet:
        changes.change(fleet, "pump-1", {"channel": 2, "no_data_after": "1h", "settle": None})
        changes.add(fleet, {"name": "camera", "source": CAMERA})
        changes.remove(fleet, "fan")
    assert config.read_text() == text
    assert os.name == "nt" or (tmp_path / "history" / "machines.json").stat().st_mode & 0o077 == 0
    pump, camera = settings_in(config).values()
    assert (pump.channel, pump.no_data_after, pump.settle, camera.source) == (2, 3600, 3, CAMERA)

    found = settings_in(configured("channel = 3", "channel = 1\n[[machines]]\nname = 'camera'\nsource = 'c'"))
    assert (found["pump-1"].channel, found["pump-1"].no_data_after) == (3, 3600)
    assert (found["fan"].channel, found["camera"].source) == (1, tmp_path / "c")
    found = settings_in(configured("channel = 1"))  # what the file has overruled stays gone
    assert (list(found), found["pump-1"].channel) == (["pump-1", "fan"], 1)


@pytest.mark.parametrize(
    ("keys", "status", "words"),
    [
        ({"name": "PUMP-1"}, 409, "already a machine named 'pump-1'"),
        ({"source": None}, 422, "needs a source"),
        ({"sorce": "a"}, 422, "did you mean 'source'"),
        ({"learn_for": 5}, 422, "learn_for: 5 needs a number and a unit"),
        ({"name": "\ud800"}, 422, "broken text"),
        ({"source": ["a"]}, 422, "source: needs some text"),
        ({"source": "../elsewhere"}, 422, "must lie under"),
        ({"source": "way-out/a"}, 422, "must lie under"),
        ({"Source ": "~", "source": None}, 422, "given twice"),
        ({"model": "../other.offkey"}, 422, "model: it must lie under"),
        ({"source": "https://127.0.0.1:9", "ca_file": "../no.pem"}, 422, "ca_file: it must lie under"),
        ({"source": "history/learning"}, 422, "lies in data_dir"),
        ({"source": "."}, 422, "data_dir lies in the folder"),
        ({"source": "alsa:file:FILE=out.raw"}, 422, "name a sound card"),
        ({"source": "ftp://me:hunter2@127.0.0.1"}, 422, "starts with one of"),
        ({"model": "typo.offkey"}, 422, "does not exist"),
        ({"model": "notes.txt"}, 409, "not an offkey model"),
        ({"channel": 1, "room_channel": 1}, 422, "cannot be both"),
    ],
)
def test_a_wrong_machine_is_refused_and_leaves_nothing(plant, keys, status, words):
    folder, client = plant
    body = json.dumps({"name": "new", "source": "new"} | keys)
    answer = client.post("/api/machines", content=body, headers={"content-type": "application/json"})
    assert (answer.status_code, words in answer.json()["detail"]) == (status, True), answer.text
    assert "hunter2" not in answer.text
    assert len(client.get("/api/machines").json()) == 1 and not (folder / "history" / "machines.json").exists()


def test_a_machine_keeps_its_name(plant):
    assert "keeps its name" in plant[1].patch("/api/machines/pump-1", json={"name": "other"}).text


def test_listed_roots_are_within_reach_and_the_file_has_no_limits(tmp_path):
    with fleet_in(tmp_path / "plant", source="../anywhere", alarms="roots = ['../share']") as fleet:
        assert changes.add(fleet, {"name": "a", "source": str(tmp_path / "share" / "a")})
        assert changes.change(fleet, "pump-1", {"channel": 1})
        with pytest.raises(OffkeyError, match="must lie under"):
            changes.add(fleet, {"name": "b", "source": str(tmp_path / "share-not")})


def test_a_password_is_never_shown_and_survives_being_sent_back_hidden(tmp_path, caplog):
    caplog.set_level("INFO")
    with fleet_in(tmp_path) as fleet, served(fleet) as client:
        answers = [client.post("/api/machines", json={"name": "camera", "source": CAMERA})]
        answers += [client.get(each) for each in ("/", "/settings/camera", "/api/machines/camera/settings")]
        assert answers[-1].json() == {"name": "camera", "source": "rtsp://127.0.0.1:9/…"}
        answers.append(client.patch("/api/machines/camera", json=answers[-1].json() | {"channel": 1}))
        assert all(each.is_success and "hunter2" not in each.text for each in answers)
        assert (fleet.watches["camera"].settings.source, fleet.watches["camera"].channel) == (CAMERA, 1)
    assert "added" in caplog.text and "hunter2" not in caplog.text


def tone(amplitude, rate=RATE):
    noise = np.random.default_rng(0).normal(0, 0.002, 4 * rate)
    return amplitude * np.sin(2 * np.pi * 437.3 * np.arange(4 * rate) / rate) + noise


def tried(plant, name, samples, rate=RATE, **keys):
    folder, client = plant
    (folder / name).mkdir()
    wavfile.write(folder / name / "a.wav", rate, (samples.clip(-1, 1) * 32767).astype("<i2"))
    (folder / name / "still-being-written.wav").touch()
    return client.post("/api/try-source", json={"source": name, **keys}).json()


def test_a_trial_measures_level_clipping_and_bandwidth(plant):
    found = tried(plant, "fit", np.column_stack([tone(0.01), tone(0.1)]), channel=1)
    assert (found["file"], found["seconds"], found["bandwidth"], found["advice"]) == ("a.wav", 3, 8000, [])
    assert (found["level"], found["clipped"]) == (pytest.approx(20 * np.log10(0.1 / 2**0.5), abs=0.1), 0)
    assert found["channel_levels"] == pytest.approx([-42.7, -23], abs=0.1) and "<svg" in found["spectrogram"]

    found = tried(plant, "clipped", tone(2.0))  # a sine is above half of its peak for two thirds of the time
    assert found["clipped"] == pytest.approx(2 / 3, abs=0.03) and "lower the gain" in found["advice"][0]
    found = tried(plant, "narrow", resample(resample(healthy(1)[0], RATE, 8000), 8000, 48_000), 48_000)
    assert found["bandwidth"] == pytest.approx(4000, rel=0.1) and "reaches only" in found["advice"][-1]
    assert "channel 1 has sound" in tried(plant, "left", np.column_stack([0 * tone(0), tone(0.1)]))["advice"][0]
    assert "has no channel 2" in tried(plant, "mono", tone(0.1), channel=2)["detail"]


def test_a_trial_reads_a_loggers_table(plant):
    folder, client = plant
    (folder / "logger").mkdir()
    shaking = 20 * np.sin(2 * np.pi * 23.7 * np.arange(3000) / 400) + np.random.default_rng(0).normal(size=3000)
    np.savetxt(
        folder / "logger" / "a.csv", np.column_stack([0 * shaking, shaking]), "%.4f", ",", header="x,y", comments=""
    )
    found = client.post("/api/try-source", json={"source": "logger", "input_rate": 400, "channel": "y"}).json()
    assert (found["unit"], found["level"], found["advice"]) == ("dB", pytest.approx(23, abs=0.2), [])


def test_the_form_has_a_field_for_every_key(plant):
    form = plant[1].get("/add").text
    assert [key for key in Machine.model_fields if f'name="{key}"' not in form] == ["paused"]


def test_a_trial_names_why_it_fails(plant):
    for source, words in (("incoming", "no recordings yet"), ("missing", "cannot read"), ("..", "must lie under")):
        assert words in plant[1].post("/api/try-source", json={"source": source}).json()["detail"]
    answer = plant[1].post("/api/try-source", json={"source": f"rtsp://me:hunter2@127.0.0.1:{free_port()}/a"})
    assert "cannot open it" in answer.text and "hunter2" not in answer.text


@contextmanager
def stereo_stream():
    """Give its address, and a queue for its samples. It takes one connection only."""
    blocks = queue.Queue()

    def serve():
        with suppress(OSError), listener.accept()[0] as peer:
            listener.close()
            peer.sendall(b".snd" + np.array([24, 2**32 - 1, 6, RATE, 2], ">u4").tobytes())  # endless float32
            for samples in iter(lambda: blocks.get(), ""):
                peer.sendall(samples)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        try:
            yield (
                f"tcp://127.0.0.1:{listener.getsockname()[1]}",
                lambda takes: blocks.put(np.repeat(np.concatenate(takes), 2).astype(">f4").tobytes()),
            )
        finally:
            blocks.put("")


def test_machines_join_try_and_leave_a_stream_while_another_loses_no_sample(tmp_path, pump_model):
    shutil.copy(pump_model, tmp_path / "own.offkey")
    takes = healthy(17)
    with stereo_stream() as (address, send), fleet_in(tmp_path, pump_model, source=address) as fleet:
        first = only(fleet)
        fleet.start()
        send(takes[:6])
        until(lambda: first.status.segments_scored >= 5)
        second = changes.add(fleet, {"name": "right", "source": address, "channel": 1, "model": "own.offkey"})
        stream = fleet.inputs.stream_of(first.settings)
        with stream.tapped() as tap:
            send(takes[6:11])
            until(lambda: second.status.segments_scored >= 4)
            assert next(tap.blocks()).shape[0] == 2
        changes.remove(fleet, "right")
        send(takes[11:])
        until(lambda: first.status.segments_scored >= 16)
        heard = [each.score for each in reversed(scores.latest(fleet.database, first.id, 99, None))]
        listener = fleet.inputs._streams.copy().popitem()[1][1]
        changes.remove(fleet, "pump-1")
        send(takes[:1])
        until(lambda: not listener.is_alive())
    expected = [row.score for row in offkey.load(pump_model).score(takes[:16], sample_rate=RATE)]
    assert heard[:16] == pytest.approx(expected, abs=1e-3)


def test_a_reload_takes_over_alarms_models_and_outputs_and_leaves_the_rest_alone(tmp_path, pump_model):
    def reloaded(**settings):
        return changes.reload(fleet, read_config(write_config(tmp_path, model, machine=other, **settings)))

    model, port = shutil.copy(pump_model, tmp_path / "own.offkey"), free_port()
    other = "[[machines]]\nname = 'fan'\nsource = 'incoming'"
    with mosquitto(port), subscribed(port) as messages, fleet_in(tmp_path, model, machine=other) as fleet:
        fleet.start()
        before = fleet.watches
        assert reloaded(top=f"[mqtt]\nurl = 'mqtt://127.0.0.1:{port}'\n[history]\nstore_audio = false") == [
            "store_audio"
        ]
        assert fleet.watches == before and fleet.config.history.store_audio
        until(lambda: any(topic == "offkey/fan/state" for topic, *_ in messages))
        changes.remove(fleet, "fan")
        until(lambda: ("offkey/fan/state", "", False) in messages)

        offkey.load(model).update(faulty(3), sample_rate=RATE).save(model)
        assert reloaded() == [] and not fleet.couriers
        until(lambda: ("offkey/status", "offline", False) in messages)
        assert only(fleet).judge.model.manifest == offkey.load(model).manifest != before["pump-1"].judge.model.manifest
        reloaded(alarms="[alarms]\nclear_after = '1h'")
        assert only(fleet).models.alarms.clear_after == 3600


def test_a_reload_never_takes_the_token_from_a_port_that_stays_open(tmp_path):
    with fleet_in(tmp_path, web=f"host = '0.0.0.0'\ntoken = '{'t' * 16}'") as fleet:  # it is not served
        assert changes.reload(fleet, read_config(write_config(tmp_path))) == ["[web]"]
        assert fleet.config.web.token


@pytest.mark.skipif(os.name == "nt", reason="it needs POSIX signals")
def test_sighup_reloads_the_file_and_survives_an_error_in_it(tmp_path):
    config = write_config(tmp_path)
    with monitor_process(config) as (process, client, log):
        write_config(tmp_path, machine="[[machines]]\nname = 'fan'\nsorce = 'fan'")
        process.send_signal(signal.SIGHUP)
        until(lambda: "goes on as before" in log.read_text() and "did you mean 'source'" in log.read_text())
        write_config(tmp_path, name="fan")
        process.send_signal(signal.SIGHUP)
        until(lambda: "Reloaded" in log.read_text())
        assert [each["name"] for each in client.get("/api/machines").json()] == ["fan"]


def test_an_engineer_sets_up_an_empty_plant_from_a_phone(tmp_path, page):
    from playwright.sync_api import expect

    def press(name):
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        page.get_by_role("button", name=name).click()

    expect.set_options(timeout=60_000)
    write_wav(tmp_path / "pump" / "1.wav", np.concatenate(healthy(2)))
    command = [sys.executable, "-m", "offkey", "monitor", "--port", "0"]
    with started(command, tmp_path, cwd=tmp_path) as (_, client, log):
        page.goto(str(client.base_url))
        expect(page.get_by_role("heading", level=1)).to_have_text("No machines yet")
        page.get_by_role("link", name="Add a machine").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
        page.goto(log.read_text().partition("this link: ")[2].split()[0])
        assert "token" not in page.url
        page.get_by_role("link", name="Add a machine").click()

        page.get_by_label("Name", exact=True).fill("<b>pump</b> 1/2")
        page.get_by_label("Source").fill("pmup")
        press("Try the source first")
        expect(page.locator("#verdict")).to_contain_text("Cannot read the folder")
        expect(page.locator("#save")).to_have_text("Add the machine anyway")
        page.get_by_label("Source").fill("pump")
        press("Try the source first")
        expect(page.locator("#verdict")).to_contain_text("fit for use")
        expect(page.locator("#bandwidth")).to_have_text("8 kHz")
        expect(page.locator("#spectrogram svg").first).to_be_visible()
        assert client.get("/api/machines").json() == []

        page.get_by_text("Model and learning").click()
        page.get_by_label("Learn for").fill("2")
        press("Add the machine")
        expect(page.locator("#refusal")).to_contain_text("Learn for: '2' needs a number and a unit")
        expect(page.get_by_label("Learn for")).to_be_focused()
        page.get_by_label("Learn for").fill("2h")
        press("Add the machine")
        expect(page.get_by_role("heading", level=1)).to_have_text("<b>pump</b> 1/2")

        press("Sign out")
        page.locator(".machine").click()
        page.get_by_role("link", name="Settings").click()
        expect(page.get_by_label("Source")).not_to_be_editable()
        page.get_by_label("Learn for").fill("3h")
        press("Save")
        page.get_by_role("link", name="Settings").click()
        expect(page.get_by_label("Learn for")).to_have_value("3h")
        press("Pause")
        expect(page.locator("#pause")).to_have_text("Resume")
        assert client.get("/api/machines").json()[0]["state"] == "paused"
        page.locator("body:not(.acting)").wait_for()
        press("Remove")
        expect(page.get_by_role("heading", level=1)).to_have_text("No machines yet")
