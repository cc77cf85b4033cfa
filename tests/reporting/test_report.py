import importlib
import os
import re
import shutil

import pytest
from browser import chromium
from support import run, write_takes
from typer.testing import CliRunner

import offkey
from offkey.cli import app
from offkey.datasets.simulator import OBVIOUS, Fault, Machine
from offkey.errors import UsageError

TAG = "<img src=x onerror=alert(1)>" if os.name != "nt" else "&lt;img src=x&gt;"


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    """A healthy fan, and a faulty pump whose name and worst file are named like an HTML tag."""
    root = tmp_path_factory.mktemp("plant")
    for name, machine in (("a-fan", Machine("fan")), (TAG, Machine("pump"))):
        write_takes(root / "healthy" / name, machine, range(20))
        write_takes(root / "today" / name / "normal", machine, range(100, 104))
    faulty = write_takes(root / "today" / TAG / "faulty", Machine("pump"), range(200, 203), Fault("tone", OBVIOUS))
    (faulty / "take_0200.wav").rename(faulty / f"{TAG}.wav")
    offkey.train(root / "healthy", by_folder=True).save(root / "plant.offkey")
    return root


@pytest.fixture(scope="module")
def model(plant):
    return offkey.load(plant / "plant.offkey")


def brightness(element, colour):
    return min(map(int, re.findall(r"\d+", element.evaluate(f"element => getComputedStyle(element).{colour}"))))


def test_the_report_in_a_browser(plant, model, tmp_path):
    offkey.report(model, plant / "today", tmp_path / "report.html")
    with chromium() as browser:
        page, trouble = browser.new_page(offline=True), []
        page.on("request", lambda request: request.url.startswith(("data:", "file:")) or trouble.append(request.url))
        page.on("console", lambda message: trouble.append(message.text))
        page.goto((tmp_path / "report.html").as_uri())
        assert page.inner_text("h1") == "1 of 2 machines sounds different"
        assert page.locator(".verdicts a").all_inner_texts() == [TAG, "a-fan"]
        assert page.locator(".verdicts .badge").all_inner_texts() == ["Changed", "Normal"]
        assert f"{TAG}.wav" in page.inner_text("main")
        assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
        event = page.locator(".event-card").first
        assert "A new tone at 2," in event.inner_text()
        assert (event.locator("image").count(), event.locator("audio").count()) == (3, 2)
        assert page.get_by_role("img", name="ROC curve").count() == 1
        page.click("h1")  # a page may play sound only after a click
        for clip in event.locator("audio").all():
            length = clip.evaluate("sound => { sound.loop = true; return sound.play().then(() => sound.duration) }")
            assert length == pytest.approx(2, abs=0.2)
        assert event.locator("audio").evaluate_all("all => all.map(sound => sound.paused)") == [True, False]
        page.emulate_media(color_scheme="dark")
        assert brightness(event, "backgroundColor") < 60 < 200 < brightness(event, "color")
        page.set_viewport_size({"width": 340, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 340
        page.emulate_media(media="print")
        assert brightness(event, "backgroundColor") == 255
        assert f"{TAG} · time unknown · {plant / 'today' / TAG / 'faulty'}" in event.inner_text()
        assert event.locator("image").first.is_visible()
        assert not event.locator("audio").first.is_visible()
        assert trouble == []


def test_its_figures_are_those_of_evaluate(plant, model):
    result = offkey.evaluate(model, plant / "today" / TAG).mean
    html = offkey.report(model, plant / "today" / TAG, audio=False).html
    assert f"AUC {100 * result.auc:.1f}" in html
    assert f"catches {result.recall:.0%} of 3 faulty files" in html
    assert "<audio" not in html


def test_unreadable_files_are_listed_and_fail_the_command(plant, tmp_path):
    today = shutil.copytree(plant / "today", tmp_path / "today")
    (today / "a-fan" / "broken.wav").write_bytes(b"RIFF")
    result = run("report", plant / "plant.offkey", today, "-o", tmp_path / "report.html")
    assert result.returncode == 1
    assert "broken.wav" in result.stderr
    assert "Changed" in result.stdout
    assert "broken.wav" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_machine_without_usable_sound_is_not_called_normal(model, tmp_path):
    made = offkey.report(model, tmp_path / os.fsdecode(b"gone\xc3\xa9.wav"), tmp_path / "r.html", machine="a-fan")
    assert [each.outcome for each in made.verdicts] == ["unjudged"]


def test_events_stop_when_the_room_is_spent(plant, model, monkeypatch):
    monkeypatch.setattr(importlib.import_module("offkey.reporting.report"), "EVENT_BYTES", 1)
    html = offkey.report(model, plant / "today").html
    assert html.count("<article") == 1
    assert "Not shown" in html


def test_output_never_replaces_an_input(plant):
    recording = plant / "today" / "a-fan" / "normal" / "take_0100.wav"
    for output in (recording, plant / "plant.offkey"):
        arguments = ["report", plant / "plant.offkey", plant / "today", "-o", output]
        assert isinstance(CliRunner().invoke(app, list(map(str, arguments))).exception, UsageError)
