"""How a logger has laid out its text file, judged by the first lines."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from offkey import spreadsheets
from offkey.errors import AudioError

Kind: TypeAlias = Literal["number", "clock", "blank", "text"]
Rows: TypeAlias = list[tuple[int, list[str]]]  # each after its line number

SPACES = " "  # as a separator: any run of them
GROUPING = "['\N{RIGHT SINGLE QUOTATION MARK} \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"  # of thousands
CLOCK = re.compile(r"(?<![\d:+-])(\d\d?):(\d\d):(\d\d(?:[.,]\d+)?)")

_SAMPLED_ROWS = 200
_FEWEST_ROWS = 3
_SEPARATORS = ("\t", ";", "|", ",", SPACES)  # a comma comes late, since it may be a decimal mark
_NUMBER = re.compile(
    rf"[-+\N{{MINUS SIGN}}]?(\d{{1,3}}((?:{GROUPING}|[.,])\d{{3}})+([.,]\d*)?|\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?"
)
_BLANK = re.compile(r"|-|[-+]?(nan|inf|infinity)|#?n/?a|null|none", re.IGNORECASE)
_UNIT = re.compile(r"|[\[(].*[\])]|[mµμun]?(s|sec|secs|seconds?|g|v|volts?|pa|m)|(m|mm|in)/s.{0,3}|°?c|rpm|hz|-", re.I)


@dataclass(frozen=True)
class Layout:
    encoding: str
    separator: str
    decimal: str
    skipped_lines: int  # above the numbers
    headings: list[str]  # one for each column, which may be empty
    kinds: list[Kind]  # of each column
    sample: list[list[str]]  # the first rows of numbers


def find_layout(path: Path) -> Layout | None:
    """None if it holds no columns of numbers."""
    text, encoding = spreadsheets.read_start(path)
    for separator in _SEPARATORS:
        rows = spreadsheets.split_rows(text, separator)
        kinds = _usual_kinds(rows)
        if len(kinds) > 1 and _is_separator(separator, rows, kinds):
            return _layout(encoding, separator, rows, kinds)
    rows = spreadsheets.split_rows(text, "\t")
    return _layout(encoding, "\t", rows, ["number"]) if _usual_kinds(rows) == ["number"] else None


def _kind(cell: str) -> Kind:
    if _NUMBER.fullmatch(cell):
        return "number"
    if _BLANK.fullmatch(cell):
        return "blank"
    return "clock" if len(cell) < 40 and cell[0].isdigit() and CLOCK.search(cell) else "text"


def _usual_kinds(rows: Rows) -> list[Kind]:
    """Of the latest rows, which lie below any title."""
    latest = [cells for _, cells in rows[-_SAMPLED_ROWS:]]
    if not latest:
        return []
    ((width, _),) = Counter(map(len, latest)).most_common(1)
    kinds: list[Kind] = []
    for column in zip(*(cells for cells in latest if len(cells) == width), strict=True):
        filled = Counter(kind for kind in map(_kind, column) if kind != "blank")
        kinds.append(filled.most_common(1)[0][0] if filled else "blank")
    return kinds


def _is_separator(separator: str, rows: Rows, kinds: list[Kind]) -> bool:
    if "number" not in kinds:
        return False
    latest = [cells for _, cells in rows[-_SAMPLED_ROWS:] if len(cells) == len(kinds)]
    if separator == SPACES:  # prose has numbers too
        return kinds.count("text") <= ("clock" in kinds)
    if separator != ",":
        return True
    if any(re.fullmatch(r"\d+ +[-+]?\d+", cell) for cell in latest[-1]):  # as in "0,5 -1,25"
        return False
    if len(kinds) > 2 or not all(re.fullmatch(r"[-+]?\d+,\d+([eE][-+]?\d+)?", ",".join(each)) for each in latest):
        return True
    # Two columns of whole numbers, or one with a decimal comma?
    heading = next((cells for _, cells in reversed(rows[:-1]) if _kind(cells[0]) == "text"), [])
    is_fraction = any(whole == "-0" or re.match(r"0\d|\d+[eE]", rest) for whole, rest in latest)
    wholes = [int(whole) for whole, _ in latest]
    return not (is_fraction or (len(heading) == 1 and wholes != sorted(set(wholes))))


def _layout(encoding: str, separator: str, rows: Rows, kinds: list[Kind]) -> Layout | None:
    def holds_numbers(cells: list[str]) -> bool:
        pairs = [(_kind(cell), usual) for cell, usual in zip(cells, kinds, strict=False) if usual != "blank"]
        is_whole = len(cells) >= len(kinds) or set(kinds[len(cells) :]) == {"blank"}
        agrees = all(usual == "text" or kind in (usual, "blank") for kind, usual in pairs)
        return is_whole and agrees and not any(cells[len(kinds) + 1 :]) and ("number", "number") in pairs

    starts = range(len(rows) - _FEWEST_ROWS + 1)
    first = next((i for i in starts if all(holds_numbers(cells) for _, cells in rows[i : i + _FEWEST_ROWS])), None)
    if first is None:
        return None
    while first and len(kinds) > 1 and _is_marred_row(rows[first - 1][1], kinds):
        first -= 1
    first += _numbers_its_columns(rows[first][1], rows[first + 1][1])
    sample = [cells for _, cells in rows[first : first + _SAMPLED_ROWS]]
    headings = _headings([cells for _, cells in rows[:first]], kinds, separator)
    return Layout(encoding, separator, _decimal_mark(sample), rows[first][0] - 1, headings, kinds, sample)


def _is_marred_row(cells: list[str], kinds: list[Kind]) -> bool:
    """It begins as the rows of numbers do, which a title does not, but a later cell is damaged."""
    return len(cells) == len(kinds) and _kind(cells[0]) == kinds[0] != "text" and bool(cells[0])


def _numbers_its_columns(cells: list[str], following: list[str]) -> bool:
    """pandas heads columns that have no names with 0, 1, 2."""
    filled = [cell for cell in cells if cell]
    is_count = filled == [str(number) for number in range(len(filled))]
    return is_count and not (cells[0] and following[-1].lstrip("-").isdigit())


def _headings(above: list[list[str]], kinds: list[Kind], separator: str) -> list[str]:
    """The row above the numbers. If that holds only units, they join the row above it."""
    needed = max(index for index, kind in enumerate(kinds) if kind != "blank") + 1

    def as_headings(cells: list[str]) -> list[str] | None:
        cells = [cells[0].lstrip("#% "), *cells[1:]]
        if separator == SPACES:
            cells = re.findall(r"\S+(?: [\[(]\S*[\])])?", " ".join(cells))
        fits = len(cells) >= needed and not any(cells[len(kinds) + 1 :])
        return (cells + [""] * len(kinds))[: len(kinds)] if fits else None

    nearest = as_headings(above[-1]) if above else None
    if nearest is None or any(_kind(cell) == "number" for cell in nearest):  # such as "Rate,25600"
        return [""] * len(kinds)
    if len(above) > 1 and all(map(_UNIT.fullmatch, nearest)) and (names := as_headings(above[-2])):
        return [f"{name} ({unit.strip('[]()')})" if unit else name for name, unit in zip(names, nearest, strict=True)]
    return nearest


def _decimal_mark(sample: list[list[str]]) -> str:
    """The last mark in a number, unless it occurs twice."""
    numbers = [cell for cells in sample for cell in cells if _NUMBER.fullmatch(cell)]
    marks = [re.findall("[.,]", cell) for cell in numbers]
    last_marks = Counter(found[-1] for found in marks if found and found.count(found[-1]) == 1)
    return "," if last_marks[","] > last_marks["."] else "."


def check_thousands(layout: Layout, column: int) -> None:
    """Read as decimals, "987" and "1,002" would lie a thousand times apart."""
    cells = [row[column].lstrip("+-") for row in layout.sample if column < len(row) and _kind(row[column]) == "number"]
    marked = [cell for cell in cells if not cell.isdigit()]
    grouped = re.compile(rf"[1-9]\d{{0,2}}[{layout.decimal}]\d{{3}}")
    if marked and all(map(grouped.fullmatch, marked)) and any(cell.isdigit() and len(cell) == 3 for cell in cells):
        raise AudioError(f"{marked[0]!r} could be a decimal or thousands: save it without a mark between thousands")
