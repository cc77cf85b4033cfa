"""The columns of a CSV or `.npy` file, as numbers."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from offkey.arrays import Floats
from offkey.audio.samples import MAX_CHANNELS
from offkey.audio.tables.layout import CLOCK, GROUPING, SPACES, Layout, check_thousands, find_layout
from offkey.errors import AudioError

if TYPE_CHECKING:
    import pandas

TEXT_SUFFIXES = frozenset([".csv", ".tsv", ".txt"])
TABLE_SUFFIXES = TEXT_SUFFIXES | {".npy"}
MAX_BYTES = 500_000_000  # a table is read whole

_DAY = 86_400


@dataclass(frozen=True, eq=False)
class Column:
    number: int  # counted from 0, over all the file's columns
    heading: str
    values: Floats  # float64, with NaN where a cell holds no number
    first_time: str = ""  # as written, where the cells are times of day. `values` are then seconds

    def __str__(self) -> str:
        return f"{self.number} ({self.heading[:40]!r})" if self.heading else str(self.number)


def read_columns(path: Path) -> list[Column]:
    """Those that hold numbers or times. They are equally long."""
    try:
        if not (size := path.stat().st_size):
            raise AudioError("the file is empty")
        if size > MAX_BYTES:
            raise AudioError(f"it is larger than the limit for a table, {MAX_BYTES // 10**6} MB: split it")
        return _of_array(path) if path.suffix.lower() == ".npy" else _of_text(path)
    except OSError as error:
        raise AudioError(f"cannot open it: {error.strerror}") from error


def _check_width(columns: int) -> None:
    if columns > MAX_CHANNELS:
        raise AudioError(f"it has {columns:,} columns; the limit is {MAX_CHANNELS}, with a row for each moment")


def _of_array(path: Path) -> list[Column]:
    try:
        array = np.squeeze(np.lib.format.open_memmap(path, "r"))  # it never unpickles
    except ValueError as error:
        raise AudioError("not a whole NumPy file of numbers: write it with numpy.save") from error
    if array.ndim not in (1, 2) or not array.size:
        raise AudioError(f"it holds an array of shape {array.shape}, and a recording has one or two dimensions")
    if array.dtype.names:
        named = [(name, array[name]) for name in array.dtype.names]
    else:
        rows = np.atleast_2d(array)
        _check_width(min(rows.shape))
        named = [("", values) for values in (rows if len(rows) < rows.shape[1] else rows.T)]
    columns = [
        Column(number, name, np.array(values, float))
        for number, (name, values) in enumerate(named)
        if values.dtype.kind in "fiu" and values.ndim == 1
    ]
    if not columns:
        raise AudioError(f"it holds {array.dtype}, and a recording holds real numbers")
    return columns


def _of_text(path: Path) -> list[Column]:
    if (layout := find_layout(path)) is None:
        raise AudioError("it holds no columns of numbers")
    _check_width(len(layout.kinds))
    cells = _cells(path, layout)
    found = {}
    for number, kind in enumerate(layout.kinds):
        if kind == "number":
            check_thousands(layout, number)
            found[number] = _numbers(cells[number], layout.decimal)
        elif kind == "clock":
            found[number] = _clock_seconds(cells[number])
    kept = _rows_of_samples(cells, found)
    first_times = {number: layout.sample[0][number] for number in found if layout.kinds[number] == "clock"}
    return [
        Column(number, layout.headings[number], values[kept], first_times.get(number, ""))
        for number, values in found.items()
    ]


def _cells(path: Path, layout: Layout) -> "pandas.DataFrame":
    import pandas  # it takes longer to load than a sound file takes to score

    try:
        with path.open(encoding=layout.encoding, errors="replace") as file:
            for _ in range(layout.skipped_lines):  # pandas would take a stray quote in a title for a cell's start
                file.readline()
            return pandas.read_csv(
                file,
                sep=r"\s+" if layout.separator == SPACES else layout.separator,
                decimal=layout.decimal,
                names=range(len(layout.kinds) + 1),  # some rows may end in a separator
                skipinitialspace=True,
                keep_default_na=False,
                na_values=[""],
                low_memory=False,
            )
    except pandas.errors.ParserError as error:
        if line := re.search(r"fields in line (\d+)", str(error)):
            raise AudioError(f"line {int(line[1]) + layout.skipped_lines} has more cells than the others") from error
        raise AudioError("a quote is never closed, or the file is damaged") from error


def _numbers(cells: "pandas.Series", decimal: str) -> Floats:
    import pandas

    if cells.dtype.kind not in "fiu":
        thousands = rf"(?:{GROUPING}|[{',' if decimal == '.' else '.'}])(\d\d\d)\b"
        text = cells.astype(str).str.strip().str.replace("\N{MINUS SIGN}", "-")
        text = text.str.replace(thousands, r"\1", regex=True).str.replace(decimal, ".")
        cells = pandas.to_numeric(text, errors="coerce")
    return cells.to_numpy(float, na_value=np.nan)


def _clock_seconds(cells: "pandas.Series") -> Floats:
    """From the first midnight. The dates are left alone, since 01/02 can be read in two ways."""
    text = cells.astype(str)
    hours, minutes, seconds = text.str.replace(",", ".").str.extract(CLOCK).astype(float).to_numpy().T
    afternoon, morning = (text.str.contains(rf"\d ?{half}M\b", case=False, na=False).to_numpy() for half in "PA")
    of_day = 3600 * (np.where(afternoon | morning, hours % 12, hours) + 12 * afternoon) + 60 * minutes + seconds
    known = np.isfinite(of_day)
    of_day[known] = np.unwrap(of_day[known], period=_DAY)
    return of_day


def _rows_of_samples(cells: "pandas.DataFrame", found: dict[int, Floats]) -> np.ndarray:
    """Not the empty rows, a heading that comes again, or what follows the last whole row, such as a total."""
    known = np.array([np.isfinite(values) for values in found.values()])
    kept = np.asarray(known.any(axis=0))
    written = cells[next(iter(found))][~kept]
    says_lost = written.notna() & written.astype(str).str.fullmatch(r"[-+]?(nan|inf)|#?n/?a", case=False, na=False)
    kept[~kept] = says_lost.to_numpy(bool)
    usually_known = known.sum(axis=1) > 0.9 * kept.sum()
    whole = np.flatnonzero(known[usually_known].all(axis=0) & kept)
    if len(whole) and kept[whole[-1] :].sum() <= 10:
        kept[whole[-1] + 1 :] = False
    return kept
