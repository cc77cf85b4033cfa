import os
import time
import zlib

import numpy as np
import pytest
from monitor.rig import WEBHOOK, faulty, fleet_in, healthy, only, posted, until
from support import encode

import offkey
from offkey.audio import decode
from offkey.datasets import reading
from offkey.datasets.reading import read_stretches
from offkey.datasets.recording import Recording
from offkey.datasets.simulator import write_wav
from offkey.monitor.history import events, files, scores
from offkey.monitor.history.database import HistoryError
from offkey.monitor.sources import arrivals


@pytest.fixture
def incoming(tmp_path):
    return tmp_path / "incoming"


@pytest.fixture
def poll(fleet, monkeypatch):
    """Let the folder's watcher run on a clock that only the test moves, and give what has been scored."""
    now = [time.monotonic()]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(time, "thread_time", lambda: 0.0)

    def poll(seconds=0.2):
        for _ in range(round(seconds / 0.1)):
            now[0] += 0.1
            fleet.folders["pump-1"].poll()
            only(fleet).check_source()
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
    assert (fleet.overview("pump-1").segments_scored, fleet.overview("pump-1").files_damaged) == (1, 1)
    (damaged,) = files.damaged(fleet.database, only(fleet).id, 10)
    assert (damaged.file, damaged.problem) == ("1.wav", "not a known audio format, or its header is damaged")
    write_wav(incoming / "1.wav", healthy(2)[1])
    assert poll()[-1] == ("1.wav", 0) and not files.damaged(fleet.database, only(fleet).id, 10)


def test_a_corrupt_file_alone_makes_no_machine_healthy(fleet, poll, incoming):
    (incoming / "20260301T080000Z.wav").write_bytes(b"not sound")
    poll(3)
    overview = fleet.overview("pump-1")
    assert (overview.state, overview.time.isoformat()) == ("no_data", "2026-03-01T08:00:00+00:00")
    assert overview.note.startswith("cannot read 20260301T080000Z.wav: not a known audio format")


def test_a_file_that_breaks_the_decoder_holds_up_no_other(fleet, poll, incoming, monkeypatch):
    def open_file(path, real=decode.open_file):
        return 1 / 0 if path.name == "1.wav" else real(path)

    for module in (reading, arrivals):
        monkeypatch.setattr(module, "open_file", open_file)
    for name in ("1.wav", "2.wav"):
        write_wav(incoming / name, healthy(1)[0])
    assert poll(3) == [("1.wav", None), ("2.wav", 0)]
    assert files.damaged(fleet.database, only(fleet).id, 9)[0].problem == "unexpected ZeroDivisionError"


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


def test_new_sound_under_an_old_name_is_heard_however_it_begins(poll, incoming):
    silence, (first, second, third) = np.zeros(48_000, np.float32), healthy(3)
    for number, parts in enumerate([(silence, first), (silence, second), (first, second), (first, third)], 1):
        write_wav(incoming / "latest.wav", np.concatenate(parts))
        os.utime(incoming / "latest.wav", (number, number))
        assert [start for _, start in poll()].count(0) == number


@pytest.mark.parametrize(("suffix", "codec"), [("wav", "pcm_s16le"), ("mp3", "mp3"), ("aac", "aac")])
def test_a_file_that_grows_by_odd_amounts_is_heard_once(poll, tmp_path, incoming, suffix, codec):
    whole = encode(tmp_path / f"whole.{suffix}", np.concatenate(healthy(6)), codec=codec, bit_rate=96_000).read_bytes()
    for share in (0.23, 0.49, 0.51, 0.83, 1):
        (incoming / f"growing.{suffix}").write_bytes(whole[: round(share * len(whole))])
        starts = [start for _, start in poll(1.5)]
    assert starts == sorted(set(starts)) and starts[-1] > 9


def test_a_file_heard_under_schema_1_goes_on_where_it_was_left(fleet, poll, incoming):
    write_wav(incoming / "a.wav", np.concatenate(healthy(2)))
    first = next(read_stretches(Recording(str(incoming / "a.wav")), 2.0))
    files.save(fleet.database, only(fleet).id, files.Bookmark("a.wav", 2.0, zlib.crc32(first.samples.tobytes()), None))
    assert poll() == [("a.wav", 2)]


def test_a_full_disk_loses_and_repeats_nothing(fleet, poll, incoming):
    """SQLite's own limit on pages gives the error that a full disk does. A clip that does not fit stops nothing."""
    write_wav(incoming / "a.wav", np.concatenate(faulty(6) * 20))
    fleet.database.rows("PRAGMA max_page_count = 1")
    with pytest.raises(HistoryError, match="full"):
        poll()
    assert 6 < only(fleet).status.segments_scored == len(poll(0)) < 120
    assert only(fleet).status.state == "alarm" and "history" in fleet.troubles()
    fleet.database.rows("PRAGMA max_page_count = 1000000")
    assert poll() == [("a.wav", start) for start in range(0, 240, 2)]
    assert (only(fleet).status.state, fleet.troubles()) == ("alarm", {})


@pytest.mark.parametrize("has_model", [True, False])
def test_a_mistyped_folder_is_no_data_at_once(tmp_path, pump_model, has_model):
    with fleet_in(tmp_path, pump_model if has_model else None, source="incomming", top=WEBHOOK) as fleet:
        fleet.start()
        (notice,) = until(lambda: posted(fleet))
        assert (notice.kind, fleet.overview("pump-1").state) == ("no_data", "no_data")
        assert "incomming" in notice.text and "cannot read the folder" in notice.text


def test_a_folder_that_goes_is_no_data_until_it_is_back(fleet, poll, incoming):
    write_wav(incoming / "a.wav", healthy(1)[0])
    poll()
    incoming.rename(away := incoming.with_name("away"))
    poll(5)
    assert "cannot read the folder" in fleet.overview("pump-1").source_problem and not events.latest(fleet.database)
    poll(6)
    assert fleet.overview("pump-1").open == ["no_data"]
    away.rename(incoming)
    assert poll() == [("a.wav", 0)]
    assert (fleet.overview("pump-1").state, fleet.overview("pump-1").source_problem) == ("healthy", "")


def test_an_unreadable_sub_folder_is_named_and_stops_no_other(fleet, poll, incoming, monkeypatch):
    def scandir(path, real=os.scandir):  # since permissions do not bind the superuser
        if os.fspath(path) == str(incoming / "locked"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    for folder in ("locked", "open"):
        write_wav(incoming / folder / "a.wav", healthy(1)[0])
    with monkeypatch.context() as patched:
        patched.setattr(os, "scandir", scandir)
        assert poll(12) == [("open/a.wav", 0)]
    overview = fleet.overview("pump-1")
    assert (overview.state, overview.source_problem) == ("healthy", "cannot read the folder locked: Permission denied")
    assert poll() == [("open/a.wav", 0), ("locked/a.wav", 0)]


def test_a_name_that_is_no_text(poll, incoming):
    try:
        write_wav(incoming / os.fsdecode(b"k\xfchler.wav"), healthy(1)[0])
    except (OSError, UnicodeError):
        pytest.skip("this file system takes only names in UTF-8")
    assert poll() == [("k\\xfchler.wav", 0)]
