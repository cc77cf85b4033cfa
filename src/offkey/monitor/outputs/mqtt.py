"""MQTT: each machine's retained state, its events, and a last will that says when the monitor is gone."""

import re
import secrets
import ssl
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from offkey.audio.streams import without_secrets
from offkey.errors import UsageError
from offkey.monitor.config import Mqtt
from offkey.monitor.history.outbox import Notice
from offkey.monitor.outputs.output import UNTRUSTED, Undelivered, Unreachable

_KEEPALIVE, _TIMEOUT = 20, 10  # seconds
_UNREACHABLE = "cannot connect to the broker"


def topic_level(name: str) -> str:
    """A name as one level of a topic. Brokers drop a client that sends unprintable characters."""
    return "".join(
        quote(each, safe="") if re.match("[/+#%]", each) or not each.isprintable() else each for each in name
    )


class Broker:
    address = "mqtt"

    def __init__(self, settings: Mqtt, client_id: str | None = None) -> None:
        """With a lasting `client_id` it speaks for the monitor, and takes the place of a connection left by a crash."""
        self.key, self.name = settings.name or self.address, settings.name or without_secrets(settings.url)
        self.problem = _UNREACHABLE
        self._settings, self._topic, self._url = settings, settings.topic, urlsplit(settings.url)
        self._client_id = client_id or f"offkey{secrets.token_hex(8)}"
        self._status_topic = client_id and f"{settings.topic}/status"
        self._connected = threading.Event()
        self._retained: dict[str, str] = {}
        self._client = self._new_client()
        self._client_lock, self._stopped = threading.Lock(), False

    def _new_client(self) -> Client:
        client, ca_file = Client(CallbackAPIVersion.VERSION2, self._client_id), self._settings.ca_file
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_connect_fail = self._on_connect_fail
        client.reconnect_delay_set(1, 10)
        client.max_queued_messages_set(5000)  # by default, paho queues without limit
        if self._url.username:
            client.username_pw_set(unquote(self._url.username), unquote(self._url.password or "") or None)
        if self._url.scheme == "mqtts":
            try:
                client.tls_set(str(ca_file) if ca_file else None)
            except OSError as error:
                raise UsageError(f"cannot use {ca_file} as ca_file: {error.strerror}") from error
        if self._status_topic:
            client.will_set(self._status_topic, "offline", qos=1, retain=True)
        return client

    def start(self) -> None:
        port = self._url.port or (8883 if self._url.scheme == "mqtts" else 1883)
        self._client.connect_async(self._url.hostname or "", port, _KEEPALIVE)
        self._client.loop_start()  # which also keeps trying a broker that is down at first

    def stop(self) -> None:
        with self._client_lock:
            self._stopped = True
            self._disconnect()

    def _disconnect(self) -> None:
        if self._status_topic and self._connected.is_set():
            with suppress(RuntimeError, ValueError):  # a clean disconnection sends no will
                self._client.publish(self._status_topic, "offline", qos=1, retain=True).wait_for_publish(2)
        self._client.disconnect()
        self._client.loop_stop()
        self._connected.clear()

    def _start_afresh(self) -> None:
        """paho repeats an unconfirmed message on each new connection, even one for which the broker hangs up."""
        with self._client_lock:
            if not self._stopped:
                client = self._new_client()
                self._disconnect()
                self._client = client
                self.start()

    def _on_connect(self, client: Client, _data: Any, _flags: Any, reason: ReasonCode, _properties: Any) -> None:
        if reason.is_failure:
            self.problem = f"the broker refused the connection: {reason}"
            return
        self.problem, self._retained = "", {}  # a broker that was restarted may have forgotten them
        if self._status_topic:
            client.publish(self._status_topic, "online", qos=1, retain=True)
        self._connected.set()

    def _on_connect_fail(self, *_: Any) -> None:
        """paho does not pass the cause, but calls this while it handles it."""
        self.problem = UNTRUSTED if isinstance(sys.exception(), ssl.SSLCertVerificationError) else _UNREACHABLE

    def _on_disconnect(self, *_: Any) -> None:
        self._connected.clear()
        self.problem = self.problem or _UNREACHABLE

    def wait_until_connected(self, seconds: float) -> bool:
        return self._connected.wait(seconds)

    def wants(self, notice: Notice) -> bool:
        return True

    def send(self, notice: Notice) -> None:
        # Without a connection paho would queue it, in memory only, and once more with every attempt.
        if not self.wait_until_connected(2):
            raise Unreachable(self.problem)
        topic = f"{self._topic}/{topic_level(notice.machine or 'monitor')}/event"
        with suppress(RuntimeError, ValueError):
            receipt = self._client.publish(topic, notice.model_dump_json(), qos=1)
            deadline = time.monotonic() + _TIMEOUT
            while not receipt.is_published() and self._connected.is_set() and time.monotonic() < deadline:
                receipt.wait_for_publish(0.1)
            if receipt.is_published():
                return
        self._start_afresh()
        raise Undelivered("the broker did not confirm a notice")

    def retain(self, states: Mapping[str, str]) -> None:
        """Publish each machine's state, where it has changed. An empty message clears that of one that is gone."""
        retained = self._retained
        for machine, state in (dict.fromkeys(retained, "") | dict(states)).items():
            if self._connected.is_set() and retained.get(machine) != state:
                topic = f"{self._topic}/{topic_level(machine)}/state"
                if not self._client.publish(topic, state, qos=1, retain=True).rc:
                    retained[machine] = state
