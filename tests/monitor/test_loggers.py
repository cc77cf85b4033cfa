import httpx
import pytest
from monitor.rig import fleet_in, only, until, write_config
from vibration import write_logs

import offkey
from offkey.errors import OffkeyError
from offkey.monitor.config_file import read_config
from offkey.monitor.history import scores
from offkey.monitor.replay import Replay
from offkey.monitor.serve import serving


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    offkey.train(write_logs(folder, range(30)), input_rate=2000, channel="y").save(folder / "model.offkey")
    return folder / "model.offkey"


def test_a_watched_folder_and_an_upload_get_the_scores_of_offkey_score(tmp_path, model):
    incoming = write_logs(tmp_path / "incoming", range(30, 33))
    (incoming / "list.csv").write_text("path\n20260302_050000.csv\n")
    expected = [row.score for row in offkey.load(model).score(incoming, input_rate=2000)]
    with fleet_in(tmp_path, model, machine="input_rate = 2000") as fleet:
        until(lambda: (fleet.folders["pump-1"].poll(), only(fleet).status.segments_scored == 3)[1])
        stored = sorted(scores.latest(fleet.database, only(fleet).id, 10), key=lambda each: each.id)
        assert [each.score for each in stored] == pytest.approx(expected, abs=0.01)
        with serving(fleet) as address:
            upload = {"file": (incoming / "20260302_050000.csv").read_bytes()}
            (row,) = httpx.post(
                f"{address.rstrip('/')}/api/machines/pump-1/score", files=upload, trust_env=False, timeout=60
            ).json()
        assert row["score"] == pytest.approx(expected[0])


@pytest.mark.parametrize(
    ("trained", "settings", "input_rate"),
    [(True, "", 2000), (False, "input_rate = '2 kHz'\nchannel = 'y'\nlearn_for = '7s'", None)],
)
def test_a_replay_alarms_at_the_third_faulty_snapshot(tmp_path, model, trained, settings, input_rate):
    write_logs(logs := tmp_path / "logs", range(30, 66))
    write_logs(logs, range(66, 70), fault=1.0)
    config = read_config(write_config(tmp_path, model if trained else None, machine=settings, alarms=""))
    alarms = [each.file for each in Replay(config, [logs], input_rate=input_rate) if each.state == "alarm"]
    assert alarms == [str(logs / "20260302_112000.csv")]


def test_a_name_for_the_channel_needs_tables(tmp_path):
    with pytest.raises(OffkeyError, match="input_rate"):
        read_config(write_config(tmp_path, machine="channel = 'y'"))
