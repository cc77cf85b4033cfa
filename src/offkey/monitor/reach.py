"""What a request may make the monitor open, and what it is shown of that. The TOML file has no such limits."""

import os
import re
from contextlib import suppress
from pathlib import Path

from offkey.audio.cards import CARD
from offkey.audio.streams import is_stream, scheme, without_secrets
from offkey.errors import UsageError
from offkey.monitor.config import Config, Machine, path_from
from offkey.monitor.plant import addresses
from offkey.monitor.roster import Table

_PATH_KEYS = ("source", "model", "ca_file")
_SIGNAL_KEYS = ("running", "condition")
OPENING_KEYS = frozenset({*_PATH_KEYS, *_SIGNAL_KEYS})  # each names a file or an address

# ALSA also has devices that write to a file or start a program, and OSS opens any path.
_PLAIN_CARD = re.compile(
    r"(alsa:)?(plughw|hw|dsnoop|default|sysdefault):[\w=,-]+|alsa:[\w-]+|oss:/dev/dsp\d*|(pulse|dshow|avfoundation):.+",
    re.IGNORECASE | re.ASCII,
)


def check_reach(config: Config, keys: Table) -> None:
    for key in _SIGNAL_KEYS:
        with suppress(ValueError):  # what is wrong with an address is said when the machine is read
            if ca_file := addresses.parse_address(str(keys.get(key))).device.ca_file:
                check_reach(config, {"ca_file": ca_file})
    for key in _PATH_KEYS:
        if keys.get(key) is None:
            continue
        text = str(keys[key]).strip()
        if key == "source" and is_stream(text):
            if CARD.fullmatch(text) and not _PLAIN_CARD.fullmatch(text):
                raise UsageError("source: name a sound card as in alsa:plughw:1,0, or else in the configuration file")
            continue
        try:
            path = path_from(config.folder, keys[key])
        except ValueError as error:
            raise UsageError(f"{key}: {error}") from None
        if not is_within_reach(config, path):
            raise UsageError(
                f"{key}: it must lie under {config.folder}, or under one of the `roots` that the configuration lists"
            )
        if key == "source" and _lies_under(path, config.data_dir):
            raise UsageError("source: it lies in data_dir, where the monitor keeps its own sound")


def is_within_reach(config: Config, path: Path) -> bool:
    return any(_lies_under(path, root) for root in (config.folder, *config.roots))


def _lies_under(path: Path, root: Path) -> bool:
    """With links followed. Unlike `resolve`, this does not raise for a loop of them."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(root))


def shown(machine: Machine) -> Table:
    """Its keys as they were typed, but of a source only the scheme and host, and of a signal no user or password."""
    return {key: _masked(key, str(value)) if key in OPENING_KEYS else value for key, value in machine.written.items()}


def _masked(key: str, text: str) -> str:
    text = text.strip()
    if key in _SIGNAL_KEYS:
        return addresses.shown(text)
    bare = without_secrets(text)
    return f"{bare}/…" if scheme(text) and bare != text else text


def really_changed(machine: Machine, keys: Table) -> Table:
    """Without those that were only sent back as they were shown, which would lose a password."""
    visible = shown(machine)
    return {key: value for key, value in keys.items() if value != visible.get(key) or key not in Machine.model_fields}
