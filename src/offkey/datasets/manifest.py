"""A CSV list of recordings."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from offkey import spreadsheets
from offkey.datasets.columns import (
    COLUMNS,
    Column,
    find_columns,
    is_header,
    labels_beside,
    labels_in,
    operating_points_in,
    stated_fault,
    stated_label,
)
from offkey.datasets.labels import label_of_folders
from offkey.datasets.names import full_path, named_recording, shared_length
from offkey.datasets.recording import Label, Recording, parse_channel
from offkey.datasets.signals import parse_running
from offkey.datasets.tables import names_recordings
from offkey.errors import OffkeyError
from offkey.files import as_path

_SECONDS = re.compile(r"(?:(?:(\d+):)?(\d+):)?((?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d\d?)?)(?: ?s)?", re.ASCII)
_LATEST = 10**8  # seconds: three years
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_MOST_TITLE_ROWS = 1000


class NotAManifestError(OffkeyError):
    def __init__(self, message: str, names_recordings: bool = False) -> None:
        super().__init__(message)
        self.names_recordings = names_recordings


def read_manifest(manifest: Path) -> list[Recording]:
    header, rows = _table(manifest)
    try:
        columns = find_columns(header)
    except OffkeyError as error:
        raise OffkeyError(f"{manifest}: {error}") from None
    known = {column.index for column in columns.values()}
    further = {
        Column(index, heading): labels_in(heading, {cells[index] for _, cells in rows})
        for index, heading in enumerate(header)
        if index not in known
    }
    points = {}
    if condition := columns.get("condition"):
        values = [cells[condition.index] for _, cells in rows]
        points = operating_points_in(values, has_labels="label" in columns)
        further[condition] = labels_beside(points, condition.heading, set(values))
    names_faults = "fault" in columns and any(cells[columns["fault"].index] for _, cells in rows)
    recordings = []
    for line, cells in rows:
        try:
            if any(cells[len(header) :]):
                raise OffkeyError("it has more cells than the header; put a cell that holds a comma in quotes")
            recording = _recording(cells, columns, manifest.parent)
        except OffkeyError as error:
            raise OffkeyError(f"{manifest}, line {line}: {error}") from None
        if condition:
            recording = replace(recording, operating_point=points.get(cells[condition.index]))
        is_labelled = "label" in columns and cells[columns["label"].index]
        if not is_labelled:
            recording = _with_other_label(recording, cells, further, manifest, line)
        if names_faults:
            recording = _with_fault(recording, cells[columns["fault"].index], bool(is_labelled))
        recordings.append(recording)
    return recordings


def _table(manifest: Path) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header is the first row with a `path` cell, which also tells the separator. No row is shorter than it."""
    try:
        text = spreadsheets.read_text(manifest)
    except spreadsheets.NotTextError as error:
        raise NotAManifestError(str(error), names_recordings=manifest.suffix.lower() != ".txt") from None
    for separator in spreadsheets.SEPARATORS:
        rows = spreadsheets.split_rows(text, separator)
        for index, (_, header) in enumerate(islice(rows, _MOST_TITLE_ROWS)):
            if is_header(header) and not any(other in "".join(header) for other in _likelier_than(separator, header)):
                return header, list(_body(rows[index + 1 :], header))
    raise NotAManifestError(
        f"{manifest} has no column named 'path', and no columns of samples; "
        f"a manifest's columns are {', '.join(COLUMNS)}",
        names_recordings=names_recordings(text),
    )


def _likelier_than(separator: str, header: list[str]) -> str:
    """`file;path` is two headings."""
    return spreadsheets.SEPARATORS.replace(separator, "") if len(header) == 1 else ""


def _body(rows: list[tuple[int, list[str]]], header: list[str]) -> Iterator[tuple[int, list[str]]]:
    repeated = [cell.lower() for cell in header]  # in tables that were pasted together
    for line, cells in rows:
        if [cell.lower() for cell in cells] != repeated:
            yield line, cells + [""] * (len(header) - len(cells))


def _recording(cells: list[str], columns: dict[str, Column], folder: Path) -> Recording:
    row = {name: cells[column.index] for name, column in columns.items() if cells[column.index]}
    if "path" not in row:
        raise OffkeyError("the path is empty")
    if "\0" in row["path"]:
        raise OffkeyError("the path holds a null character")
    named = named_recording(str(folder / as_path(row["path"]).replace("\\", "/")))
    times = {name: _seconds(row[name], columns[name]) for name in ("start", "end", "duration") if name in row}
    start = times.get("start", 0.0)
    end = start + times["duration"] if "duration" in times else times.get("end")
    if end is not None and end <= start:
        raise OffkeyError(f"the end, {end:g} s, is not after the start")
    return replace(
        named,
        machine=row.get("machine"),
        label=_label(row["label"], columns["label"]) if "label" in row else named.label,
        domain=row.get("domain", "").lower() or named.domain,
        attributes=row.get("attributes", named.attributes),
        channel=parse_channel(row["channel"], of_table=named.is_table) if "channel" in row else None,
        serial=row.get("unit"),
        start=start,
        end=end,
        running=parse_running(row.get("running", "")),
    )


def _with_other_label(
    recording: Recording, cells: list[str], further: dict[Column, dict[str, Label | None]], manifest: Path, line: int
) -> Recording:
    """Without a label of its own, a row has that of its further columns, else of its file's name or folders."""
    said = {column: labels[cells[column.index]] for column, labels in further.items() if cells[column.index] in labels}
    labels = set(said.values())
    if len(labels) == 1 and None not in labels:
        return replace(recording, label=labels.pop())
    if said:
        column = next((each for each in said if said[each] is None), None) or next(iter(said))
        cause = f"{manifest}, line {line}, has {cells[column.index]!r} in the column {column.heading!r}"
        return replace(recording, label=None, doubt=f"{cause}: add a column `label` with `normal` or `faulty`")
    if recording.label:
        return recording
    home, folders = full_path(manifest).parent, full_path(recording.file).parent
    names = folders.parts[shared_length([home, folders]) :]
    label, doubt = label_of_folders((name, folders.is_relative_to(home)) for name in names)
    return replace(recording, label=label, doubt=doubt)


def _with_fault(recording: Recording, cell: str, is_labelled: bool) -> Recording:
    """Without a label of its own, a row that names a fault is faulty, and one of which nothing is said is healthy."""
    label, name = stated_fault(cell)
    if is_labelled or (not name and label == "normal" and (recording.label or recording.doubt)):
        return replace(recording, fault=name if recording.label == "anomalous" else None)
    return replace(recording, label=label, fault=name, doubt="")


def _label(text: str, column: Column) -> Label:
    if not (label := stated_label(text)):
        raise OffkeyError(f"unknown label {text!r} in the column {column.heading!r}; use normal or faulty, or 0 or 1")
    return label


def _seconds(text: str, column: Column) -> float:
    cell = f"{text!r} in the column {column.heading!r}"
    if _THOUSANDS.fullmatch(text):
        raise OffkeyError(f"{cell} could be a decimal or thousands; write it with a point or without a comma")
    if len(text) > 30 or not (match := _SECONDS.fullmatch(text)) or (column.unit != 1 and match[3] != text):
        raise OffkeyError(f"{cell} is not a time into the file; write seconds, such as 90.5, or 0:01:30.5")
    hours, minutes, seconds = match.groups("0")
    total = (int(hours) * 3600 + int(minutes) * 60 + float(seconds.replace(",", "."))) * column.unit
    if total > _LATEST:
        raise OffkeyError(f"{cell} is too late: a time counts from the start of its recording")
    return total
