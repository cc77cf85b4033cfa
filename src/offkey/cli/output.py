"""Data to standard output or a file; notes to standard error."""

import csv
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from offkey.cli.options import Format
from offkey.files import naming_failures
from offkey.outputs import writing
from offkey.spreadsheets import as_text

_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}  # a name must not steer the terminal
_MEASURED_ROWS = 50  # a table's columns are as wide as its first rows need, so that the rest can stream


def note(text: str) -> None:
    print(_harmless(text), file=sys.stderr)


def show(text: str) -> None:
    """A command's result in words."""
    with opened(None) as file:
        print(_harmless(text), file=file)


def _harmless(text: str) -> str:
    return "\n".join(line.translate(_CONTROLS) for line in text.split("\n"))


def chosen_format(form: Format | None, output: Path | None) -> Format:
    if form or not output:
        return form or Format.table
    return {".json": Format.json, ".jsonl": Format.jsonl}.get(output.suffix.lower(), Format.csv)


@contextmanager
def opened(output: Path | None) -> Iterator[TextIO]:
    """Standard output, or a file that takes the place of `output` once it is whole."""
    if output is None:
        with naming_failures("to standard output"):
            yield sys.stdout
        return
    with (
        writing(output, "table") as scratch,
        scratch.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        yield file


def write_table(
    columns: Sequence[str],
    rows: Iterable[Sequence[Any]],
    form: Format | None = None,
    output: Path | None = None,
    *,
    sideways: bool = False,
) -> None:
    """Each row is written as soon as it comes. `sideways` suits a few rows with many columns."""
    form = chosen_format(form, output)
    lines = (_sideways if sideways and form == Format.table else _WRITERS[form])(columns, iter(rows))
    with opened(output) as file:
        for line in lines:
            print(line, file=file, flush=output is None)


def to_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, default=_plain, allow_nan=False, indent=indent)


def _plain(value: Any) -> Any:
    return value.isoformat() if isinstance(value, datetime) else str(value)


def _jsonl(columns: Sequence[str], rows: Iterator[Sequence[Any]]) -> Iterator[str]:
    return (to_json(dict(zip(columns, row, strict=True))) for row in rows)


def _json(columns: Sequence[str], rows: Iterator[Sequence[Any]]) -> Iterator[str]:
    lines = _jsonl(columns, rows)
    yield "["
    previous = next(lines, "")
    for line in lines:
        yield f"{previous},"
        previous = line
    yield f"{previous}\n]"


class _Echo:
    write = staticmethod(str)


def _csv(columns: Sequence[str], rows: Iterator[Sequence[Any]]) -> Iterator[str]:
    writer = csv.writer(_Echo())
    for row in chain([columns], rows):
        cells = (as_text(cell) if isinstance(cell, str) else _plain(cell) if cell is not None else "" for cell in row)
        yield writer.writerow(cells).removesuffix("\r\n")


def _text(cell: Any) -> str:
    if isinstance(cell, datetime):
        return cell.isoformat(" ", "seconds")
    return "" if cell is None else f"{cell:.2f}" if isinstance(cell, float) else str(cell).translate(_CONTROLS)


def _table(columns: Sequence[str], rows: Iterator[Sequence[Any]]) -> Iterator[str]:
    from rich.cells import cell_len

    first = list(islice(rows, _MEASURED_ROWS))
    numeric = [any(type(row[index]) in (int, float) for row in first) for index in range(len(columns))]
    widths = [max(cell_len(_text(row[index])) for row in [columns, *first]) for index in range(len(columns))]
    for row in chain([columns], first, rows):
        cells = []
        for cell, width, right in zip(map(_text, row), widths, numeric, strict=True):
            padding = " " * (width - cell_len(cell))
            cells.append(padding + cell if right else cell + padding)
        yield "  ".join(cells).rstrip()


def _sideways(columns: Sequence[str], rows: Iterator[Sequence[Any]]) -> Iterator[str]:
    """What all rows share as a list, and then a table of the rest."""
    by_column = dict(zip(columns, zip(*rows, strict=True), strict=True))
    varying = {column: cells for column, cells in by_column.items() if len(set(cells)) > 1}
    for column, (cell, *_) in by_column.items():
        if column not in varying:
            yield f"{column:{max(map(len, columns))}}  {f'{cell:.6g}' if isinstance(cell, float) else _text(cell)}"
    if varying:
        yield ""
        yield from _table(list(varying), zip(*varying.values(), strict=True))


_WRITERS = {Format.table: _table, Format.csv: _csv, Format.json: _json, Format.jsonl: _jsonl}
