"""Signals from real PLCs and brokers of other implementations, and what the monitor makes of them."""

import asyncio
import os
import signal
import time
from contextlib import contextmanager
from itertools import count, pairwise
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient
from monitor.peers import mbpoll, modbus_plc
from monitor.rig import SQUEAL, fleet_in, free_port, mosquitto, only, until, write_config
from paho.mqtt import publish

from offkey.datasets.simulator import Machine, record, write_wav
from offkey.errors import UsageError
from offkey.monitor.config_file import read_config
from offkey.monitor.history import events
from offkey.monitor.plant import readers, signals
from offkey.monitor.plant.plant import Plant
from offkey.monitor.plant.readings import Snapshot
from offkey.monitor.plant.signals import Signal
from offkey.monitor.replay import Replay
from offkey.monitor.web.app import make_app

_takes = count(1000)


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(readers, "_LONGEST_PAUSE", 1.0)


@contextmanager
def reading(folder, addresses, role="condition"):
    own = [Signal("pump", role, each, 60) for each in addresses]
    plant = Plant(read_config(write_config(folder)))
    plant.start(Snapshot([], 0))
    try:
        plant.read(own)
        yield own
    finally:
        plant.stop()


def gives(own, values):
    until(lambda: [each.view().value for each in own] == values)


def is_lost(one, words):
    until(lambda: words in one.view().problem)
    assert one.view().value is None and one.during(time.time(), time.time()) is None


@contextmanager
def stalled(process):
    os.kill(process.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(process.pid, signal.SIGCONT)


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("plc:502", "needs the form"),
        ("mqtt://me:hunter2/x@broker/topic", "%2F"),
        ("modbus://plc/40001", "holding/0"),
        ("modbus://plc/holding/65535?type=float32", "0 to 65535"),
        ("modbus://plc/coil/1?type=float32", "for a holding or input"),
        ("modbus://plc/input/1?unit=300", "option unit"),
        ("opc.tcp://me:hunter2@plc:4840", "node's id"),
        ("mqtt://\N{HORIZONTAL ELLIPSIS}@broker/pump", "password again"),
        ("mqtt://broker/pumps/+", "one topic"),
        ("mqtt://broker/a?hunter2=1", "the options are"),
        ("mqtt://broker/a?stale_after=5", "a unit"),
    ],
)
def test_a_wrong_address_is_explained_without_its_password(tmp_path, address, cause):
    with pytest.raises(UsageError, match=f"running in .*{cause}") as error:
        read_config(write_config(tmp_path, machine=f"running = '{address}'"))
    assert "hunter2" not in str(error.value)


def test_sound_gets_what_was_said_while_it_was_made(monkeypatch):
    speed = Signal("pump", "condition", "modbus://plc/holding/0", 1000)
    for now, value in enumerate([60] * 20 + [61] * 20 + [100] * 20 + [None] * 20 + [100] * 20):
        monkeypatch.setattr(signals, "time", SimpleNamespace(time=lambda now=now: float(now)))
        if value:  # a reader that hangs says nothing at all
            speed.report(value, value)
    spans = {(5, 15): 60, (18, 28): 61, (35, 45): None, (45, 55): 100, (55, 65): None, (70, 75): None, (85, 95): 100}
    assert {span: speed.during(*span) for span in spans} == spans
    assert speed.during(-30, -20) is None and "clock" in speed.view().problem
    monkeypatch.setattr(signals, "time", SimpleNamespace(time=lambda: 120.0))
    assert speed.during(110, 120) is None and speed.view().problem == "it does not answer"


def test_a_device_that_stays_away_is_tried_less_and_less_often(monkeypatch):
    clock, attempts = [0.0], []

    def refuse(device):
        attempts.append(clock[0])
        reader.signals = reader.signals if len(attempts) < 7 else ()
        raise ConnectionRefusedError

    async def sleep(seconds):
        clock[0] += seconds

    monkeypatch.setattr(readers, "_LONGEST_PAUSE", 15.0)
    monkeypatch.setattr(readers, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(readers, "asyncio", SimpleNamespace(sleep=sleep))
    one = Signal("pump", "running", "modbus://plc/coil/0", 60)
    reader = readers.Reader(one.address.device, refuse)
    reader.signals = [one]
    asyncio.run(reader.run())
    assert [later - earlier for earlier, later in pairwise(attempts)] == [1, 2, 4, 8, 15, 15]


def test_modbus_values_in_every_order_and_through_a_stall_and_a_restart(tmp_path):
    port = free_port()
    values = {
        "coil/2": 1,
        "coil/1": 0,
        "discrete/0": 0,
        "holding/0?scale=0.5": 300,
        "holding/1?type=int16": -2,
        "holding/0?bit=3": 1,
        "holding/2?type=float32": 72.5,
        "holding/4?type=float32&order=CDAB": 72.5,
        "holding/6?type=int32": -70_000,
        "holding/8?type=uint32&order=badc": 0x01020304,
        "holding/8?type=uint32&order=dcba": 0x03040102,
        "holding/0?recipe=true": "recipe 600",
    }
    with reading(tmp_path, [f"modbus://127.0.0.1:{port}/{each}" for each in ["input/16", *values]]) as (wrong, *own):
        is_lost(own[0], "cannot connect")
        with modbus_plc(port) as plc:
            mbpoll(port, "-t", 0, "-r", 3, write=[1])
            mbpoll(port, "-t", 4, "-r", 1, write=[600, 65534])
            mbpoll(port, "-t", "4:float", "-B", "-r", 3, write=[72.5])
            mbpoll(port, "-t", "4:float", "-r", 5, write=[72.5])
            mbpoll(port, "-t", "4:int", "-B", "-r", 7, write=[-70_000])
            mbpoll(port, "-t", 4, "-r", 9, write=[0x0201, 0x0403])
            gives(own, list(values.values()))
            is_lost(wrong, "no such address")
            with stalled(plc):
                is_lost(own[0], "does not answer")
        with modbus_plc(port):
            gives(own[:1], [0])


def test_opcua_values_their_quality_and_a_stall_and_a_restart(tmp_path, opcua_peer):
    port = free_port()
    nodes = ["ns=1;s=On", "nsu=urn:peer;s=Speed", "ns=1;s=Recipe", "ns=1;s=Other", "nsu=urn:other;i=1"]
    with reading(tmp_path, [f"opc.tcp://127.0.0.1:{port}#{each}" for each in nodes]) as own:
        is_lost(own[0], "connection refused")
        opcua_peer(f"serve({port})")
        opcua_peer("set('On', 'Boolean', true), set('Speed', 'Float', 72.5), set('Recipe', 'String', 'PET')")
        gives(own[:3], [1, 72.5, "pet"])
        is_lost(own[3], "no such node (BadNodeIdUnknown)")
        is_lost(own[4], "no such namespace")
        opcua_peer(
            "set('Speed', 'Float', 72.5, 'UncertainLastUsableValue'), set('On', 'Boolean', true, 'BadSensorFailure')"
        )
        is_lost(own[0], "BadSensorFailure")
        is_lost(own[1], "UncertainLastUsableValue")
        with stalled(opcua_peer.process):
            is_lost(own[2], "does not answer")
        opcua_peer("server.shutdown(0)")
        opcua_peer(f"serve({port}).then(() => set('Recipe', 'String', 'Glass'))")
        gives(own[2:3], ["glass"])
    opcua_peer("server.shutdown(0)")


def test_an_opcua_plc_that_needs_encryption_and_a_user(tmp_path, opcua_peer):
    port = free_port()
    opcua_peer(f"serve({port}, 'p#ss').then(() => set('On', 'Boolean', false))")
    addresses = [f"opc.tcp://{each}127.0.0.1:{port}?invert=true#ns=1;s=On" for each in ("plc:p%23ss@", "plc:x@")]
    with reading(tmp_path, addresses, "running") as (right, wrong):
        gives([right], [True])
        is_lost(wrong, "refuses this user or password")
        assert "ss" not in right.view().address
    (known,) = tmp_path.glob("history/opcua/servers/*")
    known.write_bytes(b"that of another server")
    with reading(tmp_path, addresses[:1], "running") as (changed,):
        is_lost(changed, "its certificate has changed")
    opcua_peer("server.shutdown(0)")


def test_mqtt_values_go_stale_and_return_with_the_broker(tmp_path):
    def say(**messages):
        publish.multiple([(f"a b/{each}", text, 1, True) for each, text in messages.items()], "127.0.0.1", port)

    port = free_port()
    topics = ["word", "json?field=motor.amps&above=2", "json", "none", "word?stale_after=1s", "odd"]
    with reading(tmp_path, [f"mqtt://127.0.0.1:{port}/a b/{each}" for each in topics], "running") as own:
        with mosquitto(port):
            say(word="ON", json='{"motor": {"amps": 0.4}}', odd="maybe")
            gives(own[:2], [True, False])
            for one, words in zip(own[2:], ["no field 'value'", "nothing has been", "stale", "'maybe'"], strict=True):
                is_lost(one, words)
        is_lost(own[0], f"127.0.0.1:{port}")
        with mosquitto(port):
            say(word="0")
            gives(own[:1], [False])


def sound(speed, fault=None, kind="pump"):
    return record(Machine(kind, speed=speed / 100), next(_takes), seconds=2, fault=fault)


class Line:
    """A monitor that watches a folder, beside a PLC."""

    def __init__(self, fleet, port):
        self.fleet, self.port, self.watch = fleet, port, only(fleet)
        self.web = TestClient(make_app(fleet), base_url="http://127.0.0.1")

    def command(self, running, speed):
        mbpoll(self.port, "-t", 0, "-r", 1, write=[int(running)])
        mbpoll(self.port, "-t", 4, "-r", 1, write=[speed])
        gives(list(self.watch.signals), [running, speed])
        time.sleep(0.05)  # a file's time is coarser than the clock

    def hear(self, takes):
        rows = self.watch.status.tracker.clock.rows + len(takes)
        for samples in takes:
            write_wav(self.watch.settings.source / f"take-{next(_takes)}.wav", samples)
        until(lambda: self.watch.status.tracker.clock.rows == rows)
        with self.watch.lock:
            return self.watch.status.state

    @property
    def open(self):
        return {each.topic: each for each in events.latest(self.fleet.database, only_open=True)}


@contextmanager
def line(folder, model=None, more=""):
    port = free_port()
    plc = f"modbus://127.0.0.1:{port}"
    machine = f"running = '{plc}/coil/0'\ncondition = '{plc}/holding/0'\n{more}"
    with modbus_plc(port) as process, fleet_in(folder, model, machine=machine) as fleet:
        fleet.start()
        yield Line(fleet, port), process


def test_the_running_signal_stops_a_machine_but_hides_no_fault(tmp_path, pump_model):
    with line(tmp_path, pump_model) as (plant, plc):
        plant.command(False, 0)
        assert plant.hear([sound(100, kind="fan") for _ in range(8)]) == "stopped" and not plant.open
        plant.command(True, 100)
        plant.hear([sound(100, kind="fan") * 0.02 for _ in range(5)])
        assert "broken belt" in plant.open["mismatch"].text and "Signal mismatch" in plant.web.get("/").text
        assert plant.hear([sound(100) for _ in range(3)]) == "healthy" and not plant.open
        plant.command(False, 0)
        assert plant.hear([sound(100, SQUEAL) for _ in range(7)]) == "alarm"
        assert "stuck or inverted" in plant.open["mismatch"].text
        assert plant.hear([sound(100) for _ in range(7)]) == "healthy"
        plc.kill()
        is_lost(plant.watch.signals.running, f"127.0.0.1:{plant.port}")
        assert plant.hear([sound(100, kind="fan") for _ in range(7)]) == "alarm", "by sound alone"
        assert "No running signal" in plant.web.get("/").text and "Lost" in plant.web.get("/machines/pump-1").text


def test_a_replay_takes_the_signal_from_a_manifest(tmp_path, pump_model):
    lines = ["path,running"]
    for number in range(8):
        write_wav(tmp_path / f"{number}.wav", sound(100) * (1 if number < 2 else 0.01))
        lines.append(f"{number}.wav,1")
    (tmp_path / "list.csv").write_text("\n".join(lines))
    replay = Replay(read_config(write_config(tmp_path, pump_model)), [tmp_path / "list.csv"])
    assert [(each.state, each.change, each.after) for each in replay] == [("mismatch", "began", 12)]


def test_a_machine_learns_its_speeds_from_the_plc_and_is_taught_one_more(tmp_path):
    with line(tmp_path, more="learn_for = '80s'\nrefine_for = '0s'\nsegment = '2s'") as (plant, _):
        plant.command(False, 0)
        plant.hear([sound(100, kind="fan") for _ in range(6)])
        assert plant.watch.learner.share_done == 0, "a loud room is not the machine"
        for speed in (60, 100):
            plant.command(True, speed)
            plant.hear([sound(speed) for _ in range(20)])
        until(lambda: plant.watch.judge)
        assert plant.watch.learned_conditions == "60, 100"

        plant.command(True, 75)
        assert plant.hear([sound(75) for _ in range(16)]) == "warning" and list(plant.open) == ["operating_point"]
        event = plant.open["operating_point"]
        assert "condition 75, which was never learned" in event.text
        assert "Learn this condition" in plant.web.get(f"/events/{event.id}").text
        plant.web.post(f"/api/events/{event.id}/normal").raise_for_status()
        assert plant.watch.learned_conditions == "60, 75, 100"
        assert plant.hear([sound(75) for _ in range(8)]) == "healthy"

        plant.command(True, 60)
        assert plant.hear([sound(100) for _ in range(7)]) == "alarm"
        assert "The sound of another speed" in plant.open["sound"].text
