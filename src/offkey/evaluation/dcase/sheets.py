"""The challenge's CSV files: what their names say, and their rows of `clip,value`."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

from offkey import spreadsheets
from offkey.datasets.names import named_recording
from offkey.errors import OffkeyError, UsageError
from offkey.evaluation.evaluate import some
from offkey.evaluation.protocol import check_year, rules_of

Kind: TypeAlias = Literal["anomaly_score", "decision_result", "ground_truth"]

# The organisers' baseline puts the year before the type, and its seed and ids at the end.
_PART = (
    r"_(?:DCASE(?P<year>\d{4})T2)?(?P<type>.+)_"
    r"(?:(?P<id>id_\d+)|(?P<section>section_\d+)(?:_(?P<domain>source|target))?_test)"
    r"(?:(?:_test)?_seed\d+.*)?\.csv"
)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_WORDS = {"true": "1", "false": "0"}


@dataclass(frozen=True)
class Part:
    """What one file covers. Types are the same in any letter case."""

    type: str = field(compare=False)
    machine: str
    domain: str | None = None  # in 2021 only
    folded_type: str = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "folded_type", self.type.casefold())

    @property
    def rules(self) -> int:
        return 2020 if self.machine.startswith("id") else 2021 if self.domain else 2022

    def file_name(self, kind: Kind) -> str:
        words = kind, self.type, self.machine, self.domain, "test" if self.rules > 2020 else None
        return f"{'_'.join(filter(None, words))}.csv"


@dataclass
class Sheet:
    """One file's rows, under `clip_key` of their names."""

    path: Path
    names: dict[str, str] = field(default_factory=dict)  # of every clip that has a row
    values: dict[str, float] = field(default_factory=dict)  # of those whose row is sound
    problems: list[str] = field(default_factory=list)

    def add(self, line: int, name: str, cells: list[str], *, binary: bool, decimal_comma: bool = False) -> None:
        key, text = clip_key(name), cells[0] if cells else ""
        number = _WORDS.get(text.lower(), text) if binary else text
        number = (number.replace(",", ".") if decimal_comma else number).replace("\N{MINUS SIGN}", "-")
        if key in self.names:
            problem = "has a row already"
            self.values.pop(key, None)
        elif len(cells) != 1:
            problem = (
                f"has {len(cells)} values in place of one; write decimals with a point" if cells else "has no value"
            )
        elif not (_NUMBER.fullmatch(number) and math.isfinite(float(number))):
            problem = f"has {text!r}, which is not a finite number such as 0.25"
        elif binary and float(number) not in (0, 1):
            problem = f"has {text!r} in place of 0 or 1"
        else:
            problem, self.values[key] = "", float(number)
        self.names[key] = name
        self.problems += [f"{self.path.name}, line {line}: {name} {problem}."] if problem else []

    def rekey(self, keys: Mapping[str, str]) -> None:
        """File the rows that have one of these keys under its value."""
        for old in [key for key in self.names if keys.get(key, key) != key]:
            name, value = self.names.pop(old), self.values.pop(old, None)
            if (new := keys[old]) in self.names:
                self.problems.append(f"{self.path.name}: {name} and {self.names[new]} are the same clip.")
                self.values.pop(new, None)
                continue
            self.names[new] = name
            if value is not None:
                self.values[new] = value

    def missing(self, expected: dict[str, str]) -> Iterator[str]:
        """`expected` holds names under their keys, as `names` does."""
        if missing := [name for key, name in expected.items() if key not in self.names]:
            yield f"{self.path.name} is missing {some(missing)}."

    def mismatches(self, expected: dict[str, str], source: str) -> Iterator[str]:
        yield from self.missing(expected)
        if extra := [name for key, name in self.names.items() if key not in expected]:
            yield f"{self.path.name} has extra rows that match no clip in {source}: {some(extra)}."


def clip_key(name: str) -> str:
    """The same for every spelling of a clip's name."""
    stem = re.split(r"[/\\]", name)[-1].lower().removesuffix(".wav")
    return re.sub(r"^(section_\d+)_test_(\d+)$", r"\1_\2", stem)


def is_clip(cell: str) -> bool:
    """Whether this cell is one file's name, and not a row that the wrong separator left whole."""
    key = clip_key(cell)
    return not re.search("[,;\t|]", key) and (cell.lower().endswith(".wav") or bool(named_recording(f"{key}.wav").unit))


def table_rows(path: Path) -> list[tuple[int, list[str]]]:
    """Without empty cells, under the separator that sets the most clips' names apart."""
    text = spreadsheets.read_text(path)
    tables = [
        [(line, [cell for cell in cells if cell]) for line, cells in spreadsheets.split_rows(text, separator)]
        for separator in spreadsheets.SEPARATORS
    ]
    return max(tables, key=lambda rows: sum(any(map(is_clip, cells)) for _, cells in rows if len(cells) > 1))


def read_sheet(path: Path, *, binary: bool) -> Sheet:
    """Titles and headers are passed over. A row with a number and no clip is a problem."""
    sheet, clips = Sheet(path), []
    for line, cells in table_rows(path):
        if (index := next((index for index, cell in enumerate(cells) if is_clip(cell)), None)) is not None:
            clips.append((line, cells[index], cells[index + 1 :] or cells[:index]))  # a row number may come first
        elif (clips or cells != ["0", "1"]) and any(_NUMBER.fullmatch(cell.replace(",", ".")) for cell in cells):
            sheet.problems.append(f"{path.name}, line {line}: {cells[0]!r} is not the name of a clip.")
    decimal_comma = _has_decimal_commas([cell for _, _, cells in clips for cell in cells])
    for line, name, cells in clips:
        sheet.add(line, name, cells, binary=binary, decimal_comma=decimal_comma)
    if not clips:
        sheet.problems = [f"{path.name} has no rows such as section_00_0000.wav,1."]
    return sheet


def _has_decimal_commas(numbers: list[str]) -> bool:
    """Not beside points, nor where every comma could separate thousands, as in 987 and 1,234."""
    with_comma = [number for number in numbers if "," in number]
    could_be_thousands = len(with_comma) < len(numbers) and all(map(_THOUSANDS.fullmatch, with_comma))
    return not could_be_thousands and not any("." in number for number in numbers)


def by_part(files: Iterable[Path], kind: Kind, problems: list[str]) -> dict[Part, Path]:
    """The files of this kind. `problems` learns of those with wrong or repeated names."""
    found: dict[Part, Path] = {}
    for file in sorted(file for file in files if file.name.lower().startswith(kind) and file.is_file()):
        if not (match := _parsed(file, kind)):
            problems.append(f"{file.name} is not named as any year's files are.")
            continue
        part = Part(
            match["type"], (match["id"] or match["section"]).lower(), match["domain"] and match["domain"].lower()
        )
        if found.setdefault(part, file) != file:
            problems.append(f"{found[part]} and {file} are for the same clips.")
    return found


def _parsed(file: Path, kind: Kind) -> re.Match[str] | None:
    return re.fullmatch(kind + _PART, file.name, re.ASCII | re.IGNORECASE)


def baseline_year(file: Path, kind: Kind) -> int | None:
    """The year in the name of a file that the organisers' baseline wrote."""
    match = _parsed(file, kind)
    return int(match["year"]) if match and match["year"] else None


def files_in(folder: Path, pattern: str = "*") -> list[Path]:
    if not folder.is_dir():
        raise OffkeyError(f"{folder} is not a folder")
    return list(folder.glob(pattern))


def year_of_parts(parts: Iterable[Part], stated: int | None) -> int:
    check_year(stated)
    examples = {part.rules: part.file_name("anomaly_score") for part in parts}
    if len(examples) > 1:
        raise OffkeyError(f"these files are named as in different years: {some(list(examples.values()))}")
    ((rules, example),) = examples.items()
    if stated and rules_of(stated) != rules:
        raise UsageError(f"--year {stated} does not fit {example}, a name of {rules}{' or later' * (rules == 2022)}")
    return stated or rules
