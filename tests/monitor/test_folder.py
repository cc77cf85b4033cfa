import os
import time

import numpy as np
import pytest
from monitor.rig import faulty, fleet_in, healthy, only

import offkey
from offkey.datasets.simulator import write_wav
from offkey.monitor.history import scores
from offkey.monitor.history.database import HistoryError


@pytest.fixture
def incoming(tmp_path):
    return tmp_path / "incoming"


@pytest.fixture
def fleet(tmp_path, pump_model):
    with fleet_in(tmp_path, pump_model) as fleet:
        yield fleet


@pytest.fixture
def poll(fleet, monkeypatch):
    """Let the folder's watcher run on a clock that only the test moves, and give what has been scored."""
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(time, "thread_time", lambda: 0.0)

    def poll(seconds=0.2):
        for _ in range(round(seconds / 0.1)):
            now[0] += 0.1
            fleet.folders["pump-1"].poll()
        found = sorted(scores.latest(fleet.database, only(fleet).id, 1000), key=lambda each: each.id)
        return [(each.file, each.start) for each in found]

    return poll


def test_files_get_the_scores_of_offkey_score_in_time_order(fleet, poll, incoming, pump_model):
    names = ["b/2026-03-01_080000.wav", "a/2026-03-01_090000.WAV", "take_2.wav", "take_10.wav"]
    for name, samples in reversed(list(zip(names, healthy(4), strict=True))):
        write_wav(incoming / name, samples)
    write_wav(incoming / "later.wav.part", healthy(1)[0])
    before = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in incoming.rglob("*.*")}
    assert poll() == [(name, 0) for name in names]
    stored = [row[0] for row in fleet.database.rows("SELECT score FROM scores ORDER BY id")]
    assert stored == [row.score for row in offkey.load(pump_model).score([incoming / name for name in names])]
    assert before == {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in incoming.rglob("*.*")}


def test_a_paused_copy_is_waited_for_and_keeps_its_place(poll, incoming):
    write_wav(incoming / "1.wav", np.concatenate(healthy(2)))
    write_wav(incoming / "2.wav", healthy(3)[2])
    whole = (incoming / "1.wav").read_bytes()
    (incoming / "1.wav").write_bytes(whole[:-1000])
    assert poll(0.6) == []
    (incoming / "1.wav").write_bytes(whole)
    assert poll() == [("1.wav", 0), ("1.wav", 2), ("2.wav", 0)]


def test_broken_files_are_reported_once_and_hold_up_nothing_for_long(fleet, poll, incoming):
    (incoming / "1.wav").write_bytes(b"not sound")
    write_wav(incoming / "2.wav", healthy(1)[0])
    assert poll(3) == [("1.wav", None), ("2.wav", 0)]
    os.utime(incoming / "1.wav", (1, 1))
    assert len(poll(3)) == 2
    assert only(fleet).status.segments_scored == 1


def test_touching_moving_and_growing_repeat_nothing(poll, incoming):
    write_wav(incoming / "a.wav", healthy(1)[0])
    assert poll() == [("a.wav", 0)]
    os.utime(incoming / "a.wav", (1e9, 1e9))
    assert poll() == [("a.wav", 0)]
    (incoming / "a.wav").rename(incoming / "b.wav")
    assert poll() == [("b.wav", 0)]
    write_wav(incoming / "b.wav", np.concatenate(healthy(2)))
    assert poll() == [("b.wav", 0), ("b.wav", 2)]


def test_a_name_used_again_and_a_copy_are_new_recordings(poll, incoming):
    write_wav(incoming / "latest.wav", healthy(2)[0])
    poll()
    write_wav(incoming / "latest.wav", healthy(2)[1])
    write_wav(incoming / "same.wav", healthy(2)[1])
    os.utime(incoming / "latest.wav", (1e9, 1e9))
    os.utime(incoming / "same.wav", (1e9, 1e9))
    assert poll() == [("latest.wav", 0), ("latest.wav", 0), ("same.wav", 0)]


def test_a_full_disk_loses_and_repeats_nothing(fleet, poll, incoming):
    """SQLite's own limit on pages gives the error that a full disk does, here at the first clip."""
    write_wav(incoming / "a.wav", np.concatenate([*healthy(2), *faulty(6)]))
    fleet.database.rows("PRAGMA max_page_count = 1")
    with pytest.raises(HistoryError, match="full"):
        poll()
    assert only(fleet).status.segments_scored == len(poll(0)) == 2
    assert "history" in fleet.troubles()
    fleet.database.rows("PRAGMA max_page_count = 1000000")
    assert poll() == [("a.wav", start) for start in range(0, 16, 2)]
    assert (only(fleet).status.state, fleet.troubles()) == ("alarm", {})


def test_a_missing_folder_is_named_and_then_found(fleet, poll, incoming):
    incoming.rmdir()
    poll()
    assert "cannot read the folder" in fleet.overview("pump-1").note
    write_wav(incoming / "a.wav", healthy(1)[0])
    assert poll() == [("a.wav", 0)]


def test_a_name_that_is_no_text(poll, incoming):
    try:
        write_wav(incoming / os.fsdecode(b"k\xfchler.wav"), healthy(1)[0])
    except (OSError, UnicodeError):
        pytest.skip("this file system takes only names in UTF-8")
    assert poll() == [("k\\xfchler.wav", 0)]
