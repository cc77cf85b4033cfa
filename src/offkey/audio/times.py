"""When a recording began, from its metadata or its name. The modification time is never used."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta, timezone

_AUDIOMOTH = re.compile(r"Recorded at (\d\d:\d\d:\d\d)(?:\.\d+)? (\d\d)/(\d\d)/(\d{4}) \((UTC[-+:\d]*)\)")

_FRACTION = r"(?: [.,]\d+ | _?\d{3} | _\d{6} )?"
_HALF_OF_DAY = r"(?: [-_\s]? (?P<half>[AP])\.?\s?M(?![^\W_])\.? )?"
_ZONE = r"""
    (?: [-_\s]?\(? (?P<utc>Z|UTC|GMT) (?P<from_utc>[+-]\d\d?(?::\d\d|00|30|45)?)? (?![^\W_])
      | [_\s]? (?P<offset> [+-]\d\d:?(?:00|30|45) | [+-]\d:(?:00|30|45) | (?<=:\d\d)[+-]\d\d$ ) (?!\d)
    )?
"""
_STAMPS = [
    re.compile(rf"(?<!\d) {date_and_time} {_FRACTION} (?!\d) {_HALF_OF_DAY} {_ZONE}", re.VERBOSE | re.IGNORECASE)
    for date_and_time in (
        # A Song Meter with GPS writes `$`. An hour of one digit needs separators around it.
        r"""(?P<year>\d{4}) [-_:./]? (?P<month>\d\d) [-_:./]? (?P<day>\d\d) (?: [-_T$.\s] | ,\s | __ | \sat\s | _at_ )?
        (?P<hour> \d\d | (?<!\d)\d(?=[-_:.h]) ) [-_:.h]? (?P<minute>\d\d) [-_:.m]? (?P<second>\d\d)""",
        # Zoom's recorders
        r"(?P<year>[1-6]\d) (?P<month>\d\d) (?P<day>\d\d) [-_] (?P<hour>\d\d) (?P<minute>\d\d) (?P<second>\d\d)",
    )
]

_ZONE_STEP, _WIDEST_ZONE = timedelta(minutes=15), timedelta(hours=14)
_CLOSING_TIME = timedelta(seconds=3)  # a name and a tag are each cut to whole seconds, and a recorder takes a moment


def recording_time(name: str, metadata: Mapping[str, str], seconds: float | None = None) -> datetime | None:
    """In whole seconds, and with a zone only where its sources give one. `seconds` is the recording's length."""
    named, created = _stamp(name), _stamp(metadata.get("creation_time", ""))
    if named and created and seconds:
        created = _start(named, created, timedelta(seconds=seconds))
    return (
        _audiomoth_time(metadata.get("comment", ""))
        or _stamp(metadata.get("guano", ""))
        or _stamp(metadata.get("com.apple.quicktime.creationdate", ""))
        or created
        or _stamp(metadata.get("origination", ""))  # Broadcast WAV
        or _stamp(f"{metadata.get('date', '')} {metadata.get('creation_time', '')}")  # the same, once converted
        or named
    )


def _start(named: datetime, created: datetime, length: timedelta) -> datetime:
    """Some Android recorders tag a file when it ends, in UTC, and name it when it begins, in local time."""
    if named.tzinfo and created.tzinfo:
        return named if abs(created - length - named) < min(_CLOSING_TIME, abs(created - named)) else created
    ahead = named.replace(tzinfo=None) - created.replace(tzinfo=None)
    zone_if_start, error_if_start = _nearest_zone(ahead)
    zone_if_end, error_if_end = _nearest_zone(ahead + length)
    if error_if_end > _CLOSING_TIME or abs(zone_if_end) > _WIDEST_ZONE:
        return created
    if error_if_start <= _CLOSING_TIME:  # both fit: it lasts a moment, or a whole number of quarters of an hour
        if zone_if_start == zone_if_end:
            if error_if_start <= error_if_end:
                return created
        elif not zone_if_start:
            return created
        elif zone_if_end:
            return named
    if (offset := created.utcoffset()) is None or abs(offset + zone_if_end) > _WIDEST_ZONE:
        return named
    return named.replace(tzinfo=timezone(offset + zone_if_end))


def _nearest_zone(difference: timedelta) -> tuple[timedelta, timedelta]:
    """The offset from UTC that would explain this difference between two clocks, and what it leaves."""
    zone = round(difference / _ZONE_STEP) * _ZONE_STEP
    return zone, abs(difference - zone)


def _audiomoth_time(comment: str) -> datetime | None:
    if not (match := _AUDIOMOTH.search(comment)):
        return None
    clock, day, month, year, zone = match.groups()
    return _stamp(f"{year}-{month}-{day} {clock} {zone}")


def _stamp(text: str) -> datetime | None:
    if not (text := text.strip()):
        return None
    for match in (match for pattern in _STAMPS for match in pattern.finditer(text)):
        year, month, day, hour, minute, second = map(
            int, match.group("year", "month", "day", "hour", "minute", "second")
        )
        if match["half"] and 1 <= hour <= 12:
            hour = hour % 12 + (12 if match["half"] in "Pp" else 0)
        if len(match["year"]) == 2:
            year += 2000
        try:
            time = datetime(year, month, day, hour, minute, second, tzinfo=_zone(match))
        except ValueError:
            continue
        if 1990 <= time.year < 2100:  # a clock that was never set says 1904 or 1970
            return time
    return None


def _zone(match: re.Match[str]) -> timezone | None:
    if not (match["utc"] or match["offset"]):
        return None
    text = match["from_utc"] or match["offset"] or "+0"
    digits = text[1:].replace(":", "")
    hours, minutes = (digits[:-2], digits[-2:]) if len(digits) > 2 else (digits, "0")
    offset = timedelta(hours=int(hours), minutes=int(minutes))
    if offset > _WIDEST_ZONE:  # some other number
        return None
    return timezone(-offset if text[0] == "-" else offset)
