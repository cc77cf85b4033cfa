"""What users' folders and files become in a model and its rows."""

import shutil
from datetime import UTC, datetime

import pytest
from support import write_takes

import offkey
from offkey.datasets.simulator import Machine


def test_a_month_is_not_taken_for_a_machine_in_scoring_or_in_an_update(tmp_path):
    for name, kind in (("01", "pump"), ("02", "fan")):
        write_takes(tmp_path / "healthy" / name / "2025" / "01", Machine(kind), range(8))
    offkey.train(tmp_path / "healthy", by_folder=True).save(tmp_path / "plant.offkey")
    model = offkey.load(tmp_path / "plant.offkey")
    today = write_takes(tmp_path / "archive" / "new" / "02" / "2025" / "01", Machine("fan"), range(20, 22))
    for sources in (today, today.parent, today / "take_0020.wav", tmp_path / "archive"):
        assert {row.machine for row in model.score(sources)} == {"02"}
    updated = model.update(today)
    assert [updated.machine(name).segments for name in ("01", "02")] == [8, 10]


def test_training_and_updates_stop_at_a_folder_that_may_hold_faults(tmp_path, pump, pump_model):
    shutil.copytree(pump / "today" / "faulty", tmp_path / "bearing fault")
    with pytest.raises(offkey.OffkeyError, match="'bearing fault' may hold faults"):
        offkey.train([pump / "healthy", tmp_path])
    with pytest.raises(offkey.OffkeyError, match="'bearing fault' may hold faults"):
        offkey.load(pump_model).update(tmp_path)
    assert len(offkey.load(pump_model).score(tmp_path)) == 3


def test_a_model_does_not_replace_a_recording(tmp_path, pump, pump_model):
    before = shutil.copy(pump / "healthy" / "take_0000.wav", tmp_path / "take.offkey").read_bytes()
    with pytest.raises(offkey.OffkeyError, match="not a model"):
        offkey.load(pump_model).save(tmp_path / "take.offkey")
    assert (tmp_path / "take.offkey").read_bytes() == before


def test_times_with_and_without_zones_sort_in_pandas(tmp_path, pump, pump_model):
    for name in ("a_20270105_030000", "b_20270102_030000_Z", "c_20270102_030000+0100", "d"):
        shutil.copy(pump / "healthy" / "take_0000.wav", tmp_path / f"{name}.wav")
    table = offkey.load(pump_model).score(tmp_path).to_pandas().sort_values("time")
    assert list(table.index) == [2, 1, 0, 3]
    assert table.time[2] == datetime(2027, 1, 2, 2, tzinfo=UTC)
