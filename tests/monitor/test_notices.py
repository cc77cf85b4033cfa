"""Notices through real servers: webhooks, SMTP, and MQTT over TLS."""

import base64
import json
import socket
import threading
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from certificates import certificate
from monitor.rig import faulty, fleet_in, free_port, hear, mosquitto, only, subscribed, until, write_config

from offkey.errors import OffkeyError
from offkey.monitor.address import address_for_links
from offkey.monitor.config import Web
from offkey.monitor.config_file import read_config
from offkey.monitor.outputs.trial import send_test_alarm
from offkey.monitor.serve import serving

NAME = "Kühler <b>&1"


@contextmanager
def hook(context=None):
    """Give its address, and the path, headers and JSON of each POST. It answers with the status that ends the path."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append((self.path, self.headers, json.loads(self.rfile.read(int(self.headers["content-length"])))))
            self.send_response(int(self.path[-3:]))
            self.send_header("location", "/200")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}", received
        server.shutdown()


@contextmanager
def mail_server(**options):
    """Give its port, and each mail's recipients and message."""
    received = []

    class Mailbox:
        async def handle_DATA(self, server, session, envelope):
            received.append((envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default)))
            return "250 OK"

    server = Controller(Mailbox(), "127.0.0.1", free_port(), ready_timeout=60, server_hostname="localhost", **options)
    server.start()
    try:
        yield server.port, received
    finally:
        server.stop()


def problems(folder, *sections, web=""):
    """Of a test alarm."""
    config = read_config(write_config(folder, top="\n".join(sections), web=web))
    return [problem for _, problem in send_test_alarm(config)]


def test_a_plain_webhook_gets_the_notice_with_a_link_that_opens_its_event(tmp_path, pump_model):
    path = "/in/a%2Fb?Token=x%26y&verify=no&n=204"
    with (
        hook() as (host, received),
        fleet_in(tmp_path, pump_model, top=f"[[notify]]\nurl = 'http://me:p%40ss@{host}{path}'", name=NAME) as fleet,
        serving(fleet) as address,
    ):
        hear(only(fleet), faulty(6))
        fleet.start()
        until(lambda: len(received) == 2)
        asked, headers, notice = received[1]
        assert notice["url"] == f"{address}/events/1" and notice["url"] in notice["message"]
        assert "Hz" in httpx.get(notice["url"], trust_env=False, timeout=60).text
    assert asked == path and base64.b64decode(headers["authorization"].split()[1]) == b"me:p@ss"
    assert [notice[key] for key in ("machine", "kind", "change", "type")] == [NAME, "alarm", "escalated", "failure"]
    assert notice["event"]["id"] == 1 and "Hz" in notice["text"]


def test_a_webhook_that_fails_says_why_and_keeps_its_secrets(tmp_path):
    own, context = certificate(tmp_path, "own")
    with hook() as (plain, _), hook(context) as (secure, received):
        causes = {
            f"'http://{plain}/secret/500'": "it answered with status 500",
            f"'http://{plain}/secret/301'": "it redirects to another address: give that one",
            f"'http://127.0.0.1:{free_port()}/secret'": "it cannot be reached",
            f"'https://{plain}/secret/200'": "TLS could not be set up",
            f"'https://{secure}/secret/200'": "its certificate is not trusted, or is for another name: see ca_file",
            f"'HTTPS://{secure}/200'\nca_file = '{own.name}'": "",
        }
        found = problems(
            tmp_path, *(f"[[notify]]\nurl = {url}" for url in causes), web="public_url = 'https://a.example'"
        )
    assert found == list(causes.values())
    assert [notice["url"] for _, _, notice in received] == ["https://a.example"]


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ("url = 'https://'", "is not a web address"),
        ("url = 'http://127.0.0.1:port/a'", "is not a web address"),
        ("url = 'https://127.0.0.1:9'\nca_file = 'monitor.toml'", "cannot use .* as ca_file"),
        ("url = 'json://127.0.0.1:9'\nca_file = 'monitor.toml'", "is only for a plain https:// webhook"),
    ],
)
def test_a_webhook_that_cannot_work_is_refused_at_the_start(tmp_path, section, cause):
    with pytest.raises(OffkeyError, match=cause), fleet_in(tmp_path, top=f"[[notify]]\n{section}"):
        pass


def test_links_go_to_the_best_known_address():
    def link(port=8750, **web):
        return address_for_links(Web(token="correct-horse-battery", **web), port)

    assert link() == "http://127.0.0.1:8750"
    assert link(host="::1") == "http://[::1]:8750"
    assert link(host="0.0.0.0") == f"http://{socket.gethostname()}:8750"
    assert link(host="0.0.0.0", public_url="https://sound.example/") == "https://sound.example"
    assert link(port=0) is None


def test_an_alarm_arrives_as_e_mail(tmp_path, pump_model):
    with mail_server() as (port, received):
        url = f"mailto://127.0.0.1:{port}?from=offkey@plant.example&to=shift@plant.example"
        settings = {"top": f"[[notify]]\nurl = '{url}'\nevents = 'alarm'", "name": NAME}
        with fleet_in(tmp_path, pump_model, **settings) as fleet, serving(fleet) as address:
            hear(only(fleet), faulty(6))
            fleet.start()
            ((recipients, mail),) = until(lambda: received)
    assert (recipients, mail["subject"]) == (["shift@plant.example"], f"{NAME}: alarm, raised from a warning")
    text = mail.get_body(["plain"]).get_content()
    assert "Hz" in text and f"{address}/events/1" in text.split()


def test_the_password_for_e_mail_goes_only_to_a_trusted_server(tmp_path, monkeypatch):
    (own, context), logins = certificate(tmp_path, "own"), []

    def check(server, session, envelope, mechanism, given):
        logins.append(given.password)
        return AuthResult(success=given.password == b"right", handled=False)

    with mail_server(tls_context=context, require_starttls=True, auth_required=True, authenticator=check) as (
        port,
        got,
    ):
        section = f"[[notify]]\nurl = 'mailtos://me:{{}}@127.0.0.1:{port}?from=a@plant.example&to=b@plant.example'"
        assert problems(tmp_path, section.format("right")) != [""] and not logins
        monkeypatch.setenv("SSL_CERT_FILE", str(own))
        wrong, right = problems(tmp_path, section.format("wrong"), section.format("right"))
    assert wrong and not right and [mail["subject"] for _, mail in got] == ["offkey: test alarm"]


def test_mqtt_over_tls(tmp_path, pump_model):
    (own, _), plain, secure = certificate(tmp_path, "own"), free_port(), free_port()
    (settings := tmp_path / "mosquitto.conf").write_text(
        # `user` counts only for root, which would otherwise become a user that cannot read the key.
        f"user root\nallow_anonymous true\nlistener {secure} 127.0.0.1\n"
        f"certfile {own}\nkeyfile {own.with_suffix('.key')}\nlistener {plain} 127.0.0.1\n"
    )
    section = f"[mqtt]\nurl = 'mqtts://127.0.0.1:{secure}'\n"
    with mosquitto(plain, settings), subscribed(plain) as messages:
        with fleet_in(tmp_path, pump_model, top=section) as fleet:
            fleet.start()
            hear(only(fleet), faulty(3))
            until(lambda: "certificate is not trusted" in fleet.troubles()["output mqtt"])
        assert not messages
        with fleet_in(tmp_path, pump_model, top=f"{section}ca_file = 'own.pem'") as fleet, serving(fleet) as address:
            fleet.start()
            (payload,) = until(lambda: [text for topic, text, _ in messages if topic == "offkey/pump-1/event"])
    assert [json.loads(payload)[key] for key in ("kind", "url")] == ["warning", f"{address}/events/1"]
