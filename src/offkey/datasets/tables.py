"""Which files of text are recordings, and not lists of them."""

import re
from contextlib import suppress
from math import isfinite
from pathlib import Path
from typing import Literal, TypeAlias

from offkey import spreadsheets
from offkey.audio.samples import MAX_SAMPLE_RATE
from offkey.audio.tables.layout import find_layout
from offkey.audio.tables.table import TABLE_SUFFIXES, TEXT_SUFFIXES
from offkey.datasets.columns import is_header
from offkey.datasets.folders import AUDIO_SUFFIXES
from offkey.errors import UsageError

InputRate: TypeAlias = float | Literal["auto"]  # in Hz, for tables; "auto" where each has a column of times

_SUFFIX = re.compile(r"(\.[a-z]\w*|\.3g\w)[\"']?\s*(?:[,;\t|]|$)", re.MULTILINE)


def parse_input_rate(given: float | str | None) -> InputRate | None:
    """
    >>> parse_input_rate("25.6 kHz"), parse_input_rate("Auto")
    (25600.0, 'auto')
    """
    if given is None:
        return None
    if (text := str(given).strip().lower()) == "auto":
        return "auto"
    text = text.removesuffix("hz").strip()
    with suppress(ValueError):
        rate = 1000 * float(text[:-1]) if text.endswith("k") else float(text)
        if isfinite(rate) and 1 <= rate <= MAX_SAMPLE_RATE:
            return rate
    raise UsageError(f"the input rate is from 1 to {MAX_SAMPLE_RATE} Hz, such as 25600, or 'auto', not {given!r}")


def names_recordings(text: str) -> bool:
    return not (AUDIO_SUFFIXES | TABLE_SUFFIXES).isdisjoint(_SUFFIX.findall(text.lower()))


def holds_samples(path: Path) -> bool:
    """Whether this file of text holds columns of numbers that say nothing of other files."""
    try:
        layout = find_layout(path)
    except OSError:
        return False
    if layout is None or is_header(layout.headings):
        return False
    return not names_recordings("\n".join("\t".join(cells) for cells in layout.sample))


def is_meant_as_recording(path: Path) -> bool:
    """Of a file in a folder whose tables were asked for. A damaged or empty CSV is, so that it is reported."""
    if path.suffix.lower() not in TEXT_SUFFIXES or holds_samples(path):
        return True
    try:
        text, _ = spreadsheets.read_start(path)
    except OSError:
        return True
    is_list = names_recordings(text) or is_header(re.split(f"[{spreadsheets.SEPARATORS}]", text.partition("\n")[0]))
    return not is_list and path.suffix.lower() != ".txt"
