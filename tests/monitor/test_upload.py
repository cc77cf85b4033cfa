import io

import httpx
import numpy as np
import pytest
import soundfile
from monitor.rig import RATE, faulty, fleet_in, healthy

import offkey
from offkey.monitor.serve import serving

expect = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed").expect


@pytest.fixture(scope="module")
def client(tmp_path_factory, pump_model):
    settings = {"web": "max_upload = '1MB'", "machine": "[[machines]]\nname = 'new'\nsource = 'incoming'"}
    with (
        fleet_in(tmp_path_factory.mktemp("upload"), pump_model, **settings) as fleet,
        serving(fleet) as address,
        httpx.Client(base_url=address, timeout=60, trust_env=False) as client,
    ):
        yield client


def wav(takes):
    soundfile.write(file := io.BytesIO(), np.concatenate(takes), RATE, format="WAV")
    return file.getvalue()


def judged(client, takes):
    return client.post("/api/machines/pump-1/verdict", files={"file": ("today.wav", wav(takes))}).json()


def test_the_explanation_is_that_of_the_worst_segment(client, pump_model, tmp_path):
    (path := tmp_path / "today.wav").write_bytes(wav(takes := healthy(4) + faulty(8)))
    worst = max(offkey.load(pump_model).score(path), key=lambda row: row.score)
    explanation = judged(client, takes)["explanation"]
    assert [explanation[key] for key in ("file", "machine", "start", "kind")] == [
        "today.wav",
        "pump-1",
        worst.start,
        "tone",
    ]
    assert "Hz" in explanation["text"]


@pytest.mark.parametrize(
    ("gain", "outcome", "state"),
    [
        (1, "normal", "normal"),
        (1.6, "shifted", "shifted"),
        (0.03, "stopped", "stopped"),
        (0, "sensor_fault", "sensor_fault"),
    ],
)
def test_the_explained_segment_is_the_cause_of_the_verdict(client, gain, outcome, state):
    found = judged(client, healthy(2) + [gain * each for each in healthy(8)])
    assert (found["outcome"], found["explanation"]["state"]) == (outcome, state)


def test_too_brief_a_sound_is_not_called_normal(client):
    assert judged(client, [healthy(1)[0][:100]])["outcome"] == "unjudged"


def test_an_engineer_checks_recordings_on_the_machines_page(client, page):
    def check(name, content):
        page.get_by_label("Recording").set_input_files({"name": name, "mimeType": "audio/wav", "buffer": content})
        page.get_by_role("button", name="Check it").click()
        return expect(page.locator("#verdict"))

    page.goto(f"{client.base_url}/machines/pump-1")
    check("<b>today.wav", wav(healthy(4) + faulty(8))).to_contain_text("Changed <b>today.wav")
    expect(page.locator("#verdict")).to_contain_text("would have raised: alarm (from 8 s)")
    expect(page.locator("#verdict .event-text")).to_contain_text("Hz")
    page.wait_for_function("() => document.querySelector('#verdict audio').duration > 1")
    check("notes.txt", b"no sound").to_contain_text("Cannot read the upload")
    check("long.wav", bytes(2_000_000)).to_contain_text("larger than the limit, 1 MB")
    assert client.get("/api/events").json() == []

    page.goto(f"{client.base_url}/machines/new")
    check("today.wav", wav(healthy(1))).to_contain_text("has no model yet")
