from contextlib import ExitStack

import pytest
from browser import chromium
from monitor.rig import faulty, fleet_in, healthy, hear

from offkey.monitor.serve import serving

playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
expect = playwright.expect

TOKEN = "correct-horse-battery"


def test_an_engineer_on_a_phone_handles_an_alarm(tmp_path, pump_model):
    other = f"[[machines]]\nname = 'a fan'\nsource = 'incoming'\nmodel = '{pump_model}'"
    with (
        chromium() as browser,
        fleet_in(tmp_path, pump_model, web=f"token = '{TOKEN}'", machine=other) as fleet,
        ExitStack() as server,
    ):
        address = server.enter_context(serving(fleet))
        fleet.start()
        for watch in fleet.watches.values():
            hear(watch, healthy(3))
        page, errors, requests = browser.new_page(viewport={"width": 360, "height": 700}), [], []
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
        page.on("request", lambda request: requests.append(request.url))
        page.on("dialog", lambda dialog: dialog.accept())

        def press(name):
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
            page.get_by_role("button", name=name).click()
            page.locator("body:not(.acting)").wait_for()

        page.goto(address)
        page.get_by_label("token").fill(TOKEN)
        press("Sign in")
        expect(page.locator(".machine").first).to_contain_text("a fan")

        hear(fleet.watches["pump-1"], faulty(12))  # the page is not loaded again
        expect(page.locator(".machine .name").first).to_have_text("pump-1 Alarm", use_inner_text=True)
        page.locator(".machine").first.click()
        page.get_by_role("link", name="Week").click()
        expect(page.locator("#trend svg.plot")).to_be_visible()
        page.get_by_role("link", name="See the event").click()
        expect(page.locator(".event-card")).to_contain_text("Hz")
        page.wait_for_function("() => document.querySelector('audio').duration > 1")

        press("Acknowledge")
        expect(page.locator("#handling")).to_contain_text("Acknowledged")

        page.goto(f"{address}/docs")
        expect(page.get_by_text("/api/test-alarm")).to_be_visible()
        assert errors == []
        assert all(url.startswith((address, "data:")) for url in requests)

        page.goto(f"{address}/events")
        server.close()
        expect(page.get_by_role("alert")).to_contain_text("No connection")
