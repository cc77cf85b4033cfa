"""What holds for every page: it fits a phone at any size of text, suits a thumb, and keeps the reader's place."""

import re

import pytest
from browser import phone, press
from monitor.rig import faulty, fleet_in, healthy, hear, until

from offkey.monitor.history import events
from offkey.monitor.serve import serving

expect = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed").expect

LONG_NAME = "Kühlwasserumwälzpumpenantrieb_Halle_3_Nord"
PAGES = (
    "/",
    "/events?kind=alarm",
    "/events/1",
    "/events/1/normal",
    f"/machines/{LONG_NAME}",
    "/settings/pump-1",
    "/plant",
)

# A link within a sentence is as high as its line, and a tick is pressed by its label.
TOO_SMALL = """() => [...document.querySelectorAll("a, button, input, select, summary, audio")]
    .filter((each) => each.checkVisibility() && getComputedStyle(each).display !== "inline" || each.matches("h1 a"))
    .map((each) => (each.matches("[type=checkbox], [type=radio]") && each.closest("label")) || each)
    .filter((each) => Math.min(each.getBoundingClientRect().width, each.getBoundingClientRect().height) < 43.9)
    .map((each) => each.outerHTML.slice(0, 80))"""
SPILLING = """() => [document.documentElement, ...document.querySelectorAll("a, button, .state, .panel, dd, label")]
    .filter((each) => each.clientWidth && each.scrollWidth > each.clientWidth + 1)
    .map((each) => each.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def plant(tmp_path_factory, pump_model):
    """One machine is in alarm. The other has a warning, and then its source died."""
    other = f"[[machines]]\nname = '{LONG_NAME}'\nsource = 'incoming'\nmodel = '{pump_model}'\nno_data_after = '1s'"
    folder = tmp_path_factory.mktemp("usability")
    with fleet_in(folder, pump_model, machine=other) as fleet, serving(fleet) as address:
        hear(fleet.watches["pump-1"], healthy(3) + faulty(6))
        hear(fleet.watches[LONG_NAME], faulty(3))
        fleet.start()
        until(lambda: events.card(fleet.database, 1) and fleet.overview(LONG_NAME).state == "no_data")
        yield fleet, address


@pytest.mark.parametrize(("text_size", "width"), [(16, 320), (32, 360)])
def test_pages_fit_a_phone_and_suit_a_thumb(plant, browser, text_size, width):
    with phone(browser, viewport={"width": width, "height": 700}) as page:
        page.context.new_cdp_session(page).send("Page.setFontSizes", {"fontSizes": {"standard": text_size}})
        for path in PAGES:
            page.goto(plant[1] + path)
            page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
            assert page.evaluate("getComputedStyle(document.body).fontSize") == f"{text_size}px"
            assert (path, page.evaluate(SPILLING), page.evaluate(TOO_SMALL)) == (path, [], [])
            assert not re.search(r"\d{4}-\d\d-\d\d \d\d:\d\d(:\d\d)?+(?! [A-Z+-])", page.inner_text("main")), "no zone"


def test_a_card_shows_a_warning_and_a_dead_source(plant, page):
    page.goto(plant[1])
    card = page.locator(".machine", has_text=LONG_NAME)
    expect(card.locator(".state")).to_have_text(["Warning", "No data"])
    expect(card).to_contain_text(re.compile("A new tone.*No data: No sound", re.DOTALL))


def test_focus_and_a_choice_outlast_an_action(plant, page):
    page.goto(f"{plant[1]}/events/1")
    shelf = page.locator("#actions select")
    shelf.select_option("1d")
    press(page, "Acknowledge")
    expect(page.locator("#handling")).to_contain_text("Acknowledged")
    expect(page.locator("#actions :focus")).to_have_count(1)
    expect(shelf).to_have_value("1d")


def test_a_patched_part_equals_its_fresh_copy(plant, page):
    """For any two trees. An element that keeps its id and its parent is kept, with whatever was typed into it."""
    page.goto(plant[1])
    failures = page.evaluate("""async () => {
        const { patch } = await import("/static/patch.js");
        let seed = 1;
        const pick = (choices) => choices[(seed = (seed * 48271) % 2147483647) % choices.length];
        const tree = (depth) => ["a", "b", "c", "d"].sort(() => pick([-1, 1])).map((id) => pick([
            "", "text", `<input id="${id}${depth}" class="${pick(["x", "y"])}">`, '<svg viewBox="0 0 1 1"><g/></svg>',
            depth ? `<div ${pick(["", "hidden"])}>${tree(depth - 1)}</div>` : "other text",
        ])).join("");
        const made = () => Object.assign(document.createElement("div"), { innerHTML: tree(2) });
        return Array.from({ length: 300 }, () => [made(), made()]).filter(([shown, fresh]) => {
            const lasting = [...shown.children].filter(({ id }) => id && fresh.querySelector(`#${id}`));
            patch(shown, fresh);
            return !shown.isEqualNode(fresh) || lasting.some((each) => each.parentNode !== shown);
        }).length;
    }""")
    assert failures == 0
