"""The dashboard behind a real proxy with TLS, and a source with a certificate of its own."""

import ssl
from functools import partial

import httpx
import numpy as np
import pytest
from browser import phone, press
from certificates import certificate
from monitor.rig import faulty, fleet_in, free_port, healthy, hear, nginx, only, until

import offkey
from offkey.datasets.simulator import write_wav
from offkey.monitor.history import scores
from offkey.monitor.serve import serving

expect = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed").expect

TOKEN = "correct-horse-battery"


@pytest.fixture
def tls_server(tmp_path):
    """Its address, its certificate, and a function that starts it with a `location`'s lines."""
    (own, _), port = certificate(tmp_path, "own"), free_port()
    return f"https://127.0.0.1:{port}", own, partial(nginx, port, own)


def test_the_dashboard_behind_a_proxy(tmp_path, pump_model, browser, tls_server):
    public, own, start = tls_server
    write_wav(upload := tmp_path / "today.wav", np.concatenate(healthy(3)))
    (too_large := tmp_path / "long.wav").write_bytes(bytes(300_000))
    with (
        fleet_in(tmp_path, pump_model, web=f"token = '{TOKEN}'\npublic_url = '{public}'") as fleet,
        serving(fleet) as address,
        phone(browser, ignore_https_errors=True) as page,
    ):
        hear(only(fleet), healthy(2) + faulty(6))
        with start(f"proxy_pass {address}; client_max_body_size 250k;"):
            page.goto(f"{fleet.outbox.dashboard}/events/1")  # as from a notice
            page.get_by_label("token").fill(TOKEN)
            page.get_by_role("button", name="Sign in").click()
            expect(page).to_have_url(f"{public}/events/1")
            assert [(each["secure"], each["httpOnly"]) for each in page.context.cookies()] == [(True, True)]
            press(page, "Acknowledge")
            expect(page.locator("#handling")).to_contain_text("Acknowledged")

            page.get_by_role("link", name="pump-1").click()
            for file, answer in ((upload, "Normal"), (too_large, "413")):
                page.get_by_label("Recording").set_input_files(file)
                page.get_by_role("button", name="Check it").click()
                expect(page.locator("#verdict")).to_contain_text(answer)

            trusting = ssl.create_default_context(cafile=own)
            with httpx.Client(base_url=public, verify=trusting, trust_env=False, timeout=60) as client:
                assert client.get("/api/machines").status_code == 401  # though the proxy comes from loopback
                client.headers["authorization"] = f"Bearer {TOKEN}"
                assert client.get("/api/machines").json()[0]["state"] == "alarm"
                assert client.post("/api/test-alarm", headers={"origin": "https://other.example"}).status_code == 403


def test_a_source_is_opened_with_its_own_certificate_and_not_without(tmp_path, pump_model, tls_server):
    public, own, start = tls_server
    write_wav(wav := tmp_path / "sound.wav", np.concatenate(healthy(1) + faulty(1)))
    other = f"[[machines]]\nname = 'wary'\nmodel = '{pump_model}'\nsource = '{public}/sound.wav?other'"
    settings = {"source": f"{public}/sound.wav", "machine": f"ca_file = '{own.name}'\n{other}"}
    with start(f"root {tmp_path};"), fleet_in(tmp_path, pump_model, **settings) as fleet:
        fleet.start()
        trusting = fleet.watches["pump-1"]
        until(lambda: trusting.status.segments_scored >= 2 and "certificate" in fleet.overview("wary").source_problem)
        heard = sorted(scores.latest(fleet.database, trusting.id, 1000), key=lambda each: each.id)
        assert [each.score for each in heard[:2]] == [row.score for row in offkey.load(pump_model).score(wav)]
        assert fleet.overview("wary").segments_scored == 0
