"""CSV as spreadsheets save it, and CSV that is safe to open in one."""

import csv
import io
from pathlib import Path

import charset_normalizer

from offkey.errors import OffkeyError

SEPARATORS = ",;\t|"
MAX_BYTES = 200_000_000

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_START_BYTES = 65_536


class NotTextError(OffkeyError):
    pass


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise OffkeyError(f"{path} is larger than the limit for a table, {MAX_BYTES // 10**6} MB")
        readings = charset_normalizer.from_path(path, cp_isolation=_ENCODINGS, threshold=1)
    except OSError as error:
        raise OffkeyError(f"cannot read {path}: {error.strerror}") from error
    if not readings:
        raise NotTextError(f"{path} is not a text file: save it as CSV in UTF-8")
    return str(max(readings, key=lambda reading: "utf_8" in reading.could_be_from_charset))


def read_start(path: Path) -> tuple[str, str]:
    """The first whole lines of a file of any size, and the encoding for the rest. A stray byte spoils only its cell."""
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
    readings = charset_normalizer.from_bytes(start, cp_isolation=_ENCODINGS, threshold=1)
    best = max(readings, key=lambda reading: "utf_8" in reading.could_be_from_charset, default=None)
    encoding = "utf_8_sig" if best is None or "utf_8" in best.could_be_from_charset else best.encoding
    text = start.decode(encoding, "replace")
    return text if len(start) < _START_BYTES else text[: max(text.rfind("\n"), text.rfind("\r")) + 1], encoding


def split_rows(text: str, separator: str) -> list[tuple[int, list[str]]]:
    """Each row that holds anything, as its line number and its cells without surrounding space."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error:  # a cell without end: this is not the table's separator, or not a table
        return []
    return [(line, cells) for line, cells in rows if any(cells)]


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running `cell` as a formula."""
    return f"'{cell}" if cell.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r", "\n")) else cell
