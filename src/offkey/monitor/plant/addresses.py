"""Where a signal comes from: a line that names an OPC UA node, a Modbus coil or register, or an MQTT topic."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal, TypeAlias, TypeVar
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from offkey.monitor.units import parse_duration

Protocol: TypeAlias = Literal["opc.tcp", "modbus", "mqtt", "mqtts", "simulated"]

FORMS = "modbus://plc:502/coil/0, opc.tcp://plc:4840#ns=2;s=Pump.Running or mqtt://broker:1883/pump/running"
MQTT_STALE_AFTER = 60.0  # seconds: a broker keeps a retained value long after its publisher has died

_PORTS: dict[str, int] = {"opc.tcp": 4840, "modbus": 502, "mqtt": 1883, "mqtts": 8883}
_NODE = re.compile(r"(ns=\d{1,5};|nsu=[^;]+;)?(i=\d{1,10}|s=.+|g=[\da-fA-F-]{36}|b=[\w+/=]+)")
_REGISTER = re.compile(r"/(coil|discrete|holding|input)/(\d{1,5})/?", re.ASCII)
_HIDDEN = "\N{HORIZONTAL ELLIPSIS}"  # in place of a user and a password
_LONGEST = 1000  # characters


def _duration(text: str) -> float | None:
    return None if text.lower() == "never" else parse_duration(text)


class Options(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True):
    """What follows the `?` of any address."""

    stale_after: Annotated[Annotated[float, Field(gt=0)] | None, BeforeValidator(_duration)] = None
    scale: float = 1.0
    above: float | None = None  # a number means running when it is above this
    invert: bool = False
    recipe: bool = False  # a number is a recipe's, and near no other


class ModbusOptions(Options, frozen=True):
    unit: int = Field(default=1, ge=0, le=255)
    type: Literal["uint16", "int16", "uint32", "int32", "float32"] = "uint16"
    order: Literal["abcd", "cdab", "badc", "dcba"] = "abcd"  # as the bytes arrive, where `a` is the most significant
    bit: int | None = Field(default=None, ge=0, le=15)


class OpcUaOptions(Options, frozen=True):
    encryption: bool | None = None


class MqttOptions(Options, frozen=True):
    stale_after: Annotated[Annotated[float, Field(gt=0)] | None, BeforeValidator(_duration)] = MQTT_STALE_AFTER
    field: str = ""  # of a JSON object, with dots between the levels
    ca_file: str = ""


Kind = TypeVar("Kind", bound=Options)


@dataclass(frozen=True)
class Device:
    """All that one connection depends on. Signals of the same device share it."""

    protocol: Protocol
    host: str
    port: int
    user: str = ""
    password: str = field(default="", repr=False)
    path: str = ""  # of an OPC UA endpoint
    encryption: bool | None = None
    unit: int = 0  # of Modbus: one that a gateway cannot reach must not hold up the others
    ca_file: str = ""

    def __str__(self) -> str:
        return host_and_port(self.host, self.port)


@dataclass(frozen=True)
class Address:
    device: Device
    item: str  # a node's id, a topic, or a Modbus table
    options: Options
    number: int = 0  # in that table, from 0


SIMULATED = Address(Device("simulated", "", 0), "", Options())  # nothing reads it: the live demo sets its value


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def parse_address(text: str) -> Address:
    """Its errors never quote the text, which may hold a password."""
    url, _, node = text.strip().partition("#")
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", _PORTS[parts.scheme] if parts.port is None else parts.port
        host.encode("idna")
    except (KeyError, ValueError):
        host, port = "", 0
    if not host or not port or " " in host or len(text) > _LONGEST:
        raise ValueError(f"needs the form {FORMS}; in a password, write / ? # as %2F %3F %23")
    login = unquote(parts.username or ""), unquote(parts.password or "")
    if login[0] == _HIDDEN:
        raise ValueError(f"type its user and password again, in place of the {_HIDDEN}")
    query = {key.lower(): value for key, value in parse_qsl(parts.query, keep_blank_values=True)}
    if parts.scheme == "opc.tcp":
        if not _NODE.fullmatch(node):
            raise ValueError("needs a node's id after a #, as in opc.tcp://plc:4840#ns=2;s=Pump.Running or #ns=3;i=12")
        of_node = _options(OpcUaOptions, query)
        device = Device("opc.tcp", host, port, *login, path=parts.path, encryption=of_node.encryption)
        return Address(device, node, of_node)
    if parts.scheme == "modbus":
        return _modbus_address(Device("modbus", host, port), "" if "#" in text or "@" in url else parts.path, query)
    topic, of_topic = unquote(parts.path[1:]), _options(MqttOptions, query)
    if not topic or re.search("[+#]", topic) or "#" in text or not topic.isprintable():
        raise ValueError("needs one topic without + or #, as in mqtt://broker:1883/pump/running")
    if of_topic.ca_file and not (parts.scheme == "mqtts" and Path(of_topic.ca_file).is_absolute()):
        raise ValueError("its option ca_file needs mqtts:// and a full path")
    protocol: Protocol = "mqtts" if parts.scheme == "mqtts" else "mqtt"
    return Address(Device(protocol, host, port, *login, ca_file=of_topic.ca_file), topic, of_topic)


def _modbus_address(device: Device, path: str, query: dict[str, str]) -> Address:
    options = _options(ModbusOptions, {key: value.lower() for key, value in query.items()})
    place = _REGISTER.fullmatch(path.lower())
    if not place or int(place[2]) + options.type.endswith("32") > 65535:
        raise ValueError(
            "needs coil, discrete, holding or input, and an address from 0 to 65535, as in modbus://plc:502/holding/0 "
            "for the register that manuals call 40001"
        )
    if place[1] in ("coil", "discrete") and query.keys() & {"type", "order", "bit"}:
        raise ValueError("type, order and bit are for a holding or input register")
    if options.bit is not None and options.type != "uint16":
        raise ValueError("bit is for a single register: leave out type")
    return Address(replace(device, unit=options.unit), place[1], options, int(place[2]))


def _options(kind: type[Kind], query: dict[str, str]) -> Kind:
    try:
        return kind.model_validate(query)
    except ValidationError as errors:
        error = errors.errors()[0]
        if error["type"] == "extra_forbidden":
            raise ValueError(f"has an unknown option; the options are {', '.join(kind.model_fields)}") from None
        raise ValueError(f"its option {error['loc'][0]}: {error['msg'].removeprefix('Value error, ')}") from None


def shown(text: str) -> str:
    """A valid address without its user and password."""
    return re.sub(r"(?<=://)[^/?#]*@", f"{_HIDDEN}@", text.strip(), count=1)
