"""Durations and sizes as people type them."""

import re
from typing import Annotated

from pydantic import BeforeValidator, Field

from offkey.judging.rules import MONTH

MINUTE, HOUR, DAY = 60, 3600, 86_400
YEAR = 12 * MONTH

_TIME_UNITS = {
    name: seconds
    for names, seconds in {
        "s sec secs second seconds": 1,
        "m min mins minute minutes": MINUTE,
        "h hr hrs hour hours": HOUR,
        "d day days": DAY,
        "w week weeks": 7 * DAY,
        "month months": MONTH,
        "y year years": YEAR,
    }.items()
    for name in names.split()
}
_SIZE_UNITS = {
    f"{prefix}{suffix}": base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?)\s*([a-z]+)\s*", re.ASCII)


def _total(value: object, units: dict[str, float] | dict[str, int], example: str) -> float:
    """A bare number is refused: `keep = 30` taken as seconds would delete a history that was meant to last a month."""
    text = str(value).strip().lower()[:100]
    parts = _AMOUNT.findall(text)
    if not parts or _AMOUNT.sub("", text) or any(unit not in units for _, unit in parts):
        raise ValueError(f"{value!r:.40} needs a number and a unit, in quotes, such as {example}")
    return sum(float(number) * units[unit] for number, unit in parts)


def parse_duration(value: object) -> float:
    return _total(value, _TIME_UNITS, '"90s", "15min", "1h 30min" or "7d"')


def parse_size(value: object) -> int:
    return round(_total(value, _SIZE_UNITS, '"500MB" or "2GB"'))


Seconds = Annotated[float, BeforeValidator(parse_duration), Field(gt=0, le=100 * YEAR)]
SecondsOrNone = Annotated[float, BeforeValidator(parse_duration), Field(ge=0, le=100 * YEAR)]  # "0s" turns it off
Bytes = Annotated[int, BeforeValidator(parse_size), Field(gt=0)]
