"""Real servers and monitors on free loopback ports, for the monitor's tests and benchmarks."""

import getpass
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path

import httpx
import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from offkey.datasets.reading import Stretch
from offkey.datasets.recording import Recording
from offkey.datasets.simulator import OBVIOUS, Fault, Machine, record
from offkey.monitor.config_file import read_config
from offkey.monitor.fleet import open_fleet
from offkey.monitor.sources.pieces import Piece

RATE = 16_000
SQUEAL = Fault("tone", OBVIOUS)
# With segments of 2 s: a warning after 3 faulty ones, an alarm after 6, a stop after 2, and all clear after 5.
QUICK = '[alarms]\nalarm_after = "12s"\nclear_after = "10s"\n'
WEBHOOK = "[[notify]]\nurl = 'json://127.0.0.1:9/never-started'"

_runs = count(1)


@cache
def take(seed, fault=None):
    return record(Machine("pump"), seed, seconds=2, fault=fault)


def healthy(number):
    """Takes that the `pump_model` fixture has not learned."""
    return [take(100 + each) for each in range(number)]


def faulty(number, first=0):
    return [take(200 + first + each, SQUEAL) for each in range(number)]


def hear(watch, takes):
    for samples in takes:
        watch.process(Piece(Stretch(Recording("live sound"), samples, RATE, 0.0), 2.0, 2.0))
    return watch.status.state


def posted(fleet):
    """Empty the first output's outbox, and give its notices."""
    notices = []
    for row in fleet.outbox.due(fleet.couriers[0].output.key):
        notices.append(fleet.outbox.get(row))
        fleet.outbox.remove(row)
    return notices


def told(fleet):
    return [(each.kind, each.change) for each in posted(fleet)]


def judged(watch, rows):
    """Give it rows that were made by hand, as if its model had scored healthy sound so."""
    for row in rows:
        stretch = Stretch(Recording(row.file), healthy(1)[0], RATE, row.start, row.time)
        watch.process(Piece(stretch, 2.0, stretch.end), (watch.judge, row))
    return watch.status.state


def write_config(folder, model=None, *, top="", web="", machine="", name="pump-1", source="incoming", alarms=QUICK):
    (folder / "incoming").mkdir(parents=True, exist_ok=True)
    lines = [alarms, top, "[web]", "port = 0", web, "[[machines]]", f"name = {json.dumps(name, ensure_ascii=False)}"]
    lines += [f"source = '{source}'", 'settle = "0.05s"', f"model = '{model}'" if model else "", machine]
    (path := folder / "monitor.toml").write_text("\n".join(lines), encoding="utf-8")
    return path


def fleet_in(folder, model=None, **settings):
    return open_fleet(read_config(write_config(folder, model, **settings)))


def only(fleet):
    (watch,) = fleet.watches.values()
    return watch


def until(condition, seconds=60):
    """The limit only ends a test that would hang."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def _server(command, port):
    def listening():
        assert process.poll() is None, f"{command[0]} ended"
        with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
            return True

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            until(listening)
            yield process
        finally:
            process.kill()


def _daemon(name):
    return shutil.which(name, path=f"{os.environ.get('PATH', '')}{os.pathsep}/usr/sbin")


def mosquitto(port, settings=None):
    """With no configuration it listens on loopback only."""
    if not (program := _daemon("mosquitto")):
        pytest.skip("mosquitto is not installed")
    return _server([program, *(["-c", str(settings)] if settings else ["-p", str(port)])], port)


def nginx(port, certificate, location):
    """With TLS, and these lines in its only `location`. Its key and its files lie beside the certificate."""
    if not (program := _daemon("nginx")):
        pytest.skip("nginx is not installed")
    folder = certificate.parent
    scratch = " ".join(f"{each}_temp_path {folder};" for each in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (settings := folder / "nginx.conf").write_text(
        f"""daemon off; master_process off; user {getpass.getuser()}; pid {folder}/nginx.pid; events {{}}
        http {{ access_log off; {scratch} server {{
            listen 127.0.0.1:{port} ssl;
            ssl_certificate {certificate}; ssl_certificate_key {certificate.with_suffix(".key")};
            location / {{ {location} }}
        }} }}"""
    )
    return _server([program, "-e", "stderr", "-c", str(settings)], port)


@cache
def _rtsp_command():
    command = [shutil.which("python3", path=os.defpath), str(Path(__file__).with_name("rtsp_server.py"))]
    return command if command[0] and not subprocess.run(command, capture_output=True).returncode else None


def rtsp_server(port, wav, *options):
    """At rtsp://127.0.0.1:PORT/sound."""
    if not (command := _rtsp_command()):
        pytest.skip("GStreamer's RTSP server is not installed for the system's Python")
    return _server([*command, str(port), str(wav), *options], port)


@contextmanager
def subscribed(port):
    """Give a list that fills with (topic, payload, retained)."""
    messages, ready = [], []
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_connect = lambda *_: client.subscribe("#", qos=1)
    client.on_subscribe = lambda *_: ready.append(True)
    client.on_message = lambda _, __, each: messages.append((each.topic, each.payload.decode(), each.retain))
    client.connect("127.0.0.1", port)
    client.loop_start()
    try:
        until(lambda: ready)
        yield messages
    finally:
        client.disconnect()
        client.loop_stop()


def monitor_process(config, **options):
    return started([sys.executable, "-m", "offkey", "monitor", str(config)], config.parent, **options)


@contextmanager
def started(command, folder, **options):
    """A monitor, once it is up: the process, a client for its API, and its log file."""
    log = folder / f"log-{next(_runs)}.txt"

    def address():
        text = log.read_text(encoding="utf-8", errors="replace")
        assert process.poll() is None, text
        return re.search(r"is at (http://\S+)\n", text)

    with log.open("wb") as file, subprocess.Popen(command, stderr=file, **options) as process:
        try:
            with httpx.Client(base_url=until(address, 300)[1], timeout=60, trust_env=False) as client:
                yield process, client, log
        finally:
            process.kill()
