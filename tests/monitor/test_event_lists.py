import csv
import io
import re
import time
from datetime import UTC, datetime

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from monitor.rig import fleet_in

from offkey.monitor.history import search
from offkey.monitor.history.database import Database
from offkey.monitor.history.search import Search
from offkey.monitor.serve import serving

expect = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed").expect

MARCH = datetime(2026, 3, 1, tzinfo=UTC).timestamp()
HOUR = 3600
REMOVED = '=Kühler, "alt"'


def store(database, machine, kind, began, ended, text="Something."):
    return database.insert(
        "events", machine=machine, stored=time.time(), kind=kind, began=began, ended=ended, text=text
    )


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """In Berlin. Events 1 and 2 are open and old. The 120 others were stored in the reverse of their order in time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "Europe/Berlin")
        time.tzset()
        with (
            fleet_in(tmp_path_factory.mktemp("lists")) as fleet,
            serving(fleet) as address,
            httpx.Client(base_url=address, timeout=60, trust_env=False) as client,
        ):
            removed = fleet.database.insert("machines", name=REMOVED, status="{}")
            store(fleet.database, 1, "alarm", MARCH - 900 * HOUR, None)
            store(fleet.database, 1, "warning", MARCH - 800 * HOUR, None)
            for hour in reversed(range(120)):
                machine, kind = (1, "stopped") if hour % 2 else (removed, "alarm")
                store(fleet.database, machine, kind, MARCH + hour * HOUR, MARCH + hour * HOUR + 600, "+5 dB,\nlouder")
            yield client
    time.tzset()


def listed(page):
    return [int(each) for each in re.findall(r'id="listed-(\d+)"', page)]


def test_the_page_has_the_open_events_first_and_leads_to_every_older_one(client):
    found, address = [], "/events"
    while address:
        page = client.get(address).text
        found += listed(page)
        address = (older := re.search(r'id="older"[^>]* href="([^"]*)"', page)) and older[1]
    assert found == list(range(1, 123))


def test_days_are_those_of_the_monitors_zone(client):
    found = client.get("/api/events?since=2026-03-02&until=2026-03-02&kind=stopped").json()
    assert [found[0]["began"], found[-1]["began"], len(found)] == ["2026-03-02T21:00:00Z", "2026-03-01T23:00:00Z", 12]
    assert "2026-03-02 00:00:00 CET" in client.get("/events?until=2026-03-02&machine=&kind=&since=").text


def test_the_export_holds_all_that_match_as_text(client, monkeypatch):
    monkeypatch.setattr(search, "_BATCH", 7)
    rows = list(csv.DictReader(io.StringIO(client.get("/api/events.csv").content.decode("utf-8-sig"))))
    assert [int(row["id"]) for row in rows] == [2, 1, *range(3, 123)]
    assert rows[0]["ended"] == ""
    last = [rows[-1][column] for column in ("machine", "began", "text")]
    assert last == [f"'{REMOVED}", "2026-03-01 01:00:00+01:00", "'+5 dB,\nlouder"]
    assert client.get("/api/events.csv?open=true").text.count("\r\n") == 3


@pytest.mark.parametrize(
    ("query", "status", "cause"),
    [
        ("machine=nobody", 404, "no machine is named"),
        ("kind=bad", 422, "kind"),
        ("since=yesterday", 422, "since"),
        ("until=0001-01-01", 422, "between the years"),
        ("since=2026-03-02&until=2026-03-01", 422, "later than the last"),
    ],
)
def test_a_bad_filter_is_named(client, query, status, cause):
    for path in ("/events", "/api/events", "/api/events.csv"):
        answer = client.get(f"{path}?{query}")
        assert answer.status_code == status and cause in answer.json()["detail"]


def test_an_engineer_filters_pages_and_exports(client, page):
    page.goto(f"{client.base_url}/events")
    page.get_by_text("Filter by").click()
    page.get_by_label("Machine").select_option(REMOVED)
    page.get_by_label("Kind").select_option("Alarm")
    page.get_by_label("First day").fill("2026-03-01")
    page.get_by_label("Last day").fill("2026-03-05")
    page.get_by_role("button", name="Show these").click()
    expect(page.locator("#open-events")).to_contain_text("None that match")
    page.get_by_role("link", name="Older events").click()
    expect(page.locator("#ended-events li")).to_have_count(10)
    expect(page.get_by_label("Machine")).to_have_value(REMOVED)
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        assert [row["kind"] for row in csv.DictReader(file)] == ["alarm"] * 60


_TIMES = st.integers(1, 8)
_KINDS = st.sampled_from(["alarm", "stopped"])


@given(
    st.lists(st.tuples(st.integers(1, 2), _KINDS, _TIMES, st.none() | st.integers(0, 3)), max_size=15),
    st.builds(Search, *(st.none() | each for each in (st.integers(1, 2), _KINDS, _TIMES, _TIMES, st.booleans()))),
    st.integers(1, 4),
)
def test_pages_of_any_size_give_each_match_once_and_in_order(stored, wanted, size):
    database, expected = Database(None), []
    for name in "ab":
        database.insert("machines", name=name, status="{}")
    for machine, kind, began, length in stored:
        number = store(database, machine, kind, began, None if length is None else began + length)
        chosen = wanted.machine in (None, machine) and wanted.kind in (None, kind)
        in_time = began < (wanted.until or 99) and (length is None or began + length >= (wanted.since or 0))
        if chosen and in_time and wanted.is_open in (None, length is None):
            expected.append((began, number))
    found = []
    while batch := search.find(database, wanted, size, found[-1] if found else None):
        found += [each.id for each in batch]
    assert found == [number for _, number in sorted(expected, reverse=True)]
