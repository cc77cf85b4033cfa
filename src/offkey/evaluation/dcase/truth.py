"""The true label and domain of each test clip, from the organisers' files or from the clips' names."""

from dataclasses import dataclass, field
from pathlib import Path

from offkey.datasets.names import named_recording
from offkey.errors import OffkeyError
from offkey.evaluation.dcase.sheets import Part, Sheet, by_part, files_in, is_clip, read_sheet, table_rows
from offkey.evaluation.protocol import DOMAINS


@dataclass
class Truth:
    """Of one part's clips, under their keys."""

    labels: Sheet  # 1 is anomalous
    domains: dict[str, str] = field(default_factory=dict)


def truth_in_names(scores: Sheet) -> Truth:
    truth = Truth(Sheet(scores.path, names=scores.names))
    for key in scores.names:
        named = named_recording(f"{key}.wav")
        if named.label:
            truth.labels.values[key] = named.label == "anomalous"
        if named.domain:
            truth.domains[key] = named.domain
    return truth


def read_truth(folder: Path, problems: list[str]) -> dict[Part, Truth]:
    """`folder` is `ground_truth_data`, or any folder above it or above `eval_data_list.csv`."""
    files = [folder] if folder.is_file() else files_in(folder, "**/*")
    truths: dict[Part, Truth] = {}
    for file in files:
        if file.name.lower() == "eval_data_list.csv":
            truths |= _list_of_2020(file, problems)
    others = ("ground_truth_domain", "ground_truth_attributes")
    of_labels = [file for file in files if file.parent.name.lower() not in others]
    for part, file in by_part(of_labels, "ground_truth", problems).items():
        truths[part] = truth = Truth(read_sheet(file, binary=True))
        problems += truth.labels.problems
        if part.rules == 2022:
            truth.domains = _domains(part, truth.labels, problems)
    if not truths:
        raise OffkeyError(f"no ground_truth_*.csv or eval_data_list.csv in {folder}")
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


def _list_of_2020(file: Path, problems: list[str]) -> dict[Part, Truth]:
    """A line that names the type, and then its rows of `name,true_name,label`."""
    truths: dict[Part, Truth] = {}
    machine_type = None
    for line, cells in table_rows(file):
        if not is_clip(cells[0]):
            machine_type = cells[0] if len(cells) == 1 else machine_type
        elif machine_type and (unit := named_recording(cells[0]).unit):
            truth = truths.setdefault(Part(machine_type, unit), Truth(Sheet(file)))
            truth.labels.add(line, cells[0], cells[2:], binary=True)
        else:
            problems.append(f"{file.name}, line {line}: cannot tell the type and id of {cells[0]}.")
    problems += [problem for truth in truths.values() for problem in truth.labels.problems]
    return truths
