"""Figures as people read them: in percent, under short headings, in Markdown and in notebooks."""

import html
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas

_HEADINGS = {"auc": "AUC", "pauc": "pAUC", "f1": "F1"}


def for_reading(columns: Sequence[str], rows: Sequence[object]) -> tuple[list[str], list[list[Any]]]:
    """Headings and cells of these attributes, without the columns that are empty."""
    headings, cells = [], []
    for column in columns:
        values = [getattr(row, column) for row in rows]
        if all(value is None for value in values):
            continue
        heading = " ".join(_HEADINGS.get(word, word) for word in column.split("_"))
        if any(isinstance(value, float) for value in values) and not column.endswith("seconds"):
            heading, values = f"{heading} %", [None if value is None else 100 * value for value in values]
        headings.append(heading.replace("seconds", "s"))
        cells.append(values)
    return headings, [list(row) for row in zip(*cells, strict=True)]


def escaped(text: str) -> str:
    """Keep Markdown from reading a name as markup. An underscore inside a word is none."""
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", re.sub(r"[\x00-\x1f\x7f]", " ", text))


def markdown_table(columns: Sequence[str], rows: Sequence[object]) -> str:
    headings, cells = for_reading(columns, rows)
    by_column = zip(*cells, strict=True)
    rules = ["--:" if any(isinstance(cell, int | float) for cell in column) else "---" for column in by_column]

    def text(cell: Any) -> str:
        return "" if cell is None else f"{cell:.2f}" if isinstance(cell, float) else escaped(str(cell))

    return "\n".join(f"| {' | '.join(map(text, row))} |" for row in [headings, rules, *cells])


class Figures:
    """An outcome whose main table shows in `print` and in a notebook, with its remarks."""

    def _table(self) -> tuple[Sequence[str], Sequence[object], list[str]]:
        """The columns to show, the rows (dataclasses), and the remarks."""
        raise NotImplementedError

    def to_pandas(self) -> "pandas.DataFrame":
        """Every column, with figures from 0 to 1."""
        import pandas

        return pandas.DataFrame(self._table()[1])

    def _readable(self) -> "pandas.DataFrame":
        import pandas

        headings, cells = for_reading(*self._table()[:2])
        return pandas.DataFrame(cells, columns=headings).round(2)

    def __str__(self) -> str:
        return "\n".join([self._readable().to_string(index=False, na_rep=""), *self._table()[2]])

    def _repr_html_(self) -> str:
        remarks = (f"<p>{html.escape(line)}</p>" for line in self._table()[2])
        return "".join([self._readable().to_html(index=False, na_rep=""), *remarks])
