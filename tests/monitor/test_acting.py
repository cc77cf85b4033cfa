"""Actions and learning, in a phone's browser."""

import pytest
from browser import press
from monitor.rig import faulty, fleet_in, hear, only, take
from monitor.test_actions import knocking, whistling

from offkey.monitor.history import events
from offkey.monitor.serve import serving

expect = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed").expect


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def plays(player):
    return player.evaluate("audio => audio.play().then(() => audio.duration)") > 1.9


def test_an_alarm_is_acknowledged_shelved_taught_and_closed(fleet, watch, page):
    hear(watch, knocking(range(440, 447)) + whistling(knocking(range(452, 456))))
    with serving(fleet) as address:
        page.goto(f"{address}/events/1")
        page.get_by_label("Your name").fill("Anna")
        page.get_by_label("Note").fill("on my way")
        page.get_by_label("How long").select_option("1d")
        places = [each.bounding_box() for each in page.locator("#buttons button").all()]
        page.get_by_role("button", name="Acknowledge").dblclick()
        expect(page.locator("#story")).to_contain_text("Acknowledged. By Anna. on my way")
        page.locator("body:not(.acting)").wait_for()
        assert [each.bounding_box() for each in page.locator("#buttons button").all()] == places
        assert events.get(fleet.database, 1).shelved_until is None

        press(page, "Shelve for")
        expect(page.locator("#story")).to_contain_text("Shelved. For 24 hours. By Anna.")
        expect(page.locator("#handling")).to_contain_text("Acknowledged by Anna · Shelved until")
        press(page, "Take off the shelf")
        expect(page.locator("#handling")).not_to_contain_text("Shelved")

        page.get_by_role("button", name="This was normal").click()
        expect(page.get_by_role("checkbox")).to_have_count(2)
        assert fits(page) and plays(page.locator("audio").last)
        page.get_by_role("checkbox").first.check()
        page.get_by_role("button", name="Learn the chosen sound").click()
        expect(page.locator("#handling")).to_contain_text("Not learned: Repeated impacts")
        expect(page.locator("#event")).to_contain_text("Open")
        press(page, "Undo")
        expect(page.locator("#story")).to_contain_text("No longer marked as normal. By Anna.")

        page.get_by_label("What was found").fill("worn bearing")
        press(page, "Close the event")
        expect(page.locator("#handling")).to_contain_text("Found: worn bearing")
        expect(page.locator("#event")).to_contain_text("Ended")
        assert fits(page)


def test_a_learned_fault_is_heard_and_struck_out_and_learning_again_is_given_up(tmp_path, page):
    with fleet_in(tmp_path, machine="learn_for = '100s'") as fleet, serving(fleet) as address:
        page.goto(f"{address}/machines/pump-1")
        expect(page.locator("#off")).to_contain_text("Alarms are off")
        hear(watch := only(fleet), [*map(take, range(30)), *faulty(3), *map(take, range(30, 47))])
        expect(page.locator("#provisional")).to_be_visible()
        odd = page.locator("#odd li").first
        expect(odd).to_contain_text("3 segments")
        assert fits(page) and plays(odd.locator("audio"))
        odd.get_by_role("button", name="Strike out").click()
        expect(page.locator("#model-2")).to_contain_text("In use")
        page.locator("body:not(.acting)").wait_for()
        for model in (1, 2):
            press(page, f"Use model {model}")
            expect(page.locator(f"#model-{model}")).to_contain_text("In use")

        hear(watch, faulty(6, 10))
        for button, state in (("Learn again", "Learning"), ("Stop learning", "Alarm")):
            press(page, button)
            expect(page.locator(".heading .state")).to_have_text(state)
        press(page, "Make the model final")
        expect(page.locator("#model")).to_contain_text("does not change by itself")
