import io
import mimetypes
import re
import socket
from contextlib import contextmanager
from urllib.parse import quote

import httpx
import numpy as np
import pytest
import soundfile
from monitor.rig import RATE, faulty, fleet_in, healthy, hear, only
from prometheus_client.parser import text_string_to_metric_families

import offkey
from offkey.datasets.reading import Unreadable
from offkey.datasets.recording import Recording
from offkey.monitor.history.files import Bookmark
from offkey.monitor.serve import serving
from offkey.monitor.sources.pieces import Piece

NAME = '<b>"pump"</b> 1/2 & 50%?'
MACHINE = f"/api/machines/{quote(NAME, safe='')}"
TOKEN = "correct-horse-battery"
STATIC = {"dashboard.js": "text/javascript", "dashboard.css": "text/css", "icon.svg": "image/svg+xml"}


@contextmanager
def served(folder, model, **settings):
    with (
        fleet_in(folder, model, name=NAME, **settings) as fleet,
        serving(fleet) as address,
        httpx.Client(base_url=address, timeout=60, trust_env=False) as client,
    ):
        hear(only(fleet), healthy(4) + faulty(8))
        yield client


@pytest.fixture(scope="module")
def client(tmp_path_factory, pump_model):
    """Of a machine in alarm. Its tests change nothing."""
    with served(
        tmp_path_factory.mktemp("web"), pump_model, web="max_upload = '1MB'\nmax_upload_length = '1min'"
    ) as client:
        yield client


def encoded(samples, form="WAV"):
    soundfile.write(file := io.BytesIO(), samples, RATE, format=form)
    return file.getvalue()


def test_machines_scores_and_events(client):
    (machine,) = client.get("/api/machines").json()
    assert (machine["name"], machine["state"], machine["segments_scored"]) == (NAME, "alarm", 12)
    assert client.get(MACHINE).json() == machine
    first = client.get(f"{MACHINE}/scores", params={"limit": 5}).json()
    rest = client.get(f"{MACHINE}/scores", params={"before": first[-1]["time"]}).json()
    assert [each["id"] for each in first + rest] == list(range(12, 0, -1))
    assert sum(each["segments"] for each in client.get(f"{MACHINE}/trend?span=1y").json()) == 12
    assert [each["state"] for each in client.get(f"{MACHINE}/states").json()] == ["alarm", "warning", "healthy"]
    (event,) = client.get("/api/events", params={"machine": NAME, "open": True}).json()
    assert client.get(f"/api/events/{event['id']}").json() == event
    heard, _ = soundfile.read(io.BytesIO(client.get(f"/api/events/{event['id']}/audio").content), dtype="float32")
    assert np.array_equal(heard, faulty(6)[-1])


def test_metrics_and_health(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    values = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
    assert (values["offkey_state", NAME, "alarm"], values["offkey_state", NAME, "healthy"]) == (1, 0)
    assert values["offkey_segments_scored_total", NAME] == 12
    assert values["offkey_segment_state", NAME, "anomalous"] == values["offkey_trend", NAME, "steady"] == 1
    assert values["offkey_segment_state", NAME, "shifted"] == values["offkey_event_open", "disturbed", NAME] == 0
    assert client.get("/healthz").json() == {"ok": True, "problems": []}


@pytest.mark.parametrize("path", ["/", "/events", "/events/1", MACHINE.removeprefix("/api")])
def test_names_stay_text_in_pages(client, path):
    page = client.get(path)
    assert "&lt;b&gt;&#34;pump&#34;" in page.text and '"pump"' not in page.text
    assert page.headers["content-security-policy"].startswith("default-src 'self'")


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("GET", "/api/machines/nobody", None, 404),
        ("GET", "/api/events/99", None, 404),
        ("GET", f"/api/events/{10**30}", None, 422),
        ("GET", f"{MACHINE}/scores?limit=99999999", None, 422),
        ("GET", f"{MACHINE}/scores?before=0001-01-01T00:00:00", None, 422),
        ("GET", f"{MACHINE}/trend?span=soon", None, 422),
        ("POST", "/api/events/1/shelve", {"duration": "2y"}, 422),
        ("POST", "/api/events/1/shelve", {"duration": "1" * 20_000}, 413),
        ("DELETE", "/api/events/1/normal", None, 409),
        ("POST", f"{MACHINE}/revert", None, 409),
        ("POST", f"{MACHINE}/score", None, 422),
        ("POST", "/api/test-alarm", None, 409),
    ],
)
def test_bad_requests_get_one_line(client, method, path, body, status):
    answer = client.request(method, path, json=body)
    assert (answer.status_code, type(answer.json()["detail"])) == (status, str)


def test_an_upload_gets_the_scores_of_its_file_and_is_not_stored(client, pump_model, tmp_path):
    (path := tmp_path / "a.wav").write_bytes(encoded(np.concatenate(healthy(1) + faulty(1))))
    rows = client.post(f"{MACHINE}/score", files={"file": ("../a.m3u8", path.read_bytes())}).json()
    assert [(row["score"], row["state"]) for row in rows] == [
        (row.score, row.state) for row in offkey.load(pump_model).score(path)
    ]
    assert client.get(MACHINE).json()["segments_scored"] == 12


def test_an_upload_is_judged_as_the_machine_was(client):
    found = client.post(f"{MACHINE}/verdict", files={"file": encoded(np.concatenate(healthy(4) + faulty(8)))}).json()
    assert found["outcome"] == "changed"
    assert found["episodes"] == [{"kind": "alarm", "topic": "sound", "began": 8, "raised": 12, "ended": None}]
    found = client.post(f"{MACHINE}/verdict", files={"file": encoded(np.concatenate(healthy(4)))}).json()
    assert (found["outcome"], found["episodes"]) == ("normal", [])


def test_static_files_keep_their_types_whatever_the_system_says(tmp_path, pump_model, monkeypatch):
    mimetypes.init()
    for suffix in (".js", ".css", ".svg"):
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    assert mimetypes.guess_type("a.js")[0] == "text/plain"
    with served(tmp_path, pump_model) as client:
        types = [client.get(f"/static/{name}").headers["content-type"] for name in STATIC]
    assert [each.partition(";")[0] for each in types] == list(STATIC.values())


def test_pages_show_an_alarm_through_a_stop_and_a_damaged_file(tmp_path, pump_model):
    with fleet_in(tmp_path, pump_model) as fleet, serving(fleet) as address:
        hear(watch := only(fleet), faulty(6) + [each * 0.03 for each in healthy(3)])
        bookmark = Bookmark("<i>.wav", 0, 0, 0, "1:1", "the file is empty")
        watch.process(Piece(Unreadable(Recording("<i>.wav"), "the file is empty"), 0, 0, "<i>.wav", bookmark))
        fleet_page, machine_page, damaged = (
            httpx.get(address + path, trust_env=False, timeout=60)
            for path in ("/", "/machines/pump-1", "/api/machines/pump-1/damaged-files")
        )
    for page in (fleet_page, machine_page):
        assert re.findall(r'class="state (\w+)">[A-Z]', page.text)[:2] == ["alarm", "stopped"]
        assert "Steady since" in page.text
    assert "needs attention" in fleet_page.text and "A damaged file came" in fleet_page.text
    assert "&lt;i&gt;.wav</bdi>: the file is empty" in machine_page.text
    assert [each["file"] for each in damaged.json()] == ["<i>.wav"]


def test_uploads_past_the_limits_are_refused(client):
    assert client.post(f"{MACHINE}/score", files={"file": b"0" * 1_000_001}).status_code == 413
    assert client.post(f"{MACHINE}/score", content=iter([b"no stated length"])).status_code == 411
    long = bytearray(encoded(np.zeros(RATE * 100), "FLAC"))
    assert "longer than the limit" in client.post(f"{MACHINE}/score", files={"file": bytes(long)}).text
    long[22:26] = RATE.to_bytes(4)  # the header now claims one second
    assert "longer than the limit" in client.post(f"{MACHINE}/score", files={"file": bytes(long)}).text


def test_an_upload_is_never_a_playlist(client, tmp_path):
    (wav := tmp_path / "private.wav").write_bytes(encoded(healthy(1)[0]))
    with socket.create_server(("127.0.0.1", 0)) as ours:
        url = f"http://127.0.0.1:{ours.getsockname()[1]}/a.ts"
        for name, text in {
            "a.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{url}\n#EXT-X-ENDLIST\n",
            "a.ffconcat": f"ffconcat version 1.0\nfile '{wav}'\n",
        }.items():
            assert client.post(f"{MACHINE}/score", files={"file": (name, text.encode())}).status_code == 422
        ours.setblocking(False)
        with pytest.raises(BlockingIOError):
            ours.accept()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:1"}, 200),
        ({"host": "[::1]:1"}, 200),
        ({"host": "other.example"}, 400),
        ({"host": "127.0.0.1.other.example"}, 400),
        ({"origin": "http://other.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site", "sec-fetch-mode": "no-cors"}, 403),
        ({"sec-fetch-site": "cross-site", "sec-fetch-mode": "navigate"}, 200),
    ],
)
def test_host_and_origin(client, headers, status):
    assert client.get("/api/machines", headers=headers).status_code == status
    if status != 200:
        assert client.post("/api/events/1/acknowledge", headers=headers).status_code == status


def test_a_token_guards_all_but_the_health_check(tmp_path, pump_model):
    web = f"token = '{TOKEN}'\nallowed_hosts = ['Plant-PC']"
    with served(tmp_path, pump_model, web=web, top="[history]\nstore_audio = false") as client:
        for path in ("/", "/api/machines", "/metrics", "/docs", "/openapi.json", "/events/1"):
            assert client.get(path, headers={"authorization": "Bearer wrong"}).status_code == 401
            assert client.get(path, headers={"authorization": f"Bearer {TOKEN}", "host": "plant-pc"}).status_code == 200
        assert client.get("/healthz").status_code == 200
        assert client.post("/login", data={"token": "wrong"}).status_code == 401
        answer = client.post("/login?next=//other.example", data={"token": TOKEN})
        assert answer.headers["location"] == "/" and TOKEN not in answer.headers["set-cookie"]
        assert client.get("/api/events/1").status_code == 200
        assert client.get("/api/events/1/audio").status_code == 404  # the clip in memory is not for listening
