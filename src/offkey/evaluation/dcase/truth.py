"""The true label and domain of each test clip, from the organisers' files or from the clips' names."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from offkey.datasets.names import named_recording
from offkey.errors import OffkeyError, UsageError
from offkey.evaluation.dcase.sheets import Part, Sheet, by_part, clip_key, files_in, is_clip, read_sheet, table_rows
from offkey.evaluation.evaluate import some
from offkey.evaluation.protocol import DOMAINS

_LIST = re.compile(r"eval_data_list(?:_(\d{4}))?\.csv", re.IGNORECASE)


@dataclass
class Truth:
    """Of one part's clips, under their keys."""

    labels: Sheet  # 1 is anomalous
    domains: dict[str, str] = field(default_factory=dict)
    anonymous: dict[str, str] = field(default_factory=dict)  # under the key of each clip's true name


def truth_in_names(scores: Sheet) -> Truth:
    truth = Truth(Sheet(scores.path, names=scores.names))
    for key in scores.names:
        named = named_recording(f"{key}.wav")
        if named.label:
            truth.labels.values[key] = named.label == "anomalous"
        if named.domain:
            truth.domains[key] = named.domain
    return truth


def read_truth(folder: Path, submitted: Collection[Part], year: int, problems: list[str]) -> dict[Part, Truth]:
    """`folder` is `ground_truth_data`, or any folder above it or above an `eval_data_list` file."""
    files = [folder] if folder.is_file() else files_in(folder, "**/*")
    truths = _from_lists([file for file in files if _LIST.fullmatch(file.name)], submitted, year, problems)
    others = ("ground_truth_domain", "ground_truth_attributes")
    of_labels = [file for file in files if file.parent.name.lower() not in others]
    for part, file in by_part(of_labels, "ground_truth", problems).items():
        listed = truths[part].anonymous if part in truths else {}
        truths[part] = truth = Truth(read_sheet(file, binary=True), anonymous=listed | _true_names(part, file))
        problems += truth.labels.problems
        if part.rules == 2022:
            truth.domains = _domains(part, truth.labels, problems)
    if not truths:
        raise OffkeyError(f"no ground_truth_*.csv or eval_data_list*.csv in {folder}")
    return truths


def _domains(part: Part, labels: Sheet, problems: list[str]) -> dict[str, str]:
    folder = labels.path.resolve().parents[1] / "ground_truth_domain"
    if not (file := by_part(folder.glob("*"), "ground_truth", []).get(part)):
        if len(in_names := truth_in_names(labels).domains) < len(labels.names):
            problems.append(f"The ground-truth file {folder / labels.path.name} is missing.")
        return in_names
    sheet = read_sheet(file, binary=True)
    problems += [
        f"In {folder.name}: {each}" for each in (*sheet.problems, *sheet.mismatches(labels.names, "the labels"))
    ]
    return {key: DOMAINS[int(value)] for key, value in sheet.values.items()}


def _true_names(part: Part, labels: Path) -> dict[str, str]:
    folder = labels.resolve().parents[1] / "ground_truth_attributes"
    file = by_part(folder.glob("*"), "ground_truth", []).get(part)
    return {clip_key(cells[1]): clip_key(cells[0]) for _, cells in (table_rows(file) if file else []) if cells[1:]}


def _from_lists(
    files: Sequence[Path], submitted: Collection[Part], year: int, problems: list[str]
) -> dict[Part, Truth]:
    """The baseline ships the lists of all years side by side. The submission's year, or else its types, choose one."""
    if len(files) > 1:
        fitting = [file for file in files if not _read_list(file, []).keys().isdisjoint(submitted)]
        files = [file for file in fitting if str(year) in file.name] or fitting
    if len({file.name.lower() for file in files}) > 1:
        raise UsageError(f"{some(sorted(file.name for file in files))} all fit this submission: give --year")
    return {part: truth for file in files for part, truth in _read_list(file, problems).items()}


def _read_list(file: Path, problems: list[str]) -> dict[Part, Truth]:
    """A line that names the type, and then its rows of `name,true_name`. Those of 2020 may add the label."""
    truths: dict[Part, Truth] = {}
    machine_type = None
    for line, cells in table_rows(file):
        name = cells[0]
        if not is_clip(name):
            machine_type = name if len(cells) == 1 else machine_type
            continue
        named = named_recording(f"{clip_key(name)}.wav")
        if not (machine_type and named.unit):
            problems.append(f"{file.name}, line {line}: cannot tell the type and id of {name}.")
            continue
        truth = truths.setdefault(Part(machine_type, named.unit, named.domain), Truth(Sheet(file)))
        true_key = clip_key(cells[1] if cells[1:] else name)
        true = named_recording(f"{true_key}.wav")
        label_in_name = [str(int(true.label == "anomalous"))] if true.label else []
        truth.labels.add(line, name, cells[2:] or label_in_name, binary=True)
        truth.anonymous[true_key] = clip_key(name)
        if true.domain:
            truth.domains[clip_key(name)] = true.domain
        elif named.unit.startswith("section") and not named.domain:
            problems.append(f"{file.name}, line {line}: the true name of {name} gives no domain.")
    problems += [problem for truth in truths.values() for problem in truth.labels.problems]
    return truths
