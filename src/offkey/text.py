"""Numbers, lengths of time and file names as messages and pages show them."""

import re

from offkey.files import as_text


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.3g} {unit}"
    return f"{seconds:.3g} s"


def readable(text: str) -> str:
    """Without the bytes of a file's name that are no text in any encoding."""
    return re.sub("[\ud800-\udfff]", "\ufffd", as_text(text))
