"""The plant's side, in other implementations than the monitor's: libmodbus with mbpoll, and node-opcua."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from monitor.rig import _server


def mbpoll(port, *options, write=()):
    """The values that it read, or its error. Addresses count from 1, as in manuals, unless `-0` is given."""
    if not shutil.which("mbpoll"):
        pytest.skip("mbpoll is not installed")
    command = ["mbpoll", "-1", "-o", "10", "-p", str(port), *map(str, options), "127.0.0.1", "--", *map(str, write)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    values = re.findall(r"^\[\d+\]:\s+(?:\d+ \()?([^\s)]+)", done.stdout, re.MULTILINE)
    return done.stderr.strip() or [float(each) for each in values]


def modbus_plc(port):
    if not shutil.which("mbpoll"):
        pytest.skip("mbpoll is not installed, and with it libmodbus")
    return _server([sys.executable, str(Path(__file__).with_name("libmodbus_server.py")), str(port)], port)


class Refused(Exception):
    pass


@contextmanager
def node_opcua(folder):
    """Give a function that evaluates an expression in opcua_peer/peer.js. Its `process` can be stopped."""
    home = Path(__file__).with_name("opcua_peer")
    if not shutil.which("node") or not (home / "node_modules").exists():
        pytest.skip("node-opcua is not installed: run npm ci in tests/monitor/opcua_peer")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["node", home / "peer.js", folder], encoding="utf-8", **pipes) as process:

        def ask(expression):
            print(expression, file=process.stdin, flush=True)
            answer = json.loads(next(line for line in process.stdout if line.startswith("result "))[7:])
            if "error" in answer:
                raise Refused(answer["error"])
            return answer["value"]

        ask.process = process
        try:
            yield ask
        finally:
            process.kill()
