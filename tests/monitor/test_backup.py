import shutil
import sqlite3
import threading
import zipfile
from contextlib import closing
from itertools import cycle

import pytest
from monitor.rig import faulty, fleet_in, healthy, hear, only, take, until, write_config
from support import run

from offkey.errors import OffkeyError
from offkey.monitor import changes
from offkey.monitor.backup import back_up, restore
from offkey.monitor.config_file import read_config
from offkey.monitor.history import events


def rows(folder, query):
    with closing(sqlite3.connect(folder / "history" / "history.sqlite")) as history:
        return history.execute(query).fetchall()


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_backup_under_load_is_one_moment_and_restores_on_another_computer(tmp_path, pump_model):
    def keep_busy():
        for samples in cycle([*faulty(6), *healthy(6)]):
            if stop.wait(0.005):
                return
            hear(pump, [samples])

    old, new, backup, stop = tmp_path / "old", tmp_path / "new", tmp_path / "plant.zip", threading.Event()
    old.mkdir()
    shutil.copy(pump_model, old / "pump.offkey")
    with fleet_in(old, "pump.offkey") as fleet:
        pump, load = only(fleet), threading.Thread(target=keep_busy)
        learned = changes.add(fleet, {"name": "learned", "source": "b", "learn_for": "40s", "segment": "2s"})
        hear(learned, map(take, range(22)))
        hear(changes.add(fleet, {"name": "learning", "source": "c"}), healthy(3))
        load.start()
        try:
            until(lambda: pump.status.segments_scored > 12)
            result = run("monitor", old / "monitor.toml", "--backup", backup)
            at_its_end = pump.status.segments_scored
            until(lambda: pump.status.segments_scored > at_its_end)
            with pytest.raises(OffkeyError, match="another monitor is using it"):
                restore(fleet.config, backup)
        finally:
            stop.set()
            load.join()
        assert (result.returncode, fleet.troubles()) == (0, {}), result.stderr

    result = run("monitor", write_config(new, "pump.offkey"), "--restore", backup)
    assert result.returncode == 0 and "Brought back the missing model" in result.stderr
    query = "SELECT id, machine, score, state FROM scores ORDER BY id"
    restored = rows(new, query)
    assert restored == rows(old, query)[: len(restored)] != rows(old, query)
    with fleet_in(new, "pump.offkey") as fleet:
        pump, again, learning = fleet.watches.values()
        assert 12 < pump.status.segments_scored == sum(row[1] == pump.id for row in restored)
        assert pump.status.open_kinds == [each.kind for each in events.latest(fleet.database, pump.id, only_open=True)]
        assert again.judge.model.manifest == learned.judge.model.manifest
        assert learning.status.learning.heard == 6
        assert hear(pump, faulty(7)) == "alarm"


@pytest.fixture
def backed_up(tmp_path, pump_model):
    shutil.copy(pump_model, tmp_path / "pump.offkey")
    with fleet_in(tmp_path, "pump.offkey") as fleet:
        hear(only(fleet), healthy(2))
        back_up(fleet.config, tmp_path / "plant.zip")
        hear(only(fleet), healthy(1))
    return read_config(tmp_path / "monitor.toml"), tmp_path / "plant.zip"


def test_a_restore_deletes_nothing(tmp_path, backed_up, pump_model):
    (tmp_path / "pump.offkey").write_bytes(b"a newer model")
    restored = restore(*backed_up)
    assert rows(tmp_path, "SELECT count(*) FROM scores") == [(2,)]
    with closing(sqlite3.connect(restored.set_aside / "history.sqlite")) as before:
        assert before.execute("SELECT count(*) FROM scores").fetchall() == [(3,)]
    ((model, copy),) = restored.models_differing
    assert (model.read_bytes(), copy.read_bytes()) == (b"a newer model", pump_model.read_bytes())


def test_a_bad_backup_changes_nothing(tmp_path, backed_up, pump_model):
    config, backup = backed_up
    whole, before = backup.read_bytes(), files_in(config.data_dir)
    with zipfile.ZipFile(newer := tmp_path / "newer.zip", "w") as archive:
        archive.writestr("offkey-backup.json", '{"format_version": 2}')
    for content, words in (
        (whole[:-100], "cut off"),
        (whole[:5000] + bytes(each ^ 255 for each in whole[5000:5050]) + whole[5050:], "damaged"),
        (pump_model.read_bytes(), "not a backup"),
        (newer.read_bytes(), "upgrade offkey"),
    ):
        backup.write_bytes(content)
        with pytest.raises(OffkeyError, match=words):
            restore(config, backup)
    assert files_in(config.data_dir) == before


def test_a_backup_replaces_only_a_backup(tmp_path, backed_up):
    config, backup = backed_up
    assert back_up(config, backup).scores == 3
    for other in ("monitor.toml", "pump.offkey", "history/history.sqlite", "history/models/a.zip"):
        with pytest.raises(OffkeyError, match="choose another"):
            back_up(config, tmp_path / other)
