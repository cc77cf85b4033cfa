"""A CSV list of recordings."""

import re
from dataclasses import replace
from pathlib import Path

from offkey import spreadsheets
from offkey.datasets.names import named_recording
from offkey.datasets.recording import LABELS, Label, Recording, parse_channel
from offkey.errors import OffkeyError
from offkey.files import as_path

COLUMNS = ("path", "machine", "label", "domain", "channel", "start", "end")

_LABELS: dict[str, Label] = {**LABELS, "0": "normal", "1": "anomalous"}
_SECONDS = re.compile(r"(?:(?:(\d+):)?(\d+):)?((?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d\d?)?)(?: ?s)?", re.ASCII)
_LATEST = 10**8  # seconds: three years
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


def read_manifest(manifest: Path) -> list[Recording]:
    header, rows = _table(manifest)
    recordings = []
    for line, cells in rows:
        if _headings(cells) == header:  # tables that were pasted together
            continue
        try:
            if any(cells[len(header) :]):
                raise OffkeyError("it has more cells than the header; put a cell that holds a comma in quotes")
            recordings.append(_recording(dict(zip(header, cells, strict=False)), manifest.parent))
        except OffkeyError as error:
            raise OffkeyError(f"{manifest}, line {line}: {error}") from None
    return recordings


def _headings(cells: list[str]) -> list[str]:
    """In lower case, and without a unit such as the one in `Start (s)`."""
    return [re.sub(r"\s*[(\[](s|sec|seconds)[)\]]$", "", cell.lower()) for cell in cells]


def _table(manifest: Path) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header is the first row with a `path` cell, which also tells the separator."""
    text = spreadsheets.read_text(manifest)
    for separator in spreadsheets.SEPARATORS:
        rows = spreadsheets.split_rows(text, separator)
        for index, (_, cells) in enumerate(rows):
            if "path" in (header := _headings(cells)):
                if twice := [column for column in COLUMNS if header.count(column) > 1]:
                    raise OffkeyError(f"{manifest} has two columns named {twice[0]!r}")
                return header, rows[index + 1 :]
    raise OffkeyError(f"{manifest} has no column named 'path'; a manifest's columns are {', '.join(COLUMNS)}")


def _recording(row: dict[str, str], folder: Path) -> Recording:
    if not row.get("path"):
        raise OffkeyError("the path is empty")
    if "\0" in row["path"]:
        raise OffkeyError("the path holds a null character")
    named = named_recording(str(folder / as_path(row["path"]).replace("\\", "/")))
    start = _seconds(row.get("start") or "0")
    end = _seconds(row["end"]) if row.get("end") else None
    if end is not None and end <= start:
        raise OffkeyError(f"the end, {row['end']}, is not after the start")
    return replace(
        named,
        machine=row.get("machine") or None,
        label=_label(row["label"]) if row.get("label") else named.label,
        domain=row.get("domain", "").lower() or named.domain,
        channel=parse_channel(row["channel"]) if row.get("channel") else None,
        start=start,
        end=end,
    )


def _label(text: str) -> Label:
    if text.lower() not in _LABELS:
        raise OffkeyError(f"unknown label {text!r}; use one of {', '.join(_LABELS)}")
    return _LABELS[text.lower()]


def _seconds(text: str) -> float:
    if _THOUSANDS.fullmatch(text):
        raise OffkeyError(f"{text!r} could be a decimal or thousands; write it with a point or without a comma")
    if len(text) > 30 or not (match := _SECONDS.fullmatch(text)):
        raise OffkeyError(f"{text!r} is not a time; write seconds, such as 90.5, or 0:01:30.5")
    hours, minutes, seconds = match.groups("0")
    total = int(hours) * 3600 + int(minutes) * 60 + float(seconds.replace(",", "."))
    if total > _LATEST:
        raise OffkeyError(f"{text!r} is too late: a time counts from the start of its recording")
    return total
