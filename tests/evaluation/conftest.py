import sys
from types import SimpleNamespace

import pytest
from support import takes

from offkey.cli import main
from offkey.datasets.simulator import OBVIOUS, Fault, Machine, write_wav


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """The command line in this process, with `tmp_path` as its folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["offkey", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=out, err=err)

    return run


@pytest.fixture(scope="session")
def sounds():
    """For each of two units: 16 normal clips of 1 s, and 4 with an obvious fault."""
    units = [Machine("fan", unit) for unit in range(2)]
    fault = Fault("tone", OBVIOUS)
    return [(takes(unit, range(16), seconds=1), takes(unit, range(16, 20), fault, seconds=1)) for unit in units]


@pytest.fixture
def make_set(sounds, tmp_path):
    """Write a machine type in a year's layout, or in MIMII's, and give the folder above it.

    A unit has 12 normal training clips, and 4 normal and 4 anomalous test clips, half of each in the target domain.
    """

    def path(layout, unit, split, label, number, labelled):
        domain = "target" if number % 2 and (split == "test" or number > 8) else "source"
        word = f"{label}_" * (labelled or split == "train")
        if layout == "mimii":
            return f"id_{unit:02}/{'normal' if label == 'normal' else 'abnormal'}/{number:08}.wav"
        if layout == 2020:
            return f"{split}/{word}id_{unit:02}_{number:08}.wav"
        if layout == 2021:
            folder = split if split == "train" else f"{domain}_test"
            return f"{folder}/section_{unit:02}_{domain}_{split}_{word}{number:04}.wav"
        if not word:
            return f"test/section_{unit:02}_{number:04}.wav"
        return f"{split}/section_{unit:02}_{domain}_{split}_{word}{number:04}_vel_1.5.wav"

    def make(layout, machine_type="fan", units=(0,), labelled=True, root="data"):
        for unit in units:
            normal, faulty = sounds[unit]
            for number, samples in enumerate(normal + faulty):
                kind = "train" if number < 12 else "test", "normal" if number < 16 else "anomaly"
                write_wav(tmp_path / root / machine_type / path(layout, unit, *kind, number, labelled), samples)
        return tmp_path / root

    return make
