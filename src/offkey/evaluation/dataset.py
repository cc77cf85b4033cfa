"""From a data set's folders to the recordings that each run trains and tests on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from offkey.datasets.discover import find_recordings
from offkey.datasets.labels import plain_label
from offkey.datasets.machines import name_machines
from offkey.datasets.names import SPLITS
from offkey.datasets.recording import Channel, Recording
from offkey.errors import OffkeyError, UsageError
from offkey.evaluation.evaluate import labelled_only, some
from offkey.evaluation.protocol import check_year
from offkey.evaluation.results import grouped

DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class Task:
    """One model's recordings."""

    machine_type: str
    fold: int
    train: list[Recording]
    test: list[Recording]


def find_types(
    paths: Sequence[Path],
    *,
    by_folder: bool = False,
    machine: str | None = None,
    channel: Channel | None = None,
    input_rate: float | str | None = None,
) -> dict[str, list[Recording]]:
    """Each machine type's recordings, with their machines and splits. Other layouts than DCASE's are one type."""
    found: dict[tuple[object, ...], Recording] = {}
    for path in paths:
        for each in find_recordings(path, machine=machine, channel=channel, input_rate=input_rate):
            found[each.path.absolute(), each.start, each.end, each.channel] = _placed(each, path)
    first = paths[0].resolve()
    plain_name = first.name if first.is_dir() else first.stem
    used = (each for each in found.values() if each.split != "supplemental")
    types = grouped(used, lambda each: each.machine_type or plain_name)
    for name, recordings in types.items():
        types[name] = name_machines(recordings, by_folder=by_folder)
        _refuse_copies(name, types[name])
    return dict(sorted(types.items()))


def _placed(recording: Recording, root: Path) -> Recording:
    """A `train` or `test` folder counts in any layout, and in a manifest's paths."""
    path, top = recording.path.absolute(), (root if root.is_dir() else root.parent).absolute()
    below = path.relative_to(top).parts[:-1] if path.is_relative_to(top) else (path.parent.name,)
    splits = [SPLITS[name.lower()] for name in (top.name, *below) if name.lower() in SPLITS]
    names = [name for name in below if name.lower() not in SPLITS and not plain_label(name)]
    folder = names[0] if names else recording.folder
    # By its full name, since a cluster's workers run in other folders.
    return replace(recording, file=recording.full_name, split=splits[-1] if splits else None, folder=folder)


def _refuse_copies(name: str, recordings: Sequence[Recording]) -> None:
    """Years of DCASE, and MIMII's noise levels, reuse the same names for other sound."""
    named = (each for each in recordings if each.machine_type)
    for (split, machine), own in grouped(named, lambda each: (each.split, each.machine)).items():
        homes = {each.path.absolute().parents[1 if split else 2] for each in own}
        if len(homes) > 1:
            raise OffkeyError(f"{name} {machine} is in {some(sorted(map(str, homes)))}: give one set at a time")


def year_of(recordings: Sequence[Recording], stated: int | None) -> int | None:
    """The DCASE year whose rules apply, as far as they differ; None for other data."""
    check_year(stated)
    tested = [each for each in recordings if each.unit and each.split != "train"]
    shown = {year for each in tested if (year := _year_shown(each))}
    if len(shown) > 1:
        raise OffkeyError(f"these recordings are in the layouts of DCASE {some(sorted(map(str, shown)))}: give one")
    if stated is None and not shown and any(each.domain for each in tested):
        raise UsageError("the names fit DCASE 2021 and later years, whose scores differ: give --year")
    if stated and 2020 in shown and stated != 2020:
        raise UsageError(f"--year {stated} needs sections and domains, and these names are those of 2020")
    return stated or min(shown, default=None)


def _year_shown(recording: Recording) -> int | None:
    folder = recording.path.absolute().parent.name.lower()
    if str(recording.unit).startswith("id"):
        return 2020 if folder == "test" else None
    if folder in ("source_test", "target_test"):
        return 2021
    return 2022 if folder == "test" else None


def tasks_of(name: str, recordings: Sequence[Recording], folds: int | None) -> tuple[list[Task], list[str]]:
    """One type's tasks, and notes on what they leave out."""
    train = [each for each in recordings if each.split == "train"]
    rest = [each for each in recordings if each.split != "train"]
    if not rest:
        raise OffkeyError("it has no recordings to test on")
    test, notes = labelled_only(rest)
    if train and folds:
        raise UsageError(f"--folds is for data without a split, and {name} has a train folder")
    if train:
        if untrained := sorted({str(each.machine) for each in test} - {each.machine for each in train}):
            raise OffkeyError(f"it has no training recordings of {some(untrained)}")
        return [Task(name, 0, train, test)], notes
    if folds is None:
        notes.append(f"It has no train folder, so its normal recordings are held out in {DEFAULT_FOLDS} folds.")
    return list(_folds(name, test, folds or DEFAULT_FOLDS)), notes


def _folds(name: str, recordings: Sequence[Recording], folds: int) -> Iterator[Task]:
    """Neighbouring recordings resemble each other, so a fold is contiguous within a machine's domain."""
    normal = [each for each in recordings if each.label == "normal"]
    for machine in dict.fromkeys(each.machine for each in recordings):
        if (number := sum(each.machine == machine for each in normal)) < folds:
            raise OffkeyError(f"{machine} has {number} normal recordings, too few for {folds} folds")
    fold_of: dict[Recording, int] = {}
    for own in grouped(normal, lambda each: (each.machine, each.domain)).values():
        fold_of |= {each: index * folds // len(own) for index, each in enumerate(own)}
    for fold in range(folds):
        train = [replace(each, split="train") for each in normal if fold_of[each] != fold]
        yield Task(name, fold, train, [each for each in recordings if fold_of.get(each, fold) == fold])
