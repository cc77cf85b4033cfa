"""Following MQTT topics."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from offkey.monitor.plant.addresses import Device, MqttOptions
from offkey.monitor.plant.readers import TIMEOUT, Lost, Poll
from offkey.monitor.plant.signals import Signal

_KEEPALIVE = 5  # seconds. A broker that stalls is given up after twice this
_LONGEST_MESSAGE = 100_000  # bytes


class _Subscriber:
    """paho calls it from a thread of its own."""

    def __init__(self, device: Device) -> None:
        self._problem, self._connected = "", False
        self._topics: set[str] = set()
        self._latest: dict[str, MQTTMessage] = {}
        client = Client(CallbackAPIVersion.VERSION2, f"offkey{secrets.token_hex(8)}", reconnect_on_failure=False)
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_message, client.connect_timeout = self._on_message, TIMEOUT
        if device.user:
            client.username_pw_set(device.user, device.password or None)
        if device.protocol == "mqtts":
            try:
                client.tls_set(device.ca_file or None)
            except OSError:
                raise Lost("its ca_file cannot be used") from None
        self.client = client

    def _on_connect(self, _client: Client, _data: Any, _flags: Any, reason: ReasonCode, _properties: Any) -> None:
        self._connected = not reason.is_failure
        if reason.is_failure:
            self._problem = f"the broker refused the connection: {reason}"

    def _on_disconnect(self, *_: Any) -> None:
        self._problem = self._problem or "the connection was lost"

    def _on_message(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        self._latest[message.topic] = message

    async def poll(self, signals: Sequence[Signal]) -> None:
        if self._problem:
            raise Lost(self._problem)
        if not self._connected:
            return
        topics = {each.address.item for each in signals}
        for topic in topics - self._topics:
            self._latest.pop(topic, None)
            self.client.subscribe(topic)
        for topic in self._topics - topics:
            self.client.unsubscribe(topic)
        for signal in signals:
            if message := self._latest.get(signal.address.item):
                _report(signal, message)
            elif signal.address.item in self._topics:
                signal.lose("nothing has been published on this topic")
        self._topics = topics


@asynccontextmanager
async def connect(device: Device) -> AsyncIterator[Poll]:
    subscriber = _Subscriber(device)
    client = subscriber.client
    await asyncio.to_thread(client.connect, device.host, device.port, _KEEPALIVE)
    client.loop_start()
    try:
        yield subscriber.poll
    finally:
        client.disconnect()  # which ends its thread


def _report(signal: Signal, message: MQTTMessage) -> None:
    options = signal.address.options
    assert isinstance(options, MqttOptions)
    value: Any = message.payload[:_LONGEST_MESSAGE].decode("utf-8-sig", "replace")
    with suppress(ValueError, RecursionError):  # plain text is not JSON
        value = json.loads(value, parse_int=float)
    if options.field or isinstance(value, dict):
        field = options.field or "value"
        for key in field.split("."):
            if not isinstance(value, dict) or key not in value:
                signal.lose(f"its message has no field {field!r}; name one with ?field=")
                return
            value = value[key]
    signal.report(value, stamp=message.timestamp)
