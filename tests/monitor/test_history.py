import shutil
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from monitor.rig import WEBHOOK, faulty, fleet_in, healthy, hear, only, posted, take

from offkey.datasets.simulator import write_wav
from offkey.errors import OffkeyError
from offkey.model.rows import Row
from offkey.monitor.config import History
from offkey.monitor.history import clips, events, limits, scores
from offkey.monitor.history.database import FILE_NAME, SCHEMA_VERSION, Database
from offkey.monitor.units import DAY, HOUR

STORED = Path(__file__).with_name("history-v1.sqlite")


@pytest.fixture
def stored(tmp_path):
    (tmp_path / "history").mkdir()
    return shutil.copy(STORED, tmp_path / "history" / FILE_NAME)


def counts(database, *tables):
    return [database.value(f"SELECT count(*) FROM {table}") for table in tables]


def test_a_history_of_version_2_opens_whole(tmp_path, pump_model):
    (tmp_path / "history").mkdir()
    shutil.copy(STORED.with_name("history-v2.sqlite"), tmp_path / "history" / FILE_NAME)
    with fleet_in(tmp_path, pump_model, top=WEBHOOK) as fleet:
        watch, alarm = only(fleet), events.latest(fleet.database)[0]
        assert (watch.status.state, len(scores.latest(fleet.database, watch.id, 100))) == ("alarm", 20)
        assert (alarm.kind, alarm.ended, alarm.explanation["kind"]) == ("alarm", None, "tone")
        assert alarm.acknowledged


def test_a_history_of_version_1_opens_whole(tmp_path, stored, pump_model):
    """It was made by `make_stored_history.py`, and must never be made again: users have files like it."""
    with fleet_in(tmp_path, pump_model, top=WEBHOOK) as fleet:
        database, watch = fleet.database, only(fleet)
        assert database.value("PRAGMA integrity_check") == "ok"
        assert (watch.status.state, watch.status.segments_scored) == ("alarm", 20)
        alarm, stop = events.latest(database)
        assert (stop.kind, stop.began.isoformat(), bool(stop.ended)) == ("stopped", "2026-03-01T08:00:10+00:00", True)
        assert (alarm.kind, alarm.ended, alarm.explanation["kind"], bool(alarm.acknowledged)) == (
            "alarm",
            None,
            "tone",
            True,
        )
        assert [each.change for each in events.changes(database, alarm.id)] == ["began", "escalated", "acknowledged"]
        assert len(clips.lead(database, alarm.id, "pump").samples) == 32_000
        assert "event-card" in events.card(database, alarm.id)
        found = scores.latest(database, watch.id, 100)
        assert (len(found), found[0].file, found[0].start) == (20, "20260301T080000Z.wav", 38)
        assert round(sum(each.score for each in found if each.state == "anomalous"), 2) == 246.88
        assert [each.state for each in scores.states(database, watch.id, 9)][::-1] == [
            "healthy",
            "stopped",
            "healthy",
            "warning",
            "alarm",
        ]
        assert [(each.event.topic, each.change) for each in posted(fleet)] == [
            ("stop", "began"),
            ("stop", "ended"),
            ("sound", "began"),
            ("sound", "escalated"),
        ]
        assert clips.lead(database, alarm.id, "pump").recording.file == "20260301T080000Z.wav"
        assert hear(watch, faulty(20)) == "alarm" and not posted(fleet)
        assert hear(watch, healthy(6)) == "healthy" and events.get(database, alarm.id).ended


def test_every_open_event_and_learning_come_through_the_migration(tmp_path, stored, pump_model):
    with closing(sqlite3.connect(stored)) as old, old:
        for kind in ("sensor_fault", "no_data"):
            old.execute("INSERT INTO events (machine, stored, kind, began, text) VALUES (1, 0, ?, 1e9, '')", [kind])
        old.execute("UPDATE machines SET status = json_set(status, '$.silent', json('true'))")
        old.execute("""INSERT INTO machines VALUES (2, 'new', '{"learned": 20.0}')""")
    for slot, samples in enumerate(healthy(10)):
        write_wav(tmp_path / "history" / "learning" / "2" / f"{9 * slot:06}.wav", samples)
    other = "[[machines]]\nname = 'new'\nsource = 'incoming'\nlearn_for = '40s'"
    with fleet_in(tmp_path, pump_model, machine=other) as fleet:
        assert fleet.overview("pump-1").open == ["alarm", "sensor_fault", "no_data"]
        assert hear(fleet.watches["pump-1"], healthy(6)) == "healthy"
        assert events.latest(fleet.database, only_open=True) == []
        assert fleet.overview("new").learning_progress == 0.5
        assert hear(fleet.watches["new"], map(take, range(10))) == "healthy"
        assert fleet.watches["new"].judge.model.machine("new").segments == 20


def test_models_of_version_1_know_which_they_were_made_from(stored):
    with closing(sqlite3.connect(stored)) as old, old:
        for made, event, undone in ((10, None, None), (20, 1, 45), (30, 2, 40), (50, 3, None)):
            old.execute("INSERT INTO models VALUES (NULL, 1, ?, '', 'file', ?, ?)", (made, event, undone))
    with closing(Database(stored)) as database:
        rows = database.rows("SELECT parent, reason FROM models")
    assert [row["parent"] for row in rows] == [0, 1, 2, 1]
    assert [row["reason"] for row in rows] == ["learned", *["marked_normal"] * 3]


def test_notices_of_version_1_go_by_position_only_once(tmp_path, stored, pump_model):
    for outputs in ("", WEBHOOK):
        with fleet_in(tmp_path, pump_model, top=outputs) as fleet:
            assert fleet.outbox.stranded() == 4


def test_a_migration_that_fails_leaves_version_1(stored):
    with closing(sqlite3.connect(stored)) as old, old:
        old.execute("CREATE TABLE outputs (in_the_way)")
    with pytest.raises(OffkeyError, match="already exists"):
        Database(stored)
    with closing(sqlite3.connect(stored)) as old:
        assert old.execute("PRAGMA user_version").fetchone() == (1,)
        assert "topic" not in str(old.execute("PRAGMA table_info(events)").fetchall())


def test_a_migrated_history_has_the_layout_of_a_new_one(stored):
    def layout(database):
        indexes = database.rows("SELECT name, sql FROM sqlite_master WHERE type = 'index'")
        columns = database.rows("SELECT m.name, info.* FROM sqlite_master m, pragma_table_info(m.name) info")
        return sorted(str(tuple(row)) for row in indexes + columns)

    with closing(Database(stored)) as old, closing(Database(None)) as new:
        assert layout(old) == layout(new)


@pytest.mark.parametrize(
    ("change", "message"),
    [(f"PRAGMA user_version = {SCHEMA_VERSION + 1}", "newer offkey"), ("PRAGMA application_id = 0", "not an offkey")],
)
def test_a_newer_or_foreign_file_is_refused_untouched(stored, change, message):
    with closing(sqlite3.connect(stored)) as connection:
        connection.execute(change)
    before = stored.read_bytes()
    with pytest.raises(OffkeyError, match=message):
        Database(stored)
    assert stored.read_bytes() == before


def test_a_damaged_file_is_refused(stored):
    stored.write_bytes(b"damaged" * 1000)
    with pytest.raises(OffkeyError, match="not a database"):
        Database(stored)


def test_a_second_monitor_is_refused(tmp_path, pump_model):
    with fleet_in(tmp_path, pump_model), pytest.raises(OffkeyError, match="another monitor"), fleet_in(tmp_path):
        pass


def test_age_removes_all_but_open_events_and_totals(stored, monkeypatch):
    with closing(Database(stored)) as database:
        written = database.value("SELECT max(stored) FROM scores")
        for days, left in ((29, [20, 1, 2]), (31, [0, 0, 1])):  # by when it was stored, and not when it was recorded
            monkeypatch.setattr(time, "time", lambda days=days: written + days * DAY)
            limits.enforce(database, History(keep="30d"))
            assert counts(database, "scores", "hours", "events") == left
        assert events.latest(database)[0].kind == "alarm"


def test_size_removes_old_sound_and_scores_first(tmp_path, pump_model):
    with fleet_in(tmp_path, pump_model) as fleet:
        database, watch = fleet.database, only(fleet)
        hear(watch, faulty(16) + healthy(6) + faulty(6))
        database.change(
            """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 50000)
            INSERT INTO scores (machine, stored, time, state, note) SELECT 1, ?, i, 'normal', '' FROM n""",
            time.time(),
        )
        assert database.used_bytes > 4_000_000
        assert limits.enforce(database, History(max_size="2MB"))
        (opened, ended) = events.latest(database)
        assert (clips.count(database, opened.id), clips.count(database, ended.id) < 4) == (6, True)
        assert database.value("SELECT max(time) FROM scores") == 50_000
    assert (tmp_path / "history" / FILE_NAME).stat().st_size <= 2_000_000


def test_long_trends_agree_with_the_scores():
    database, row = Database(None), Row("", "", 0, 2, 0, 0, "normal")
    for step in range(600):
        scores.add(database, 1, replace(row, score=step % 7), 1e9 + step * HOUR / 4, -30, None)
    scores.add(database, 1, replace(row, score=99, state="stopped"), 1e9, -70, None)
    points = scores.trend(database, 1, 1e9 + 150 * HOUR, 7 * DAY)
    assert sum(each.segments for each in points) == 600
    assert sum(each.mean * each.segments for each in points) == pytest.approx(sum(step % 7 for step in range(600)))
    assert (min(each.lowest for each in points), max(each.highest for each in points)) == (0, 6)
