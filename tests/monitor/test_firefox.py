import numpy as np
import pytest
from firefox import firefox
from monitor.rig import faulty, fleet_in, healthy, hear, only, until

from offkey.datasets.simulator import write_wav
from offkey.monitor.history import events
from offkey.monitor.serve import serving

TOKEN = "correct-horse-battery"
# The sound as Firefox decodes it for that player.
SAMPLES = """async (audio) => {
    const bytes = Uint8Array.from(atob(audio.src.split(",")[1]), (each) => each.charCodeAt(0));
    const sound = await new OfflineAudioContext(1, 1, 16000).decodeAudioData(bytes.buffer);
    return Array.from(sound.getChannelData(0).slice(8000, 24000));
}"""


def test_pages_and_sound_in_firefox(tmp_path, pump_model):
    write_wav(upload := tmp_path / "today.wav", np.concatenate(healthy(3)))
    with (
        firefox(tmp_path / "profile") as browser,
        fleet_in(tmp_path, pump_model, web=f"token = '{TOKEN}'") as fleet,
        serving(fleet) as address,
    ):
        fleet.start()
        hear(only(fleet), healthy(3))
        browser.go(address)
        browser.type("#token", TOKEN)
        browser.click("form button")
        assert "Healthy" in browser.text(".machine")
        hear(only(fleet), faulty(8))
        browser.click(".machine.alarm")  # which the page gets by itself

        browser.type("#upload input", str(upload))
        browser.click("#upload button")
        assert "Normal" in browser.text(".verdict h3")
        browser.click("#trend-area")
        assert "score" in browser.text("#readout[data-own]")

        browser.click("a.callout")
        player = "#card audio"
        browser.run("(audio) => audio.play()", player)
        assert until(lambda: browser.run("(audio) => audio.error?.message ?? audio.ended", player)) is True
        spectrum = abs(np.fft.rfft(browser.run(SAMPLES, player)))  # of one second, so by the hertz
        squeal = events.get(fleet.database, 1).explanation["changes"][0]["frequency_hz"]
        assert 2000 + spectrum[2000:].argmax() == pytest.approx(squeal, abs=20)

        browser.click("button[data-url$='/acknowledge']")
        until(lambda: "Acknowledged" in browser.text("#handling"))
        assert browser.run("(actions) => actions.contains(document.activeElement)", "#actions")
        browser.go(f"{address}/events?kind=alarm")
        assert "pump-1" in browser.text("#open-events")
