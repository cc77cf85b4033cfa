import html
import json
import re
from datetime import datetime

import httpx
import pytest
from browser import phone
from monitor.rig import only

from offkey.model.rows import Row
from offkey.monitor.history import events, scores
from offkey.monitor.serve import serving
from offkey.monitor.units import DAY, HOUR
from offkey.monitor.web.trend import Window, event_trend, latest_trend

expect = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed").expect

START = 1_800_000_000  # on the hour


def fill(fleet, scored, alarm=None):
    """`scored` gives each score by its seconds after `START`, and `alarm` is when one began and ended."""
    database = fleet.database
    with only(fleet).journal.changing() as status:
        for after, score in scored.items():
            row = Row("", "", 0, 2, score, 0, "anomalous" if score > 1 else "normal")
            scores.add(database, 1, row, START + after, -30, None)
        status.time = START + max(scored)
    if alarm:
        times = {"began": START + alarm[0], "ended": alarm[1] and START + alarm[1]}
        return events.get(database, database.insert("events", machine=1, stored=0, kind="alarm", text="Loud.", **times))


def readings(chart):
    return json.loads(html.unescape(re.search(r'data-readings="([^"]*)"', chart)[1]))


def local(after):
    return f"{datetime.fromtimestamp(START + after).astimezone():%Y-%m-%d %H:%M:%S %Z}"


@pytest.mark.parametrize("step", [10, 2 * HOUR + 7, DAY + 7, 30 * DAY])
@pytest.mark.parametrize("is_open", [True, False])
def test_an_events_trend_shows_its_start_and_what_came_before(fleet, watch, step, is_open):
    event = fill(
        fleet, {n * step: 0.25 if n < 20 else 3 for n in range(26)}, (20 * step, None if is_open else 25 * step)
    )
    chart = event_trend(watch, event)
    places = {text: place for place, text in readings(chart)}
    assert f"{local(10 * step)}: score 0.25, normal" in places
    first = places[f"{local(20 * step)}: score 3.00, anomalous"]
    assert float(re.search(r"left: ([\d.]+)%", chart)[1]) == pytest.approx(100 * first, abs=0.02)


def test_scores_that_have_expired_are_drawn_from_their_hourly_sums(fleet, watch):
    fill(fleet, {hour * HOUR: hour / 40 for hour in (*range(30), *range(60, 70))})
    fleet.database.change("DELETE FROM scores WHERE time < ?", START + 65 * HOUR)
    chart = latest_trend(watch, 7 * DAY)
    assert "mean above the threshold" in chart
    assert re.search(r'class="line" d="([^"]*)"', chart)[1].count("M") == 2  # the gap is left open
    zoomed = latest_trend(watch, DAY, Window(START + 3.5 * HOUR, START + 6.5 * HOUR))
    assert readings(zoomed)[0][1] == f"{local(4 * HOUR)}: mean score 0.10, from 0.10 to 0.10 in 1 segment"


def test_the_readout_of_many_scores_hides_no_peak(fleet, watch):
    fill(fleet, {10 * n: 9 if n == 777 else 0 for n in range(2000)})
    found = [text for _, text in readings(latest_trend(watch, DAY))]
    assert len(found) <= 360 and sum("to 9.00" in text and "1 anomalous" in text for text in found) == 1


def test_any_zoom_gives_a_chart_or_a_plain_refusal(fleet):
    fill(fleet, {0: 0})
    with serving(fleet) as address, httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
        for query, status in {
            "from=86400&to=32500000000": 200,
            "from=86400&to=86400": 200,
            "from=32500000000&to=32500000000": 200,
            "from=99999": 422,
            "from=99999&to=99998": 422,
            "from=nan&to=1e99": 422,
        }.items():
            assert client.get(f"/machines/pump-1?{query}").status_code == status


def test_an_engineer_reads_and_zooms_a_trend(fleet, page):
    fill(fleet, {60 * n: 4 if 100 <= n < 110 else n / 1000 for n in range(201)}, (6000, 6600))
    with serving(fleet) as address:
        page.goto(f"{address}/machines/pump-1")
        area, readout = page.locator("#trend-area"), page.locator("#readout")

        def minutes_shown():
            return (float(area.get_attribute("data-to")) - float(area.get_attribute("data-from"))) / 60

        def changing_the_chart(action):
            before = area.get_attribute("data-from")
            action()
            expect(area).not_to_have_attribute("data-from", before)

        area.press("Home")
        area.press("ArrowRight")
        page.evaluate("async () => (await import('/static/live.js')).refresh()")
        expect(readout).to_have_text(f"{local(60)}: score 0.00, normal")
        expect(area).to_be_focused()

        area.scroll_into_view_if_needed()
        box = area.bounding_box()
        assert box == pytest.approx(page.locator("#trend .frame").bounding_box(), abs=1.5)
        page.mouse.move(box["x"] + 0.4 * box["width"], box["y"] + 50)
        page.mouse.down()
        page.mouse.move(box["x"] + 0.6 * box["width"], box["y"] + 50)
        changing_the_chart(page.mouse.up)
        assert minutes_shown() == pytest.approx(42, abs=1)

        zoom_out = page.get_by_role("link", name="Zoom out")
        changing_the_chart(lambda: zoom_out.press("Enter"))
        assert minutes_shown() == pytest.approx(127, abs=3)
        expect(zoom_out).to_be_focused()
        changing_the_chart(page.go_back)
        assert minutes_shown() == pytest.approx(42, abs=1)

        area.click(position={"x": 0.6 * box["width"], "y": 50})
        expect(readout).to_contain_text("score 4.00, anomalous")
        readout.get_by_role("link", name=f"Alarm since {local(6000)}").click()
        expect(page.locator("#event")).to_contain_text("Ended")


def test_a_finger_reads_and_zooms_a_trend(fleet, browser):
    fill(fleet, {60 * n: 0.5 for n in range(201)})
    with serving(fleet) as address, phone(browser, has_touch=True, is_mobile=True) as page:
        page.goto(f"{address}/machines/pump-1")
        page.locator("#trend-area").tap()
        expect(page.locator("#readout")).to_contain_text("score 0.50")
        box, screen = page.locator("#trend-area").bounding_box(), page.context.new_cdp_session(page)
        for kind, across in (("touchStart", [40]), ("touchMove", [90]), ("touchMove", [200]), ("touchEnd", [])):
            fingers = [{"x": box["x"] + each, "y": box["y"] + 60} for each in across]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        expect(page).to_have_url(re.compile(r"from=\d+&to=\d+"))
