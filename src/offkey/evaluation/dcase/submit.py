"""Train on each machine type of a DCASE data set, and write that year's score and decision files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from offkey.datasets.recording import Channel, Recording
from offkey.errors import OffkeyError, UsageError
from offkey.evaluation.dataset import find_types, year_of
from offkey.evaluation.dcase.sheets import Kind, Part, by_part, year_of_parts
from offkey.evaluation.evaluate import file_rows, some
from offkey.evaluation.results import grouped
from offkey.evaluation.runs import fit, training_findings
from offkey.evaluation.systems import System
from offkey.files import check_writable, replacing
from offkey.model.rows import Row
from offkey.progress import progress_bar

_KINDS: tuple[Kind, ...] = ("anomaly_score", "decision_result")


@dataclass
class Submitted:
    files: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def parts_to_submit(types: Mapping[str, Sequence[Recording]], year: int) -> dict[Part, list[Recording]]:
    """The evaluation set, whose clips have no labels; or, without one, the development set."""
    tests = [(name, each) for name, own in types.items() for each in own if each.split == "test"]
    if not tests:
        raise OffkeyError("the data set has no test folder; `offkey dcase get` fetches it")
    parts: dict[Part, list[Recording]] = {}
    for name, each in [test for test in tests if not test[1].label] or tests:
        if not each.unit or (year == 2021 and not each.domain):
            raise OffkeyError(f"{each.file} is not named as the test clips of DCASE {year} are")
        parts.setdefault(Part(name, each.unit, each.domain if year == 2021 else None), []).append(each)
    return parts


def submit(
    dataset: Sequence[Path],
    folder: Path,
    system: System,
    *,
    year: int | None = None,
    seed: int = 0,
    device: str = "auto",
    channel: Channel | str | None = None,
    overwrite: bool = False,
) -> Submitted:
    """The value in a score file is the clip's `score`, and its decision is 1 where that is above 1."""
    types = find_types(dataset, channel=channel)
    if not (year := year_of([each for own in types.values() for each in own], year)):
        raise OffkeyError("a submission takes a DCASE data set, with train and test folders")
    parts = parts_to_submit(types, year)
    year_of_parts(parts, year)
    _check_folder(folder, parts, overwrite)
    done = Submitted()
    chosen = {each for own in parts.values() for each in own}
    if any(each.split == "test" and each not in chosen for own in types.values() for each in own):
        done.notes.append("The files cover the evaluation set, and not the labelled test clips.")
    by_type = grouped(parts, lambda part: part.type)
    with progress_bar("Machine types", len(by_type)) as advance:
        for name, own in by_type.items():
            try:
                train = [each for each in types[name] if each.split == "train"]
                if untrained := sorted({part.machine for part in own} - {each.machine for each in train}):
                    raise OffkeyError(f"it has no training recordings of {some(untrained)}")
                model = fit(system, train, seed, device)
            except UsageError:
                raise
            except OffkeyError as error:
                done.problems.append(f"Wrote nothing for {name}: {error}.")
                continue
            notes, unreadable = training_findings(model)
            done.notes += notes
            done.problems += unreadable
            for part in own:
                _write(folder, part, file_rows(model, parts[part]), done)
            advance()
    done.notes = list(dict.fromkeys(done.notes))
    return done


def _check_folder(folder: Path, parts: Mapping[Part, object], overwrite: bool) -> None:
    check_writable(folder / "anomaly_score.csv")
    existing = [file for kind in _KINDS for part, file in by_part(folder.glob("*"), kind, []).items() if part in parts]
    if existing and not overwrite:
        raise UsageError(f"{existing[0]} exists: choose another folder for -o, or add --overwrite")


def _write(folder: Path, part: Part, rows: Sequence[Row], done: Submitted) -> None:
    scores = sorted((Path(row.file).name, float(row.score)) for row in rows if row.score is not None)
    done.problems += [f"{row.file} has no row: {row.note}." for row in rows if row.score is None]
    done.problems += [
        f"{row.file} is scored in part: {row.note}." for row in rows if row.score and row.state == "error"
    ]
    for kind in _KINDS[:1] if part.rules == 2020 else _KINDS:
        lines = (f"{name},{score if kind == 'anomaly_score' else int(score > 1)}\n" for name, score in scores)
        done.files.append(folder / part.file_name(kind))
        with replacing(done.files[-1]) as scratch:
            scratch.write_text("".join(lines), encoding="utf-8", errors="surrogateescape", newline="")
