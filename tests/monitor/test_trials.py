import io

import soundfile
from browser import chromium, phone
from monitor.rig import RATE, fleet_in
from support import takes

import offkey
from offkey.datasets.simulator import OBVIOUS, Fault, Machine
from offkey.monitor.serve import serving


def sent(name, seed, fault=None):
    soundfile.write(file := io.BytesIO(), takes(Machine("pump"), [seed], fault)[0], RATE, format="WAV")
    return {"name": name, "mimeType": "audio/wav", "buffer": file.getvalue()}


def test_a_machines_page_tests_units_and_measures_what_its_model_catches(tmp_path, pump, pump_model, monkeypatch):
    monkeypatch.setattr("offkey.tuning.measuring.trial_count", lambda model: 1)
    offkey.tune(offkey.load(pump_model), pump / "today", sensitivity=False).save(tmp_path / "tuned.offkey")
    with (
        chromium() as browser,
        fleet_in(tmp_path, tmp_path / "tuned.offkey", name="pump") as fleet,
        serving(fleet) as address,
        phone(browser) as page,
    ):
        page.goto(f"{address}/machines/pump")
        assert "set from 6 healthy and 3 faulty examples" in page.locator("#tuning").inner_text()
        notes = {"name": "notes.wav", "mimeType": "audio/wav", "buffer": b"not sound"}
        units = [sent("good.wav", 300), notes, sent("<b>bad.wav", 301, Fault("impacts", OBVIOUS))]
        page.get_by_label("Files of units").set_input_files(units)
        page.get_by_role("button", name="Test them").click()
        page.get_by_text("1 fail, 1 to check, 1 pass").wait_for()
        assert page.locator("#units bdi").all_inner_texts() == ["<b>bad.wav", "notes.wav", "good.wav"]
        for seed, answer in ((0, "that the model has not learned"), (300, "It excuses a gain of")):
            page.get_by_label("Healthy sound").set_input_files([sent("healthy.wav", seed)])
            page.get_by_role("button", name="Measure").click()
            page.locator("#sensitivity").get_by_text(answer).wait_for()
        assert page.locator("#sensitivity audio").count() == 9
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
