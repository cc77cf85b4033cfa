from dataclasses import replace

import numpy as np
import pytest
from support import RATE, write_takes

import offkey
from offkey.datasets.discover import find_recordings
from offkey.datasets.recording import Recording
from offkey.datasets.simulator import OBVIOUS, Fault, Machine, record
from offkey.datasets.units import name_units
from offkey.errors import UsageError


def serials(paths, units="auto"):
    return [each.serial for each in name_units([Recording(path, "m") for path in paths], units)]


@pytest.mark.parametrize(
    ("folders", "are_units"),
    [
        ("unit-a unit-b", True),
        ("SN0012 SN0013", True),
        ("car1 car2 car3", True),
        ("001 002 003", True),
        ("1200 1500 1800", False),
        ("1200rpm 1500rpm 1800rpm", False),
        ("speed_1 speed_2 speed_3", False),
        ("2026-03-01 2026-03-02 2026-03-03", False),
        ("01 02 03 04 05 06 07 08 09", False),
        ("idle loaded", False),
    ],
)
def test_which_folders_are_units(folders, are_units):
    paths = [f"bench/{name}/good/ch1.wav" for name in folders.split()]
    assert serials(paths) == [name if are_units else None for name in folders.split()]
    assert serials(paths, "folders") == folders.split()
    assert set(serials(paths, "none")) == {None}


def test_units_below_dates_and_in_one_folder():
    assert serials(["2026-03-01/sn1/a.wav", "2026-03-02/sn2/a.wav"]) == ["sn1", "sn2"]
    assert len(set(serials(["a.wav", "b.wav"], "files"))) == 2
    with pytest.raises(UsageError, match="two or more folders"):
        serials(["a.wav", "b.wav"], "folders")


@pytest.mark.parametrize(("folders", "is_asked"), [("2026-03-27 2026-03-28", False), ("north south", True)])
def test_training_does_not_ask_whether_days_are_machines(tmp_path, folders, is_asked):
    for number, name in enumerate(folders.split()):
        write_takes(tmp_path / name, Machine(), range(10 * number, 10 * number + 10), seconds=1)
    assert ("--by-folder" in str(offkey.train(tmp_path).summary)) == is_asked


def test_a_manifest_names_units_and_faults(tmp_path):
    (tmp_path / "list.csv").write_text("path,Serial No,fault\na.wav,7,\nb.wav,8,worn bearing\nc.wav,8,no\nd.wav,9,yes")
    found = find_recordings(tmp_path / "list.csv")
    assert [(each.serial, each.label, each.fault) for each in found] == [
        ("7", "normal", None),
        ("8", "anomalous", "worn bearing"),
        ("8", "normal", None),
        ("9", "anomalous", None),
    ]


def of_unit(serial, takes, fault=None):
    """Each unit's casing has a resonance of its own."""
    hertz = np.fft.rfftfreq(RATE, 1 / RATE) + 1
    casing = 1 + 1.5 * np.exp(-((np.log2(hertz / (300 * 1.3**serial)) / 0.08) ** 2))
    for take in takes:
        sound = np.fft.irfft(np.fft.rfft(record(Machine(), 100 * serial + take, seconds=1, fault=fault)) * casing)
        yield Recording(f"{serial}/{take}", serial=str(serial), samples=sound[None], sample_rate=RATE)


def test_the_threshold_suits_a_unit_that_was_never_heard(tmp_path):
    known = [each for serial in (0, 2, 4, 6, 8) for each in of_unit(serial, range(16))]
    good = [each for serial in (1, 3, 5, 7) for each in of_unit(serial, range(5))]
    model = offkey.train(known)

    def failed(model, recordings):
        return np.mean([row.state == "anomalous" for row in model.score(recordings)])

    assert failed(offkey.train(known, units="none"), good) > 0.3
    assert failed(model, good) <= 0.05
    assert failed(model, list(of_unit(3, range(5), Fault("noise", OBVIOUS)))) == 1
    assert "of 5 units" in str(model.summary)
    model.update([replace(each, serial=None) for each in of_unit(2, range(20, 24))]).save(tmp_path / "model")
    assert failed(offkey.load(tmp_path / "model"), good) <= 0.05
