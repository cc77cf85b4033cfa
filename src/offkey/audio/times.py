"""When a recording began, from its metadata or its name. The modification time is never used."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta, timezone

_AUDIOMOTH = re.compile(
    r"Recorded at (\d\d:\d\d:\d\d)(?:\.\d+)? (\d\d)/(\d\d)/(\d{4}) \(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)"
)
_STAMP = re.compile(
    r"(?<!\d)(\d{4})[-_:./]?(\d\d)[-_:./]?(\d\d)(?:[-_T ]| at )?(\d\d)[-_:.h]?(\d\d)[-_:.m]?(\d\d)"
    r"(?:\.\d+|\d{3})?(Z|[+-]\d\d:?(?:00|30|45))?(?!\d)",
    re.ASCII,
)


def recording_time(name: str, metadata: Mapping[str, str]) -> datetime | None:
    """The time has a zone only where its source gives one."""
    return (
        _audiomoth_time(metadata.get("comment", ""))
        or _stamp(metadata.get("com.apple.quicktime.creationdate", ""))
        or _stamp(metadata.get("creation_time", ""))
        or _stamp(f"{metadata.get('date', '')} {metadata.get('creation_time', '')}")  # Broadcast WAV
        or _stamp(name)
    )


def _audiomoth_time(comment: str) -> datetime | None:
    if not (match := _AUDIOMOTH.search(comment)):
        return None
    clock, day, month, year, sign, hours, minutes = match.groups()
    local = _stamp(f"{year}-{month}-{day} {clock}")
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    if local is None or offset >= timedelta(hours=24):
        return None
    return local.replace(tzinfo=timezone(-offset if sign == "-" else offset))


def _stamp(text: str) -> datetime | None:
    for match in _STAMP.finditer(text):
        try:
            time = datetime.fromisoformat("{}-{}-{}T{}:{}:{}{}".format(*match.groups("")))
        except ValueError:
            continue
        if 1990 <= time.year < 2100:  # a clock that was never set says 1904 or 1970
            return time
    return None
