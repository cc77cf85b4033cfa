"""The monitor's servers, read by other implementations and by bytes written from the Modbus specification."""

import asyncio
import csv
import socket
import struct
import time
from datetime import datetime

import pytest
from asyncua import Client, ua
from fastapi.testclient import TestClient
from monitor.peers import Refused, mbpoll
from monitor.rig import faulty, fleet_in, healthy, hear, only, until, write_config

from offkey.errors import OffkeyError, UsageError
from offkey.monitor import changes
from offkey.monitor.config_file import read_config
from offkey.monitor.plant import plant
from offkey.monitor.web.app import make_app

MODBUS, OPCUA = "[modbus]\nport = 0\n", "[opcua]\nport = 0\n"


def ask(port, pdu, unit=1):
    """Modbus Messaging on TCP/IP, 3.1.3: a transaction, protocol 0, the length of what follows, and the unit."""
    with socket.create_connection(("127.0.0.1", port), 30) as connection, connection.makefile("rb") as answers:
        connection.sendall(struct.pack(">HHHB", 0x1234, 0, len(pdu) + 1, unit) + pdu)
        transaction, protocol, length, answering = struct.unpack(">HHHB", answers.read(7))
        assert (transaction, protocol, answering) == (0x1234, 0, unit)
        return answers.read(length - 1)


def registers(port, address, count):
    return ask(port, struct.pack(">BHH", 4, address, count))[2:]


def word(port, address):
    return int.from_bytes(registers(port, address, 1))


def test_nothing_is_served_unless_configured_and_then_only_on_loopback(tmp_path):
    config = read_config(write_config(tmp_path))
    assert (config.opcua, config.modbus) == (None, None)
    config = read_config(write_config(tmp_path, top="[modbus]\n[opcua]"))
    assert [(each.host, each.port) for each in (config.modbus, config.opcua)] == [
        ("127.0.0.1", 502),
        ("127.0.0.1", 4840),
    ]
    assert config.opcua.takes_anonymous and not config.opcua.needs_encryption
    with pytest.raises(UsageError, match="needs a user and a password"):
        read_config(write_config(tmp_path, top="[opcua]\nhost = '0.0.0.0'"))
    beyond = read_config(write_config(tmp_path, top="[opcua]\nhost = '0.0.0.0'\nuser = 'a'\npassword = 'b'")).opcua
    assert beyond.needs_encryption and not beyond.takes_anonymous


@pytest.mark.parametrize("section", ["modbus", "opcua"])
def test_a_port_in_use_is_named(tmp_path, section):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with fleet_in(tmp_path, top=f"[{section}]\nport = {port}") as fleet, pytest.raises(OffkeyError, match="in use"):
            fleet.start()


def test_modbus_serves_a_machine_as_its_map_says(tmp_path, pump_model):
    with fleet_in(tmp_path, pump_model, top=MODBUS, name="=pump") as fleet:
        fleet.start()
        port, web = fleet.plant.servers["Modbus"].port, TestClient(make_app(fleet), base_url="http://127.0.0.1")
        table = list(csv.DictReader(web.get("/api/registers.csv").content.decode("utf-8-sig").splitlines()))
        at = {each["name"]: int(each["address"]) for each in table}
        assert {each["machine"] for each in table} == {"", "'=pump"} and "64 to 127" in web.get("/plant").text
        assert (at["heartbeat"], at["state"], table[0]["reference"]) == (0, 64, "300001")

        def read(name, kind="3"):
            return mbpoll(port, "-B", "-t", kind, "-r", at[name] + 1)[0]

        assert [read(each) for each in ("state", "valid", "alarm", "score_x100")] == [8, 0, 0, -32768]
        assert registers(port, at["score"], 2) == b"\x7f\xc0\0\0", "NaN"
        assert read("pattern", "3:float") == pytest.approx(1234.5678, abs=0.01)
        hear(only(fleet), faulty(6))
        until(lambda: read("state") == 3)
        now = fleet.overview("=pump")
        assert [read(each) for each in ("valid", "alarm", "events", "alarms")] == [1, 1, 1, 1]
        assert [read("score", "3:float"), read("level", "3:float")] == pytest.approx([now.score, now.level], rel=1e-4)
        assert (read("level_x10"), read("time", "3:int")) == (round(10 * now.level), round(now.time.timestamp()))
        text = registers(port, at["text"], 48).partition(b"\0")[0].decode()
        assert text and web.get("/api/events").json()[0]["text"].startswith(text)
        beat = word(port, 0)
        until(lambda: word(port, 0) > beat)


def test_modbus_refuses_with_the_exceptions_of_the_specification(tmp_path):
    """Modbus Application Protocol 1.1b3, sections 6.4 and 7."""
    with fleet_in(tmp_path, top=MODBUS) as fleet:
        fleet.start()
        port = fleet.plant.servers["Modbus"].port
        others = [
            "01 0000 0001",
            "03 0000 0001",
            "05 0000 ff00",
            "06 0040 0001",
            "10 0040 0001 02 0001",
            "08 0004 0000",
        ]
        for request in map(bytes.fromhex, others):
            assert ask(port, request) == bytes([request[0] | 0x80, 1]), "illegal function"
        for request, code in {"0080 0001": 2, "007f 0002": 2, "ffff 0002": 2, "0000 0000": 3, "0000 007e": 3}.items():
            assert ask(port, bytes.fromhex(f"04 {request}")) == bytes([0x84, code])
        assert ask(port, bytes.fromhex("04 0000 0001"), unit=2) == bytes([0x84, 11])
        assert ask(port, bytes.fromhex("04 0002 0001"), unit=255) == bytes.fromhex("04 02 0001")
        assert len(registers(port, 0, 125)) == 250
        assert "Illegal function" in mbpoll(port, "-t", 4, "-r", 65, write=[1])


def test_registers_stay_where_they_are_as_machines_come_and_go(tmp_path, pump_model):
    def states():
        return [word(port, 64 * number) for number in (1, 2, 3)]

    with fleet_in(tmp_path, pump_model, top=MODBUS) as fleet:
        fleet.start()
        port = fleet.plant.servers["Modbus"].port
        changes.add(fleet, {"name": "b", "source": "incoming"})
        changes.remove(fleet, "pump-1")
        changes.add(fleet, {"name": "a", "source": "incoming", "paused": True})
        until(lambda: states() == [0, 5, 9])
    with fleet_in(tmp_path, pump_model, top=MODBUS) as fleet:
        fleet.start()
        port = fleet.plant.servers["Modbus"].port
        assert states() == [0, 5, 9]


def test_opcua_serves_each_machine_as_an_object(tmp_path, pump_model, opcua_peer, monkeypatch):
    name = "Línea 1/pump; 2"

    def read(variable):
        return opcua_peer(f"read({variables[variable]!r})")

    with fleet_in(tmp_path, pump_model, top=OPCUA, name=name) as fleet:
        fleet.start()
        watch = only(fleet)
        opcua_peer(f"connect({fleet.plant.servers['OPC UA'].port})")
        variables = opcua_peer(f"children({opcua_peer('children(`i=85`)')[name]!r})")
        assert variables["state"] == f"ns=2;s={name}.state" and read("state") == ["no_data", "Good"]
        assert [read(each) for each in ("score", "level", "alarm", "time")] == [[None, "BadNoCommunication"]] * 4
        opcua_peer(f"subscribe({variables['state']!r})")
        hear(watch, healthy(1))
        until(lambda: ["healthy", "Good"] in opcua_peer("changes"))
        assert read("alarm") == [False, "Good"]
        hear(watch, faulty(6))
        until(lambda: ["alarm", "Good"] in opcua_peer("changes") and read("time")[1] == "Good")
        now = fleet.overview(name)
        until(lambda: [read(each)[0] for each in ("score", "level", "alarm")] == [now.score, now.level, True])
        assert abs(datetime.fromisoformat(read("time")[0]) - now.time).total_seconds() < 0.002
        until(lambda: "tone" in read("alarm_text")[0])
        assert opcua_peer(f"write({variables['alarm']!r}, 'Boolean', false)") == "BadNotWritable"

        watch.source.last_sound = time.monotonic() - 10**6
        watch.source.report("gone", broken_after=0)
        monkeypatch.setattr(watch.source, "report", lambda *_, **__: None)
        until(lambda: read("score") == [None, "BadNoCommunication"])
        assert read("alarm") == [True, "Good"], "an open alarm outlasts its source"

        changes.add(fleet, {"name": f"{name}.state", "source": "incoming"})
        until(lambda: f"{name}.state" in opcua_peer("children(`i=85`)"))
        changes.remove(fleet, name)
        until(lambda: name not in opcua_peer("children(`i=85`)"))
        assert read("state") == [None, "BadNodeIdUnknown"]
        assert opcua_peer(f"read('ns=2;s={name}.state.state')") == ["learning", "Good"]
        opcua_peer("client.disconnect()")


def test_a_guarded_opcua_server_needs_encryption_and_its_user(tmp_path, opcua_peer):
    async def insist_on_no_encryption():
        client = Client(f"opc.tcp://scada:s3cret@127.0.0.1:{port}", timeout=30)
        endpoints = await client.connect_and_get_server_endpoints()
        assert {each.SecurityMode for each in endpoints} == {ua.MessageSecurityMode.SignAndEncrypt}
        await client.connect_sessionless()
        try:
            await client.uaclient.create_session(ua.CreateSessionParameters())
            token = ua.UserNameIdentityToken("username", "scada", b"s3cret")
            await client.uaclient.activate_session(ua.ActivateSessionParameters(UserIdentityToken=token))
        finally:
            client.disconnect_socket()

    with fleet_in(tmp_path, top=f"{OPCUA}user = 'scada'\npassword = 's3cret'\nrequire_encryption = true") as fleet:
        fleet.start()
        port, login = fleet.plant.servers["OPC UA"].port, "userName: 'scada', password: 's3cret'"
        for options, cause in {
            login: "End point must exist|Cannot find an Endpoint",
            "encrypted: true": "ANONYMOUS",
            f"encrypted: true, {login.replace('s3', 'se')}": "BadUserAccessDenied",
        }.items():
            with pytest.raises(Refused, match=cause):
                opcua_peer(f"connect({port}, {{ {options} }})")
        with pytest.raises(ua.uaerrors.BadUserAccessDenied):
            asyncio.run(insist_on_no_encryption())
        opcua_peer(f"connect({port}, {{ encrypted: true, {login} }})")
        assert opcua_peer("read('ns=2;s=pump-1.state')") == ["learning", "Good"]
        opcua_peer("client.disconnect()")


def test_a_monitor_that_stalls_vouches_for_no_machine(tmp_path, pump_model, monkeypatch):
    with fleet_in(tmp_path, pump_model, top=MODBUS) as fleet:
        hear(only(fleet), healthy(1))
        fleet.start()
        port = fleet.plant.servers["Modbus"].port
        assert (word(port, 1), word(port, 65)) == (0, 1)
        monkeypatch.setattr(plant, "_STALLED_AFTER", 0.1)
        with fleet.database.transaction():  # which every other thread has to wait for
            fleet.plant.show(fleet._snapshot())
            until(lambda: (word(port, 1), word(port, 65)) == (1, 0))
