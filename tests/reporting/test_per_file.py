import re

import numpy as np
from support import RATE, run, write_takes

import offkey
from offkey.datasets.simulator import OBVIOUS, Fault, Machine, record, write_wav

PUMP = Machine("pump")


def test_each_file_passes_fails_or_is_to_be_checked_worst_first(tmp_path, pump_model):
    def take(seed, fault=None):
        return record(PUMP, seed, seconds=2, fault=fault)

    sounds = {
        "SN1": take(101),
        "SN2": take(102, Fault("tone", 0.5)),
        "SN3": take(103) * 1.7,
        "SN4 <i>": np.r_[take(104), take(105, Fault("impacts", OBVIOUS))],
        "SN5": np.zeros(2 * RATE),
    }
    for name, sound in sounds.items():
        write_wav(tmp_path / "units" / name / "ch1.wav", sound)
    (tmp_path / "units" / "SN6.wav").write_text("not sound")
    result = run("report", pump_model, "units", "--per-file", "-o", "report.html", cwd=tmp_path)
    assert result.returncode == 1  # for the file that cannot be read
    rows = [re.split("  +", line) for line in result.stdout.replace("\\", "/").splitlines()[1:]]
    assert [(row[0], row[1]) for row in rows] == [
        ("fail", "units/SN4 <i>/ch1.wav"),
        ("fail", "units/SN2/ch1.wav"),
        ("check", "units/SN5/ch1.wav"),
        ("check", "units/SN6.wav"),
        ("check", "units/SN3/ch1.wav"),
        ("pass", "units/SN1/ch1.wav"),
    ]
    reasons = ["Repeated impacts", "tone at 2,", "Not heard", "Not heard", "dB louder", "normal"]
    assert [reason for reason, row in zip(reasons, rows, strict=True) if reason not in row[-1]] == []
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "2 fail, 3 to check, 1 pass" in page
    assert "SN4 &lt;i&gt;" in page
    assert page.count('class="event-card"') == 4


def test_a_report_says_what_a_tuned_model_catches_and_names_its_faults(tmp_path, pump, pump_model, monkeypatch):
    monkeypatch.setattr("offkey.tuning.measuring.trial_count", lambda model: 1)
    knocks = Fault("impacts", OBVIOUS)
    write_takes(tmp_path / "worn bearing", PUMP, range(200, 203), knocks)
    known = [pump / "today" / "normal", tmp_path / "worn bearing"]
    tuned = offkey.tune(offkey.load(pump_model), known, sensitivity=False)
    today = [record(PUMP, 300, seconds=2), record(PUMP, 301, seconds=2, fault=knocks)]
    page = offkey.report(tuned, today, sample_rate=RATE, sensitivity=True).html
    for words in (
        "(like worn bearing)",
        "set from 6 healthy and 3 faulty examples",
        "Listen to a hiss in the high band",
    ):
        assert words in page
