"""Reading a monitor's TOML file, with one clear line for whatever is wrong in it."""

import difflib
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from offkey.errors import UsageError
from offkey.monitor import config
from offkey.monitor.config import Config
from offkey.spreadsheets import read_text

MAX_BYTES = 1_000_000

_SECTIONS: dict[str, type[config.Section]] = {
    "": Config,
    "[web]": config.Web,
    "[alarms]": config.Alarms,
    "[history]": config.History,
    "[mqtt]": config.Mqtt,
    "[opcua]": config.OpcUa,
    "[modbus]": config.Modbus,
    "[[notify]]": config.Notify,
    "[[machines]]": config.Machine,
}
_HEADINGS = {heading.strip("[]"): heading for heading in _SECTIONS}


def read_config(path: Path) -> Config:
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise UsageError(f"{path} is larger than the limit for a configuration, {MAX_BYTES // 10**6} MB")
    text = "\n".join(read_text(path).splitlines())
    try:
        return Config.model_validate(tomllib.loads(text), context={"folder": path.parent})
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}{_hint(str(error), text)}") from None
    except ValidationError as error:
        raise UsageError(f"{path}: {explained(error)}") from None


def default_config() -> Config:
    """Of a plant in the current folder, without a file."""
    try:
        return Config.model_validate({})
    except ValidationError as error:  # a token from the environment
        raise UsageError(explained(error)) from None


def read_machine(table: dict[str, Any], folder: Path) -> config.Machine:
    """From the keys of one [[machines]] section."""
    try:
        return config.Machine.model_validate(table, context={"folder": folder})
    except ValidationError as error:
        first = _first(error)
        key = str(next(iter(first["loc"]), ""))
        if first["type"] == "extra_forbidden":
            raise UsageError(f"unknown key {key[:100]!r}; {_advice(key, '[[machines]]')}") from None
        if first["type"] == "missing":
            raise UsageError(f"a machine needs a {key}") from None
        raise UsageError(f"{key}{key and ': '}{_cause(first)}") from None


def _first(error: ValidationError) -> ErrorDetails:
    """A misspelt key is also a missing one, and the spelling is the cause."""
    return min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")


def _cause(error: ErrorDetails) -> str:
    return error["msg"].removeprefix("Value error, ")


def _hint(error: str, text: str) -> str:
    if "\\" in text and any(word in error.lower() for word in ("escape", "hex")):
        return r"; write a Windows path in single quotes, as 'C:\sound'"
    if any(quote in text for quote in "\u201c\u201d\u2018\u2019"):
        return "; use straight quotes, not curly ones"
    if "\xa0" in text:
        return "; it holds a no-break space, as text pasted from a web page may: type an ordinary one"
    return '; text and durations need quotes, as in "10min"' if "value" in error or "newline" in error else ""


def explained(failure: ValidationError) -> str:
    """Never with the value, which may be a password."""
    error = _first(failure)
    names = [part for part in error["loc"] if isinstance(part, str)]
    heading = _HEADINGS.get(names[0], "") if names else ""
    key = next(iter(names[1:] if heading else names), "")
    number = [f"number {part + 1}" for part in error["loc"][1:2] if isinstance(part, int)]
    place = " ".join(filter(None, [heading, *number]))
    if error["type"] == "extra_forbidden":
        return f"unknown key {key!r}{place and f' in {place}'}; {_advice(key, heading)}"
    if error["type"] in ("missing", "too_short"):
        return f"{place} needs {key}" if key else f"it needs at least one {heading} section"
    if error["type"] in ("list_type", "model_type") and not key:
        return f"{names[0]} needs to be a section that starts with {heading}"
    where = " in ".join(filter(None, [key, place]))
    return f"{where}{where and ': '}{_cause(error)}"


def _advice(key: str, heading: str) -> str:
    known = list(_SECTIONS[heading].model_fields)
    if homes := [home for home, section in _SECTIONS.items() if key in section.model_fields]:
        return f"it belongs under {' or '.join(homes)}" if homes[0] else "it belongs at the top, before any section"
    close = difflib.get_close_matches(key, known, n=1)
    return f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(known)}"
