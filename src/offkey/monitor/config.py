"""The settings in a monitor's TOML file."""

import ipaddress
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias, get_args
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    ModelWrapValidatorHandler,
    PrivateAttr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from offkey.audio.cards import SampleFormat
from offkey.audio.samples import LOWEST_RATE, MAX_CHANNELS, MAX_SAMPLE_RATE
from offkey.audio.streams import SCHEMES, TLS_SCHEMES, is_stream, scheme, without_secrets
from offkey.datasets.recording import Channel, parse_channel
from offkey.datasets.tables import InputRate, parse_input_rate
from offkey.errors import UsageError
from offkey.files import as_path
from offkey.judging.rules import Settings
from offkey.model.manifest import LONGEST_SEGMENT, SHORTEST_SEGMENT
from offkey.monitor.extra import check_protocol
from offkey.monitor.plant.addresses import parse_address
from offkey.monitor.units import DAY, HOUR, Bytes, Seconds, SecondsOrNone
from offkey.text import readable

Kind: TypeAlias = Literal["alarm", "mismatch", "warning", "sensor_fault", "no_data", "disturbed", "stopped"]
KINDS: tuple[Kind, ...] = get_args(Kind)

MAX_MACHINES = 1000
SHORTEST_TOKEN = 16

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def _text(value: object) -> str:
    if type(value) not in (str, int) or not (text := str(value).strip()):
        raise ValueError("needs some text, in quotes")
    if _CONTROL.search(str(value)):
        raise ValueError(r"holds a control character; write a Windows path in single quotes, as 'C:\new'")
    return text


def _path(value: object, info: ValidationInfo) -> Path:
    return path_from(_folder(info.context), value)


def _folder(context: dict[str, Path] | None) -> Path:
    return Path((context or {}).get("folder", "")).absolute()


def path_from(folder: Path, value: object) -> Path:
    text = _text(str(value) if isinstance(value, Path) else value)
    if os.sep == "/":
        if re.match(r"[a-zA-Z]:[\\/]|\\\\", text):
            raise ValueError(f"{text} is a Windows path, and this computer does not run Windows")
        text = text.replace("\\", "/")
    home = os.path.expanduser(as_path(text))  # noqa: PTH111 (Path.expanduser raises for a name such as "~old")
    return folder / home


def in_settings_terms(note: str) -> str:
    """A note that was worded for the command line."""
    return readable(re.sub("--(room-channel|channel|input-rate)", lambda option: option[1].replace("-", "_"), note))


def _channel(value: object, info: ValidationInfo) -> Channel:
    try:
        return parse_channel(str(value), of_table=bool(info.data.get("input_rate")))
    except UsageError as error:
        raise ValueError(f"{error}; a column's name needs input_rate") from None


def _input_rate(value: object) -> InputRate | None:
    try:
        return parse_input_rate(str(value))
    except UsageError as error:
        raise ValueError(error) from None


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _words(value: object) -> list[str]:
    return [_text(each).lower() for each in _listed(value)]


def plainly_spelt(table: dict[str, Any]) -> dict[str, Any]:
    plain = {re.sub("[- ]", "_", key.strip().lower()): value for key, value in table.items()}
    if len(plain) < len(table):
        raise ValueError("a key is given twice, in different spellings")
    return plain


Text = Annotated[str, BeforeValidator(_text)]
Place = Annotated[Path, BeforeValidator(_path)]
OutputName = Annotated[Text, Field(max_length=100)]
Budget = Annotated[float, Field(ge=0.001, le=1000)]


class Section(
    BaseModel, frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True, protected_namespaces=()
):
    @model_validator(mode="before")
    @classmethod
    def _any_spelling(cls, table: Any) -> Any:
        return plainly_spelt(table) if isinstance(table, dict) else table


class Listener(Section, frozen=True):
    host: Text = "127.0.0.1"

    @property
    def on_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"


class Web(Listener, frozen=True):
    port: int = Field(8750, ge=0, le=65535)
    token: Text | None = Field(default_factory=lambda: os.environ.get("OFFKEY_TOKEN") or None, repr=False)
    view_token: Text | None = Field(default_factory=lambda: os.environ.get("OFFKEY_VIEW_TOKEN") or None, repr=False)
    allowed_hosts: Annotated[list[str], BeforeValidator(_words)] = []
    public_url: Text | None = None
    max_upload: Bytes = 100_000_000
    max_upload_length: Seconds = 600

    @field_validator("public_url")
    @classmethod
    def _bare_address(cls, url: str) -> str:
        if not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d+)?/?", url := url.lower()):
            raise ValueError('needs an address without a path, such as "https://sound.example.com"')
        return url.rstrip("/")

    @model_validator(mode="after")
    def _guarded(self) -> Self:
        for key, token in (("token", self.token), ("view_token", self.view_token)):
            if token and len(token) < SHORTEST_TOKEN:
                raise ValueError(f"the {key} needs at least {SHORTEST_TOKEN} characters")
        if self.view_token and self.token in (None, self.view_token):
            raise ValueError("view_token needs a different token beside it, or those who look could also act")
        if not self.token and not self.on_loopback:
            raise ValueError(f"other computers can reach {self.host}, so it needs a token: set token, or OFFKEY_TOKEN")
        return self


class Modbus(Listener, frozen=True):
    port: int = Field(502, ge=0, le=65535)


class OpcUa(Listener, frozen=True):
    port: int = Field(4840, ge=0, le=65535)
    user: Text | None = None
    password: Text | None = Field(None, repr=False)
    anonymous: bool | None = None
    require_encryption: bool | None = None

    @property
    def takes_anonymous(self) -> bool:
        return self.on_loopback and not self.user if self.anonymous is None else self.anonymous

    @property
    def needs_encryption(self) -> bool:
        return not self.on_loopback if self.require_encryption is None else self.require_encryption

    @model_validator(mode="after")
    def _guarded(self) -> Self:
        if bool(self.user) != bool(self.password):
            raise ValueError("user and password go together")
        if not (self.user or self.takes_anonymous):
            cause = "anonymous is false" if self.anonymous is False else f"other computers can reach {self.host}"
            raise ValueError(f"{cause}, so it needs a user and a password; or set anonymous = true")
        return self


class Alarms(Section, frozen=True):
    false_alarms_per_month: Budget = Settings().false_alarms_per_month
    alarm_after: Seconds = Settings().alarm_after
    clear_after: Seconds = Settings().clear_after


class History(Section, frozen=True):
    keep: Seconds = 400 * DAY
    max_size: Bytes = Field(default=2_000_000_000, ge=1_000_000)
    store_audio: bool = True


class Mqtt(Section, frozen=True):
    name: OutputName | None = None
    url: Text = Field(repr=False)
    topic: Text = "offkey"
    ca_file: Place | None = None

    @field_validator("url")
    @classmethod
    def _broker(cls, url: str) -> str:
        try:
            parts = urlsplit(url)
            if parts.scheme in ("mqtt", "mqtts") and parts.hostname and parts.port != 0 and "@" not in parts.path:
                parts.hostname.encode("idna")
                return url
        except ValueError:
            pass
        raise ValueError("needs the form mqtt://user:password@host:1883, or mqtts://; write / ? # as %2F %3F %23")

    @field_validator("topic")
    @classmethod
    def _no_wildcards(cls, topic: str) -> str:
        if re.search(r"[+#]|^\$", topic) or not topic.strip("/") or len(topic) > 200:
            raise ValueError("needs 1 to 200 characters, without +, # or a leading $")
        return topic.rstrip("/")


class Notify(Section, frozen=True):
    name: OutputName | None = None
    url: Text = Field(repr=False)
    ca_file: Place | None = None
    events: Annotated[list[Kind], BeforeValidator(_words)] = list(KINDS)


class Machine(Section, frozen=True):
    name: Text = Field(max_length=100)
    source: Path | str = Field(repr=False)  # a folder, or the address of a stream
    model: Place | None = None
    model_machine: Text | None = None
    input_rate: Annotated[InputRate, BeforeValidator(_input_rate)] | None = None  # with it, a folder yields tables
    channel: Annotated[Channel, BeforeValidator(_channel)] | None = None
    room_channel: int | None = Field(default=None, ge=0, lt=MAX_CHANNELS)
    ca_file: Place | None = None
    sample_rate: int | None = Field(default=None, ge=LOWEST_RATE, le=MAX_SAMPLE_RATE)
    sample_format: SampleFormat | None = None
    learn_for: Seconds = HOUR
    refine_for: SecondsOrNone = 7 * DAY
    segment: Annotated[Seconds, Field(ge=SHORTEST_SEGMENT, le=LONGEST_SEGMENT)] | None = None
    settle: Seconds = 3
    no_data_after: Seconds | None = None
    false_alarms_per_month: Budget | None = None
    running: Text | None = Field(default=None, repr=False)  # the address of a signal
    condition: Text | None = Field(default=None, repr=False)
    mismatch_after: Seconds | None = None
    paused: bool = False
    _written: dict[str, Any] = PrivateAttr({})

    @model_validator(mode="wrap")
    @classmethod
    def _keep_as_written(cls, table: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        machine = validate(table)
        if isinstance(table, dict):
            machine._written.update(plainly_spelt(table))
        return machine

    @property
    def written(self) -> dict[str, Any]:
        """The keys that were given, with their values as they were typed."""
        return self._written

    @property
    def shown_source(self) -> str:
        return readable(without_secrets(str(self.source)))

    @property
    def longest_silence(self) -> float:
        return self.no_data_after or (2 * HOUR if isinstance(self.source, Path) else 15)

    @field_validator("name")
    @classmethod
    def _addressable(cls, name: str) -> str:
        if {"", ".", ".."} & set(name.split("/")):
            raise ValueError("cannot be part of a web address: choose a name that is more than dots and slashes")
        return name

    @field_validator("running", "condition")
    @classmethod
    def _signal(cls, address: str | None) -> str | None:
        if address is not None:
            check_protocol(parse_address(address).device.protocol)
        return address

    @field_validator("source", mode="plain")
    @classmethod
    def _folder_or_stream(cls, value: object, info: ValidationInfo) -> Path | str:
        source = _text(value)
        if scheme(source) not in (None, *SCHEMES):
            raise ValueError(f"a stream's address starts with one of {', '.join(SCHEMES)}")
        if is_stream(source):
            return source
        if re.search(r"..:.*@", source) or source.lower().startswith(tuple(f"{each}:" for each in SCHEMES)):
            raise ValueError("a stream's address needs the form rtsp://user:password@host/path")
        return _path(source, info)

    @model_validator(mode="after")
    def _suits_its_source(self) -> Self:
        protocol = None if isinstance(self.source, Path) else scheme(self.source)
        is_card = isinstance(self.source, str) and protocol is None
        if (self.sample_rate or self.sample_format) and not is_card:
            raise ValueError("sample_rate and sample_format are for a sound card; files and streams state their own")
        if self.input_rate and not isinstance(self.source, Path):
            raise ValueError("input_rate is for a folder of CSV or .npy files")
        if self.ca_file and protocol not in TLS_SCHEMES:
            raise ValueError(f"ca_file is for a source that starts with one of {', '.join(TLS_SCHEMES)}")
        if self.ca_file and not self.ca_file.is_file():
            raise ValueError(f"ca_file does not exist: {self.ca_file}")
        return self


class Config(Section, frozen=True):
    data_dir: Place = Field(default=Path("history"), validate_default=True)
    roots: Annotated[list[Place], BeforeValidator(_listed)] = []
    web: Web = Field({}, validate_default=True)
    alarms: Alarms = Alarms()
    history: History = History()
    mqtt: Mqtt | None = None
    opcua: OpcUa | None = None
    modbus: Modbus | None = None
    notify: list[Notify] = Field([], max_length=50)
    machines: list[Machine] = Field([], max_length=MAX_MACHINES)
    _folder: Path = PrivateAttr()

    def model_post_init(self, context: Any) -> None:
        self._folder = _folder(context)  # type: ignore[misc]  # a private attribute is not frozen

    @property
    def folder(self) -> Path:
        """That its paths are relative to."""
        return self._folder

    def changed(self, **sections: Any) -> "Config":
        """A copy, which is checked as a whole again."""
        return Config.model_validate(dict(self) | sections, context={"folder": self.folder})

    def alarms_for(self, machine: Machine) -> Settings:
        budget = machine.false_alarms_per_month or self.alarms.false_alarms_per_month
        return Settings(budget, self.alarms.alarm_after, self.alarms.clear_after, machine.mismatch_after)

    @model_validator(mode="after")
    def _servers_installed(self) -> Self:
        for protocol, section in (("opc.tcp", self.opcua), ("modbus", self.modbus)):
            if section:
                check_protocol(protocol)
        return self

    @model_validator(mode="after")
    def _outputs_apart(self) -> Self:
        names = [each.name for each in self.notify if each.name]
        if self.mqtt:
            names.append(self.mqtt.name or "mqtt")
        for number, name in enumerate(names):
            if name.casefold() in map(str.casefold, names[:number]):
                raise ValueError(f"two outputs are named {name!r}")
        return self

    @model_validator(mode="after")
    def _shared_sources_agree(self) -> Self:
        first_users: dict[Path | str, Machine] = {}
        for machine in self.machines:
            first = first_users.setdefault(machine.source, machine)
            for key in ("ca_file", "sample_rate", "sample_format"):
                if getattr(first, key) != getattr(machine, key):
                    raise ValueError(f"{first.name!r} and {machine.name!r} share a source, so they need the same {key}")
        return self

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        names = set()
        for machine in self.machines:
            if machine.name.casefold() in names:
                raise ValueError(f"two machines are named {machine.name!r}")
            names.add(machine.name.casefold())
            if isinstance(machine.source, Path) and self.data_dir.resolve().is_relative_to(machine.source.resolve()):
                raise ValueError(f"data_dir lies in the folder that {machine.name!r} watches: move one of them")
        return self
