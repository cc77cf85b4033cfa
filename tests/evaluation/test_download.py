"""`dcase get` against a local server that answers as Zenodo does, and fails as networks do."""

import hashlib
import io
import json
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from offkey.evaluation.dcase import download
from offkey.evaluation.dcase.zenodo import RECORDS

DEVELOPMENT, ADDITIONAL, EVALUATION = RECORDS[2023]
SOUND = bytes(range(256)) * 40


def zipped(*names):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in names:
            archive.writestr(name, SOUND)
    return content.getvalue()


class Zenodo(BaseHTTPRequestHandler):
    def do_GET(self):
        server, parts = self.server, self.path.partition("?")[0].split("/")
        if parts[1] == "api":
            files = [
                {"key": key, "size": len(content), "checksum": f"md5:{hashlib.md5(content).hexdigest()}"}
                for key, content in server.records[int(parts[3])].items()
            ]
            record = {"files": files, "metadata": {"license": {"id": "cc-by-nc-sa-4.0"}}}
            return self.answer(200, server.page or json.dumps(record).encode())
        server.ranges.append(self.headers["Range"])
        mishap = server.mishaps.pop(0) if server.mishaps else None
        if isinstance(mishap, tuple):
            return self.answer(mishap[0], b"", mishap[1])
        first = int(self.headers["Range"][6:-1]) if self.headers["Range"] and mishap != "no ranges" else 0
        content = server.records[int(parts[2])][parts[4]][first:]
        content = content[::-1] if mishap == "damaged" else content
        return self.answer(206 if first else 200, content, sent=1000 if mishap == "cut" else None)

    def answer(self, status, body, headers=None, sent=None):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[:sent])

    def log_message(self, *_):
        pass


@pytest.fixture
def zenodo(cli, monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Zenodo) as server:
        server.records = {
            DEVELOPMENT: {"dev_fan.zip": zipped("fan/train/a.wav"), "dev_valve.zip": zipped("valve/train/a.wav")},
            ADDITIONAL: {"eval_data_ToyTrain_train.zip": zipped("ToyTrain/train/a.wav"), "README.md": b""},
            EVALUATION: {
                "eval_data_ToyTrain_test_r2.zip": zipped("ToyTrain/test/new.wav"),
                "eval_data_ToyTrain_test.zip": zipped("ToyTrain/test/old.wav"),
            },
        }
        server.mishaps, server.ranges, server.waits, server.page = [], [], [], None
        address = f"http://127.0.0.1:{server.server_port}"
        server.get = lambda *arguments: cli("dcase", "get", 2023, *arguments, "--server", address)
        server.fan = tmp_path / "dcase2023" / "dev_data" / "fan" / "train" / "a.wav"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(download, "time", SimpleNamespace(sleep=server.waits.append, time=time.time))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_it_fetches_the_chosen_types_once(zenodo, tmp_path):
    result = zenodo.get("FAN", "toytrain")
    assert result.code == 0 and "cc-by-nc-sa-4.0" in result.err
    files = {file.relative_to(tmp_path / "dcase2023").as_posix() for file in tmp_path.rglob("*.wav")}
    assert files == {"dev_data/fan/train/a.wav", "eval_data/ToyTrain/train/a.wav", "eval_data/ToyTrain/test/new.wav"}
    assert not list(tmp_path.rglob("*.zip"))
    zenodo.fan.unlink()
    assert zenodo.get("fan", "ToyTrain").err.count("already") == 2
    assert len(zenodo.ranges) == 4 and zenodo.fan.read_bytes() == SOUND


def test_only_one_set(zenodo, tmp_path):
    assert zenodo.get("--only", "development", "-o", "here").code == 0
    assert sorted(file.parts[-3] for file in (tmp_path / "here").rglob("*.wav")) == ["fan", "valve"]


def test_cut_connections_are_resumed_while_they_make_progress(zenodo):
    zenodo.mishaps += ["cut"] * 8
    assert zenodo.get("fan").code == 0
    assert zenodo.ranges == [None, *(f"bytes={number}000-" for number in range(1, 9))]
    assert zenodo.fan.read_bytes() == SOUND


def test_a_server_may_ignore_the_range(zenodo):
    zenodo.mishaps += ["cut", "no ranges"]
    assert zenodo.get("fan").code == 0 and zenodo.fan.read_bytes() == SOUND


def test_it_waits_as_long_as_the_server_asks(zenodo):
    zenodo.mishaps += [(429, {"Retry-After": 7}), (429, {"X-RateLimit-Reset": int(time.time()) + 60})]
    assert zenodo.get("fan").code == 0
    assert zenodo.waits[0] == 7 and 30 < zenodo.waits[1] <= 60


def test_it_gives_up_and_the_next_command_goes_on(zenodo):
    zenodo.mishaps += ["cut", *[(503, {})] * download.ATTEMPTS]
    result = zenodo.get("fan")
    assert result.code == 1 and "503" in result.err
    assert zenodo.get("fan").code == 0 and zenodo.ranges[-1] == "bytes=1000-"


def test_a_wrong_checksum_unpacks_nothing(zenodo):
    zenodo.mishaps += ["damaged"]
    result = zenodo.get("fan")
    assert result.code == 1 and "wrong checksum" in result.err and not zenodo.fan.exists()
    assert zenodo.get("fan").code == 0


@pytest.mark.parametrize("name", ["../out.wav", "fan/../../out.wav", "..\\out.wav", "{folder}/out.wav"])
def test_a_zip_whose_paths_leave_the_folder(zenodo, tmp_path, name):
    zenodo.records[DEVELOPMENT]["dev_fan.zip"] = zipped("fan/train/a.wav", name.format(folder=tmp_path))
    result = zenodo.get("fan")
    assert result.code == 1 and "leaves the folder" in result.err
    assert not list(tmp_path.rglob("*.wav"))


def test_other_failures_name_their_cause(zenodo):
    assert "choose from fan, valve, ToyTrain" in zenodo.get("fun").err
    zenodo.mishaps += [(404, {})]
    assert "404" in zenodo.get("fan").err and not zenodo.waits
    zenodo.records[DEVELOPMENT]["dev_fan.zip"] = b"not a zip"
    assert "cannot unpack" in zenodo.get("fan").err
    zenodo.page = b"<html>Down for maintenance</html>"
    assert "does not list files" in zenodo.get("fan").err
