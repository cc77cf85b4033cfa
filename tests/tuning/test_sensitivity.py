import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal
from support import RATE, run, takes, write_takes

import offkey
from offkey.datasets.simulator import Machine
from offkey.errors import OffkeyError
from offkey.tuning.search import first_reliable


@given(st.lists(st.integers(-5, 45), min_size=1, max_size=40))
def test_the_search_finds_the_step_that_nine_in_ten_need(needs):
    trials = [lambda step, need=need: step >= need for need in needs]
    reliable = [step for step in range(41) if 10 * sum(step >= need for need in needs) >= 9 * len(needs)]
    assert first_reliable(trials, range(41)) == (reliable[0] if reliable else None)


def other_fault(kind, low, high, rng):
    """One second, by other means than offkey's."""
    if kind == "tone":
        return np.cos(2 * np.pi * rng.uniform(low, high) * np.arange(RATE) / RATE)
    if kind == "hiss":
        return signal.sosfilt(signal.butter(4, (low, high), "band", fs=RATE, output="sos"), rng.normal(size=RATE))
    blows = np.arange(RATE) % (RATE // 10) == rng.integers(RATE // 10)
    return signal.lfilter([1], [1, -np.exp((2j * np.pi * rng.uniform(low, high) - 200) / RATE)], blows).imag


def test_the_stated_levels_hold_for_other_faults_and_the_examples_are_caught(tmp_path):
    pump, rng = Machine("pump"), np.random.default_rng(0)
    model = offkey.train(takes(pump, range(60), seconds=1), sample_rate=RATE)
    model.save(tmp_path / "model")
    fresh = write_takes(tmp_path / "fresh", pump, range(100, 120), seconds=1)
    result = run("sensitivity", tmp_path / "model", fresh, "--examples", tmp_path / "heard", "--format", "json")
    rows = json.loads(result.stdout)

    def caught(offset):
        clips = []
        for row in (each for each in rows if each["band"]):
            for clip in takes(pump, rng.integers(200, 10**6, 5), seconds=1):
                fault = other_fault(row["change"], row["low_hz"], row["high_hz"], rng)
                clips.append(clip + fault * clip.std() / fault.std() * 10 ** ((row["limit"] + offset) / 20))
        assert len(clips) == 45
        return np.mean([row.state == "anomalous" for row in model.score(clips, sample_rate=RATE)])

    assert caught(3) >= 0.85
    assert caught(-6) < 0.5
    excused = {row["change"]: row["limit"] for row in rows if not row["band"]}
    assert 3 <= excused["louder"] <= 7
    assert 3 <= excused["slower"] <= 12
    states = {
        row.file.removesuffix(".wav").rpartition("heard")[2][1:]: row.state for row in model.score(tmp_path / "heard")
    }
    assert states.pop("healthy") == "normal"
    assert len(states) >= 8
    assert set(states.values()) == {"anomalous"}


def test_a_model_that_ignores_a_band_is_said_to_be_deaf_there(monkeypatch, tmp_path):
    monkeypatch.setattr("offkey.tuning.measuring._SAMPLES_TO_TRY", 0)
    model = offkey.train(takes(Machine(), range(30), seconds=1), sample_rate=RATE, ignore="2500-6000", strict=True)
    found = offkey.sensitivity(model, takes(Machine(), range(100, 105), seconds=1), sample_rate=RATE)["machine"]
    assert (found.faintest("tone", "high") or 10) > 0
    assert found.faintest("tone", "middle") < -5
    assert found.excused.louder_db < 3
    for words in ("deaf to", "high band", "nor between 2.5 kHz and 6 kHz", "rough"):
        assert words in str(found)
    found.write_examples(tmp_path)
    found.write_examples(tmp_path)
    write_takes(tmp_path, Machine(), [0]).joinpath("take_0000.wav").replace(tmp_path / "healthy.wav")
    with pytest.raises(OffkeyError, match="not a sound that offkey wrote"):
        found.write_examples(tmp_path)


def test_learned_and_faulty_sound_is_refused(pump, pump_model):
    model = offkey.load(pump_model)
    with pytest.raises(OffkeyError, match="has learned it"):
        offkey.sensitivity(model, takes(Machine("pump"), range(3)), sample_rate=RATE)
    with pytest.raises(OffkeyError, match="labelled as faulty"):
        offkey.sensitivity(model, pump / "today" / "faulty")
