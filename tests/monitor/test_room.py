"""A second microphone, for the room, on every path that the monitor's sound takes."""

import time
from collections import Counter

import httpx
import numpy as np
import pytest
import soundfile
from monitor.rig import RATE, faulty, fleet_in, healthy, only, take

import offkey
from offkey.datasets.simulator import Machine, record
from offkey.errors import OffkeyError
from offkey.model.model import Model
from offkey.monitor.actions import teaching
from offkey.monitor.config_file import read_config
from offkey.monitor.history import clips, events, scores
from offkey.monitor.replay import Replay
from offkey.monitor.serve import serving

CHANNELS = "channel = 2\nroom_channel = 0"


def write(path, takes, neighbour=0.0):
    """The room is on channel 0 and the pump on 2. The neighbour is a fan that stands by the room's microphone."""
    pump = np.concatenate(takes)
    fan = neighbour * record(Machine("fan"), 1, seconds=len(pump) / RATE)
    hiss = np.random.default_rng(len(pump)).normal(0, 0.001, len(pump))
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, np.column_stack([0.2 * pump + 2 * fan + hiss, hiss, pump + fan]), RATE, "FLOAT")
    return path


def process_folder(fleet):
    folder = fleet.folders["pump-1"]
    while time.sleep(folder.poll()) or folder.waiting:
        pass
    return only(fleet).status.state


@pytest.fixture
def rooms(monkeypatch):
    """The room's samples in each segment that any model scores."""

    def score_stretch(model, stretch, real=Model.score_stretch):
        seen.append(stretch.room)
        return real(model, stretch)

    seen = []
    monkeypatch.setattr(Model, "score_stretch", score_stretch)
    return seen


def test_a_models_channels_serve_folders_uploads_and_replays(tmp_path, rooms):
    model = offkey.train(write(tmp_path / "a.wav", [*map(take, range(40))]), segment=2, channel=2, room_channel=0)
    model.save(tmp_path / "pump.offkey")
    path = write(tmp_path / "incoming" / "a.wav", healthy(2), neighbour=0.5)
    expected = [(row.score, row.state) for row in model.score(path)]
    rooms.clear()
    with fleet_in(tmp_path, "pump.offkey") as fleet, serving(fleet) as address:
        assert process_folder(fleet) == "healthy"
        assert [(each.score, each.state) for each in scores.latest(fleet.database, 1, 99)][::-1] == expected
        upload = {"file": path.read_bytes()}
        rows = httpx.post(f"{address}/api/machines/pump-1/score", files=upload, trust_env=False, timeout=60).json()
        assert [(row["score"], row["state"]) for row in rows] == expected
    assert list(Replay(read_config(tmp_path / "monitor.toml"), [path])) == []
    written = np.split(soundfile.read(path, dtype="float32")[0][:, 0], 2)
    assert Counter(each.tobytes() for each in rooms) == {each.tobytes(): 3 for each in written}


def test_it_learns_with_the_room_and_keeps_it_for_this_was_normal(tmp_path):
    with fleet_in(tmp_path, machine=f"{CHANNELS}\nlearn_for = '80s'\nsegment = '2s'") as fleet:
        watch = only(fleet)
        write(tmp_path / "incoming" / "1.wav", [*map(take, range(40))])
        assert process_folder(fleet) == "healthy"
        assert watch.judge.model.machine("pump-1").room_channel == clips.ROOM_CHANNEL
        write(tmp_path / "incoming" / "3.wav", faulty(16))
        assert process_folder(fleet) == "alarm"
        (event,) = events.latest(fleet.database)
        lead = clips.lead(fleet.database, event.id, "pump-1")
        assert lead.room.std() == pytest.approx(0.2 * lead.samples.std(), rel=0.05)
        teaching.mark_normal(watch, event.id, audio=True)
        write(tmp_path / "incoming" / "4.wav", faulty(8, 20))
        assert process_folder(fleet) == "healthy"


def test_a_source_without_the_rooms_channel_is_judged_and_says_so(tmp_path, pump_model):
    with fleet_in(tmp_path, pump_model, machine="room_channel = 1") as fleet:
        soundfile.write(tmp_path / "incoming" / "a.wav", np.concatenate(faulty(6)), RATE)
        assert process_folder(fleet) == "alarm"
        assert "no channel 1 for the room" in fleet.overview("pump-1").source_problem


def test_one_channel_cannot_be_both(tmp_path):
    with pytest.raises(OffkeyError, match="channel 0 cannot be both"), fleet_in(tmp_path, machine="room_channel = 0"):
        pass
