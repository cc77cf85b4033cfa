"""`offkey monitor` in a process of its own."""

import json
import os
import signal
import socket
import sqlite3
import sys
from contextlib import closing

import numpy as np
import pytest
from monitor.rig import (
    faulty,
    free_port,
    healthy,
    monitor_process,
    mosquitto,
    started,
    subscribed,
    take,
    until,
    write_config,
)
from support import run

from offkey.datasets.simulator import write_wav
from offkey.monitor.config_file import read_config
from offkey.monitor.replay import Replay


def machine(client):
    return client.get("/api/machines").json()[0]


@pytest.mark.skipif(os.name == "nt", reason="it needs POSIX signals")
def test_a_kill_loses_and_repeats_nothing_and_signals_end_it_cleanly(tmp_path, pump_model):
    port = free_port()
    config = write_config(tmp_path, pump_model, top=f"[mqtt]\nurl = 'mqtt://127.0.0.1:{port}'", name="Kühler")
    for number in range(4):
        write_wav(tmp_path / "incoming" / f"{number}.wav", np.concatenate(faulty(20)))
    with mosquitto(port), subscribed(port) as messages:
        with monitor_process(config) as (process, client, _):
            until(lambda: machine(client)["state"] == "alarm" and ("offkey/status", "online", False) in messages)
            process.kill()
        until(lambda: ("offkey/status", "offline", False) in messages)  # the last will
        for ending in (signal.SIGTERM, signal.SIGINT):
            with monitor_process(config, env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"}) as (process, client, log):
                assert machine(client)["state"] == "alarm"
                until(lambda: machine(client)["segments_scored"] == 80)
                assert len(client.get("/api/events").json()) == 1
                process.send_signal(ending)
                assert process.wait(60) == 0
                assert log.read_bytes().endswith(b"Stopped.\n")
    with closing(sqlite3.connect(tmp_path / "history" / "history.sqlite")) as history:
        heard = history.execute("SELECT name, start FROM scores JOIN files ON files.id = file ORDER BY scores.id")
        assert heard.fetchall() == [(f"{number}.wav", start) for number in range(4) for start in range(0, 40, 2)]


def test_a_replay_shows_the_alarms_and_leaves_no_trace(tmp_path, pump_model):
    write_wav(tmp_path / "past" / "b_20260301T080000Z.wav", np.concatenate(healthy(5) + faulty(10)))
    write_wav(tmp_path / "past" / "a_20260301T090000Z.wav", np.concatenate(healthy(6)))
    with socket.create_server(("127.0.0.1", 0)) as ours:
        config = write_config(tmp_path, pump_model, top=f"[mqtt]\nurl = 'mqtt://127.0.0.1:{ours.getsockname()[1]}'")
        result = run("monitor", config, "--replay", tmp_path / "past", "--format", "json")
        ours.setblocking(False)
        with pytest.raises(BlockingIOError):
            ours.accept()
    assert [(row["state"], row["change"], row["after"], row["time"][11:19]) for row in json.loads(result.stdout)] == [
        ("warning", "began", 16, "08:00:14"),
        ("alarm", "escalated", 22, "08:00:20"),
        ("alarm", "ended", 40, "09:00:08"),
    ]
    assert (result.returncode, result.stderr) == (0, "1 alarm and 0 warnings in 42 s of sound.\n")
    assert not (tmp_path / "history").exists()


def test_a_replay_learns_a_machine_that_has_no_model(tmp_path):
    for number, samples in enumerate([*map(take, range(40)), *faulty(6)]):
        write_wav(tmp_path / "past" / f"{number}.wav", samples)
    replay = Replay(read_config(write_config(tmp_path, machine="learn_for = '80s'")), [tmp_path / "past"])
    assert [(each.state, each.after) for each in replay] == [("warning", 86), ("alarm", 92)]
    assert replay.seconds_learning == 80


def test_a_port_in_use_is_one_line(tmp_path, pump_model):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        config = write_config(tmp_path, pump_model)
        config.write_text(config.read_text().replace("port = 0", f"port = {taken.getsockname()[1]}"))
        result = run("monitor", config, timeout=120)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "cannot listen on 127.0.0.1" in result.stderr


@pytest.mark.skipif(os.name == "nt", reason="it needs POSIX signals")
def test_the_live_demo_reaches_its_alarm_and_tidies_up(tmp_path):
    script = (
        "import pathlib, sys; from offkey.monitor import live_demo as demo\n"
        "demo.SPEED, demo.FLEET = 100, {name: demo.FLEET[name] for name in ('feed-pump', 'new-pump')}\n"
        "demo.run(pathlib.Path(sys.argv[1]), 0)"
    )
    with started([sys.executable, "-c", script, tmp_path / "demo"], tmp_path) as (process, client, _):
        until(lambda: machine(client)["state"] == "alarm", 300)
        assert machine(client)["name"] == "feed-pump"
        process.terminate()
        assert process.wait(60) == 0
    assert not list((tmp_path / "demo").iterdir())
