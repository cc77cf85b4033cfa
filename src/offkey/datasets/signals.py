"""What a plant's control system says of a machine: whether it is meant to run, and at which speed, load or recipe.

Users know the second as `condition`. The code calls it an operating point throughout, since its own `conditions` are
the domains and updates that a model calibrates apart.
"""

import re
from math import isfinite
from typing import TypeAlias

OperatingPoint: TypeAlias = float | str  # a speed or load, or the name of a recipe

LONGEST_RECIPE = 48  # bytes that tell recipes apart. The monitor keeps them in the names of files

_NUMBER = re.compile(r"([+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d+)?) ?(%|rpm|hz|kw|1/min|u/min)?", re.ASCII)
_GROUPED = re.compile(r"(?<=\d)(,(?=\d{3}\.)|\.(?=\d{3},)|[ '](?=\d{3}))")  # as in 1,450.5, 1.450,5 and 1 450
# What historians and spreadsheets write where they have no value.
_NO_VALUE = re.compile(r"-*|\?+|[+-]?(nan|inf|infinity)|n/?a|#.*[!?a]|null|none|no data|bad|bad (input|quality)")
_RUNNING = {
    **dict.fromkeys(["true", "on", "yes", "run", "running", "started"], True),
    **dict.fromkeys(["false", "off", "no", "stop", "stopped"], False),
}


def parse_operating_point(text: str) -> OperatingPoint | None:
    """
    >>> [parse_operating_point(each) for each in ("72,5 %", "Recipe  B", "#N/A")]
    [72.5, 'recipe b', None]
    """
    text = " ".join(text.casefold().replace("\N{MINUS SIGN}", "-").split())
    if match := _NUMBER.fullmatch(_GROUPED.sub("", text)):
        number = float(match[1].replace(",", "."))
        return number if isfinite(number) else None
    if _NO_VALUE.fullmatch(text) or not text.isprintable():
        return None
    return text.encode()[:LONGEST_RECIPE].decode(errors="ignore").strip()


def parse_running(text: str) -> bool | None:
    """Any number but 0 means running. None if the text says neither."""
    value = parse_operating_point(text)
    return value != 0 if isinstance(value, float) else _RUNNING.get(value or "")


def point_in_words(point: OperatingPoint) -> str:
    return repr(point) if isinstance(point, str) else f"{float(f'{point:.4g}'):g}"


def point_as_text(point: OperatingPoint | None) -> str:
    """To store it. `parse_operating_point` gives it back."""
    return "" if point is None else str(point)
