"""Which of a manifest's columns is which, under the headings that people give them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from offkey.datasets.labels import hints_at_fault, plain_label
from offkey.datasets.recording import Label
from offkey.datasets.signals import OperatingPoint, parse_operating_point
from offkey.errors import OffkeyError

COLUMNS = (
    "path",
    "machine",
    "label",
    "domain",
    "attributes",
    "channel",
    "start",
    "end",
    "condition",
    "running",
    "unit",
    "fault",
)

_OTHER_HEADINGS = {  # each counts only where no column has the name itself
    "path": r"paths|(file|audio|wav|recording) ?paths?",
    "machine": r"machines|(machine|asset|equipment)( ?(name|id|no|number|tag))?",
    "label": r"labels",
    "domain": r"domains",
    "attributes": r"attribute|attrs?",
    "channel": r"chan|ch|channel ?(no|number|index)",
    "start": r"(start|begin)s?( ?(time|at))?|(t|time|segment|clip) ?start|from|onset",
    "end": r"(end|stop|finish)s?( ?(time|at))?|(t|time|segment|clip) ?(end|stop)|to|until",
    "condition": r"conditions|operating (condition|point)|condition (rpm|hz|kw|percent)",
    "running": r"is running",
    "unit": r"(unit|serial)( ?(name|id|no|number))?|s ?n|dut",
    "fault": r"(fault|defect|failure) ?(name|type|kind|mode)|faults|defect",
    "offset": r"offset",
    "duration": r"duration|length",
}
_TIMES = ("start", "end", "offset", "duration")
_UNITS = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["ms", "msec", "milliseconds"], 0.001),
    **dict.fromkeys(["min", "mins", "minutes"], 60.0),
}
_WITH_UNIT = re.compile(rf"(.+?)(?: in)? ({'|'.join(_UNITS)}|(?:hh? )?mm ss)")
_OTHER_TIME = re.compile(r"(start|begin|end|stop)\b(?! (date|day)$).*")

_ABOUT_HEALTH = re.compile(
    r"(.+ )?(labels?|status|state|condition|class|health|diagnosis|verdict|ground ?truth|target|y)"
    r"|(fault|defect|anomaly|failure) .+"
)
_NUMBERED_AS_LABELS = re.compile(r"(.+ )?(labels?|class|ground ?truth|target|y)")
_NUMBERS: dict[float, Label] = {0: "normal", 1: "anomalous"}
_ANSWERS = {
    **dict.fromkeys(["1", "1.0", "true", "yes", "y", "x"], True),
    **dict.fromkeys(["0", "0.0", "false", "no", "n", "none", "-"], False),
}


@dataclass(frozen=True)
class Column:
    index: int
    heading: str  # as it was written
    unit: float = 1.0  # of a time, in seconds


def simplified(heading: str) -> str:
    """
    >>> simplified("Start_Time (s)")
    'start time s'
    """
    return " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", heading).casefold()))


def is_header(cells: Sequence[str]) -> bool:
    return any(re.fullmatch(f"path|{_OTHER_HEADINGS['path']}", simplified(cell)) for cell in cells)


def find_columns(header: Sequence[str]) -> dict[str, Column]:
    """Those of `COLUMNS`, and a `duration` that tells the end."""
    candidates = [_without_unit(index, heading) for index, heading in enumerate(header)]
    columns = {}
    for name, others in _OTHER_HEADINGS.items():
        found = [column for text, column in candidates if text == name]
        found = found or [column for text, column in candidates if re.fullmatch(others, text)]
        if len(found) > 1 and name in COLUMNS:
            raise OffkeyError(f"two columns could be its {name!r}: {found[0].heading!r} and {found[1].heading!r}")
        if found:
            columns[name] = found[0]
    if offset := columns.pop("offset", None):  # after an onset it is the end, and otherwise the start
        after_onset = "start" in columns and simplified(columns["start"].heading).startswith("onset")
        columns.setdefault("end" if after_onset else "start", offset)
    if "start" not in columns or "end" in columns:  # then it only describes the file
        columns.pop("duration", None)
    for text, column in candidates:
        if match := _OTHER_TIME.fullmatch(text):
            name = "start" if match[1] in ("start", "begin") else "end"
            if name not in columns:
                remedy = f"name it {name!r} if it holds seconds into the file, or else rename it"
                raise OffkeyError(f"cannot tell what the column {column.heading!r} holds: {remedy}")
    return columns


def _without_unit(index: int, heading: str) -> tuple[str, Column]:
    text = simplified(heading)
    if (match := _WITH_UNIT.fullmatch(text)) and any(re.fullmatch(_OTHER_HEADINGS[each], match[1]) for each in _TIMES):
        return match[1], Column(index, heading, _UNITS.get(match[2], 1.0))
    return text, Column(index, heading)


def stated_label(text: str) -> Label | None:
    """Of a cell in the `label` column."""
    try:
        return _NUMBERS.get(float(text))
    except ValueError:
        return plain_label(text)


def operating_points_in(cells: Sequence[str], *, has_labels: bool) -> dict[str, OperatingPoint]:
    """What the cells of the `condition` column say about speed, load or recipe. Nothing, if it holds health.

    Among numbers, a word is a historian's note on a missing value.
    """
    points = {cell: point for cell in set(cells) if (point := parse_operating_point(cell)) is not None}
    numbers = {cell: point for cell, point in points.items() if isinstance(point, float)}
    if sum(cell in numbers for cell in cells) > sum(cell in points for cell in cells) / 2:
        return dict(numbers)
    labels = {"anomalous" if hints_at_fault(cell) else plain_label(cell) for cell in set(cells)}
    return {} if "anomalous" in labels or ("normal" in labels and not has_labels) else points


def labels_beside(points: dict[str, OperatingPoint], heading: str, cells: set[str]) -> dict[str, Label | None]:
    """As `labels_in`, for the `condition` column. Nothing but 0 and 1 may be labels as well as recipes."""
    if not points or set(points.values()) == {0, 1}:
        return labels_in(heading, cells)
    words = {cell for cell in cells - points.keys() if parse_operating_point(cell)}
    return {cell: None for cell in words if plain_label(cell) == "anomalous" or hints_at_fault(cell)}


def stated_fault(text: str) -> tuple[Label, str | None]:
    """Of a cell in the `fault` column: the label that it implies, and the fault's name if it gives one."""
    if not text or text.casefold() in ("n/a", "na", "nan", "nothing"):
        return "normal", None
    if (answer := _ANSWERS.get(text.casefold())) is not None:
        return "anomalous" if answer else "normal", None
    return ("normal", None) if plain_label(text) == "normal" else ("anomalous", text)


def labels_in(heading: str, cells: set[str]) -> dict[str, Label | None]:
    """What the cells of a further column say about health: a label, or None if they may mean a fault.

    Cells that say nothing are left out.
    """
    name, cells = simplified(heading), cells - {""}
    if if_yes := plain_label(re.sub("^(is|has) ", "", name)):  # such as `faulty` or `is_ok`
        if_no: Label = "normal" if if_yes == "anomalous" else "anomalous"
        answers = {True: if_yes, False: if_no, None: None}
        return {cell: answers[_ANSWERS.get(cell.casefold())] or plain_label(cell) for cell in cells}
    if not _ABOUT_HEALTH.fullmatch(name):  # `bad` may be the weather
        return {cell: None for cell in cells if plain_label(cell) == "anomalous"}
    if len(cells) == 1 and not any(map(hints_at_fault, cells)) and not any(map(stated_label, cells)):
        return {}  # one word throughout, such as `uploaded`, tells no row from another
    return {cell: (stated_label if _NUMBERED_AS_LABELS.fullmatch(name) else plain_label)(cell) for cell in cells}
