"""Figures as people read them: in percent, under short headings, and in Markdown."""

import re
from collections.abc import Sequence
from typing import Any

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
