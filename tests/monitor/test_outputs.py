import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st
from monitor.rig import (
    faulty,
    fleet_in,
    free_port,
    healthy,
    hear,
    judged,
    mosquitto,
    only,
    subscribed,
    until,
    write_config,
)

from offkey.errors import OffkeyError
from offkey.model.rows import Row
from offkey.monitor.config_file import read_config
from offkey.monitor.history.database import Database
from offkey.monitor.history.outbox import Notice, Outbox
from offkey.monitor.outputs import courier
from offkey.monitor.outputs.mqtt import topic_level
from offkey.monitor.outputs.output import Undelivered
from offkey.monitor.outputs.trial import send_test_alarm
from offkey.monitor.serve import serving


@contextmanager
def webhook(statuses=(), refusing=None):
    """Give its port and what it has accepted. It first answers with `statuses`, and never takes `refusing`."""
    accepted, statuses = [], list(statuses)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            status = statuses.pop(0) if statuses else 400 if body["title"] == refusing else 200
            accepted.extend([body] * (status == 200))
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server.server_port, accepted
        server.shutdown()


def payloads(messages, topic):
    return [json.loads(payload) for name, payload, _ in list(messages) if name == topic]


def test_notices_wait_for_a_broker_across_a_restart(tmp_path, pump_model):
    port = free_port()
    settings = {"top": f"[mqtt]\nurl = 'mqtt://127.0.0.1:{port}'", "name": "line 1/pump #2"}
    topic = "offkey/line 1%2Fpump %232"
    with fleet_in(tmp_path, pump_model, **settings) as fleet:
        fleet.start()
        assert hear(only(fleet), faulty(6)) == "alarm"
        assert "cannot connect" in fleet.troubles()["output mqtt"]
    with mosquitto(port), subscribed(port) as messages:
        with fleet_in(tmp_path, pump_model, **settings) as fleet:
            fleet.start()
            until(lambda: len(payloads(messages, f"{topic}/event")) == 2 and payloads(messages, f"{topic}/state"))
        told = [(each["kind"], each["change"], each["machine"]) for each in payloads(messages, f"{topic}/event")]
        assert told == [("warning", "began", "line 1/pump #2"), ("alarm", "escalated", "line 1/pump #2")]
        until(lambda: ("offkey/status", "offline", False) in messages)
        with subscribed(port) as late:
            assert until(lambda: payloads(late, f"{topic}/state"))[0]["state"] == "alarm"
            assert not payloads(late, f"{topic}/event")


def test_a_broker_that_restarts_gets_the_states_and_the_missed_notices(tmp_path, pump_model):
    port = free_port()
    with fleet_in(tmp_path, pump_model, top=f"[mqtt]\nurl = 'mqtt://127.0.0.1:{port}'") as fleet:
        with mosquitto(port), subscribed(port) as messages:
            fleet.start()
            hear(only(fleet), healthy(1))
            until(lambda: "healthy" in [each["state"] for each in payloads(messages, "offkey/pump-1/state")])
        until(fleet.troubles)
        hear(only(fleet), faulty(3))
        assert fleet.couriers[0].waiting == 1
        with mosquitto(port), subscribed(port) as messages:
            assert until(lambda: payloads(messages, "offkey/pump-1/state"))[-1]["state"] == "warning"
            until(lambda: not fleet.couriers[0].waiting)


def test_a_failing_webhook_is_tried_again_and_holds_up_no_other(tmp_path, pump_model, caplog):
    with webhook([500]) as (shaky, retried), webhook() as (steady, filtered):
        outputs = f"[[notify]]\nurl = 'json://me:hunter2@127.0.0.1:{shaky}/key123'\n"
        outputs += f"[[notify]]\nurl = 'json://127.0.0.1:{steady}'\nevents = 'Alarm'"
        web = "public_url = 'https://sound.example'"
        with fleet_in(tmp_path, pump_model, top=outputs, web=web) as fleet, serving(fleet):
            hear(only(fleet), faulty(6))
            fleet.start()
            until(lambda: not any(each.waiting for each in fleet.couriers))
    assert [each["title"] for each in retried] == ["pump-1: warning", "pump-1: alarm, raised from a warning"]
    assert [each["type"] for each in filtered] == ["failure"]
    assert "Hz" in filtered[0]["message"] and "https://sound.example/events/1" in filtered[0]["message"]
    assert "notify 1 (json)" in caplog.text and "hunter2" not in caplog.text and "key123" not in caplog.text


def test_a_refused_notice_holds_back_no_later_one(tmp_path, pump_model, monkeypatch):
    monkeypatch.setattr(courier, "_FAILING_PAUSE", 0.01)
    with (
        webhook(refusing="pump-1: warning") as (port, accepted),
        fleet_in(tmp_path, pump_model, top=f"[[notify]]\nname = 'ops'\nurl = 'json://127.0.0.1:{port}'") as fleet,
    ):
        hear(only(fleet), faulty(6) + healthy(6))
        fleet.start()
        until(lambda: fleet.couriers[0].waiting == 1)
        assert [each["title"] for each in accepted] == ["pump-1: alarm, raised from a warning", "pump-1: alarm, ended"]
        assert until(lambda: fleet.troubles() == {"output ops": "ops refused 1 notice, and takes the others."})


class Flaky:
    key = address = name = "flaky"
    problem = ""

    def __init__(self):
        self.down, self.arrived = False, []

    def wants(self, notice):
        return True

    def send(self, notice):
        if notice.title.startswith("unforeseen"):
            raise UnicodeError(notice.title)
        if self.down or notice.title.startswith("refused"):
            raise Undelivered("no")
        self.arrived.append(notice.title)


@given(st.lists(st.sampled_from(["good", "unstored", "refused", "unforeseen", "down", "up"]), max_size=25))
def test_each_notice_that_can_arrive_does_so_once(steps):
    output, clock = Flaky(), [0.0]
    outbox = Outbox(Database(None), [output])
    carrier, titles = courier.Courier(output, outbox), [f"{step} {number}" for number, step in enumerate(steps)]
    with patch("time.monotonic", lambda: clock[0]):
        for step, title in zip(steps, titles, strict=True):
            if step in ("down", "up"):
                output.down = step == "down"
            else:
                post = carrier.post_unstored if step == "unstored" else outbox.post
                post(Notice(kind="test", title=title, text=""))
            for _ in range(4):
                clock[0] += carrier.deliver()
        output.down = False
        while clock[0] < 7200:
            clock[0] += 30 + carrier.deliver()
    expected = [title for title in titles if title.startswith(("good", "unstored"))]
    assert sorted(output.arrived) == sorted(expected)
    if set(steps) <= {"good", "down", "up"}:
        assert output.arrived == expected
    assert carrier.waiting == steps.count("refused") + steps.count("unforeseen")


def test_a_notice_that_the_broker_hangs_up_on_holds_back_no_later_one(tmp_path, monkeypatch):
    monkeypatch.setattr(courier, "_PATIENCE", 1)
    port = free_port()
    (settings := tmp_path / "mosquitto.conf").write_text(
        f"listener {port} 127.0.0.1\nallow_anonymous true\nmax_packet_size 5000\n"
    )
    with (
        mosquitto(port, settings),
        subscribed(port) as messages,
        fleet_in(tmp_path, top=f"[mqtt]\nurl = 'mqtt://127.0.0.1:{port}'") as fleet,
    ):
        for text in ("too large" * 1000, "small"):
            fleet.outbox.post(Notice(kind="test", title="", text=text))
        fleet.start()
        assert until(lambda: payloads(messages, "offkey/monitor/event"))[0]["text"] == "small"


A, B = "url = 'json://me:wrong@127.0.0.1:9/a'", "url = 'json://127.0.0.1:9/b'\nevents = 'alarm'"


@pytest.mark.parametrize(
    ("before", "after", "waiting"),
    [
        ([A, B], [B, A], [1, 2]),
        ([A, B], [B], [1]),
        ([A, B], [A.replace("/a", "/someone-else"), B], [0, 1]),
        ([A, B], [B, A.replace("wrong", "right")], [1, 2]),
        ([A, B], [B, f"name = 'ops'\n{A}"], [1, 2]),
        ([f"name = 'ops'\n{A}", B], [B, f"name = 'night shift'\n{A}"], [1, 2]),
        ([f"name = 'ops'\n{A}", B], [B, f"name = 'ops'\n{A.replace('/a', '/corrected')}"], [1, 2]),
        ([f"name = 'ops'\n{A}", A], [A], [2]),
    ],
)
def test_waiting_notices_stay_with_their_recipient(tmp_path, pump_model, before, after, waiting):
    with fleet_in(tmp_path, pump_model, top="".join(f"[[notify]]\n{each}\n" for each in before)) as fleet:
        judged(only(fleet), [Row("", "", 0, 2, 50, 0, "anomalous")] * 6)
    with fleet_in(tmp_path, pump_model, top="".join(f"[[notify]]\n{each}\n" for each in after)) as fleet:
        assert [each.waiting for each in fleet.couriers] == waiting


def test_people_hear_of_a_full_disk_although_nothing_can_be_stored(tmp_path, pump_model):
    with (
        webhook() as (port, accepted),
        fleet_in(tmp_path, pump_model, top=f"[[notify]]\nurl = 'json://127.0.0.1:{port}'") as fleet,
    ):
        fleet.database.rows("PRAGMA max_page_count = 1")
        with pytest.raises(OffkeyError):
            hear(only(fleet), healthy(1) * 200)
        fleet.start()
        assert "disk is full" in until(lambda: accepted)[0]["message"]


def test_the_test_alarm_reports_each_output(tmp_path):
    broker = free_port()
    with mosquitto(broker), subscribed(broker) as messages, webhook() as (good, accepted), webhook([403]) as (bad, _):
        outputs = "".join(f"[[notify]]\nurl = 'json://127.0.0.1:{port}'\n" for port in (good, bad))
        config = read_config(write_config(tmp_path, top=f"{outputs}[mqtt]\nurl = 'mqtt://127.0.0.1:{broker}'"))
        assert [bool(problem) for _, problem in send_test_alarm(config)] == [False, True, False]
        assert until(lambda: payloads(messages, "offkey/monitor/event"))[0]["kind"] == "test"
        assert len(messages) == len(accepted) == 1  # and so a running monitor's status stays as it is


def test_an_address_that_apprise_refuses_is_named_but_not_shown(tmp_path):
    refused = pytest.raises(
        OffkeyError, match=r"^url in \[\[notify\]\] number 1 is not an address that Apprise accepts$"
    )
    with refused, fleet_in(tmp_path, top="[[notify]]\nurl = 'maito://me:secret@127.0.0.1'"):
        pass


def test_recipients_who_would_hold_each_other_up_are_refused(tmp_path):
    notify = "[[notify]]\nurl = 'mailto://127.0.0.1?from=me@example.com&to=a@example.com,b@example.com'"
    with pytest.raises(OffkeyError, match="several recipients"), fleet_in(tmp_path, top=notify):
        pass


def test_no_two_names_share_a_topic():
    assert [topic_level(name) for name in ("a/b", "a%2Fb", "+", "Kühler")] == ["a%2Fb", "a%252Fb", "%2B", "Kühler"]
