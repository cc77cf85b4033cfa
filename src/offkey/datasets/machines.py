"""Which machine each recording belongs to."""

import ntpath
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import PureWindowsPath

from offkey.datasets.names import full_path, is_unit
from offkey.datasets.recording import Recording
from offkey.errors import OffkeyError
from offkey.files import as_text

DEFAULT_MACHINE = "machine"

_DATE = re.compile(r"(19|20)\d\d([-_.]?\d\d){0,2}")


def name_machines(recordings: Sequence[Recording], *, by_folder: bool = False) -> list[Recording]:
    """For training: the stated machine, else the sub-folder if asked, else the id or section, else one for all."""
    if by_folder:
        _refuse_dates_as_machines(recordings)
        names = [each.machine or each.folder for each in recordings]
    else:
        _refuse_several_types(recordings)
        names = [each.machine or each.unit for each in recordings]
    if None in names and (by_folder or any(names)):
        stray = recordings[names.index(None)].file
        cause = "it is not in a machine's folder" if by_folder else "the other recordings name theirs"
        raise OffkeyError(f"cannot tell the machine of {stray}: {cause}")
    known, named = _Names([]), zip(recordings, names, strict=True)
    return [replace(each, machine=known.add(name or DEFAULT_MACHINE)) for each, name in named]


def match_machines(
    recordings: Sequence[Recording],
    machines: Collection[str],
    *,
    allow_new: bool = False,
    training_files: Mapping[str, Iterable[str]] | None = None,
) -> list[Recording]:
    """For a trained model: the stated machine, else the id or section, else the only one, else a folder's name.

    Each machine's `training_files` tell at which depth a folder names the machine.
    """
    names, layout = _Names(machines), _Layout(machines, training_files or {})
    has_units = any(map(is_unit, machines))
    if has_units:
        _refuse_several_types(recordings)
    known = ", ".join(list(machines)[:12]) + (", ..." if len(machines) > 12 else "")

    def match(recording: Recording) -> str:
        if stated := recording.machine or (recording.unit if has_units else None):
            if name := names.add(stated) if allow_new else names.find(stated):
                return name
            raise OffkeyError(f"unknown machine {stated!r} for {recording.file}: the model has {known}")
        if len(machines) == 1:
            return next(iter(machines))
        folders = layout.machine_folders(recording) if recording.samples is None else []
        if len(folders) == 1 and (name := names.find(folders[0])):
            return name
        cause = f", which could be {' or '.join(map(repr, folders))}" if folders else ""
        raise OffkeyError(f"cannot tell the machine of {recording.file}{cause}: give --machine, one of {known}")

    return [replace(recording, machine=match(recording)) for recording in recordings]


class _Names:
    """Machines under their first spelling. Letter case does not count."""

    def __init__(self, names: Collection[str]) -> None:
        self._spelling = {_folded(name): name for name in names} | {name: name for name in names}
        self._loosely = {_loose(name): name for name in names}

    def find(self, name: str) -> str | None:
        return self._spelling.get(name) or self._spelling.get(_folded(name))

    def add(self, name: str) -> str:
        if found := self.find(name):
            return found
        if similar := self._loosely.get(_loose(name)):
            raise OffkeyError(f"are {similar!r} and {name!r} one machine? Spell them alike, or make them differ more")
        self._spelling[_folded(name)] = self._loosely[_loose(name)] = _plain(name)
        return _plain(name)


class _Layout:
    """Which folder of a path names its machine, where several could: `02/2025/01` may be machine 02's January."""

    def __init__(self, machines: Collection[str], training_files: Mapping[str, Iterable[str]]) -> None:
        self._machines, self._shapes = set(map(_folded, machines)), set(map(_shape, machines))
        self._training_files = training_files

    def machine_folders(self, recording: Recording) -> list[str]:
        """One, if it can be told. It need not be named like a machine that the model has."""
        folders = full_path(recording.file).parts[1:-1]
        places = [place for place, name in enumerate(folders) if _shape(name) in self._shapes]
        if any(folders[place].isdigit() for place in places):  # it may be a date under an unknown machine's folder
            _, _, depths = self._training_places
            expected = {len(folders) - 1 - depth for depth in depths if depth < len(folders)}
            places += [place for place in expected - {*places} if self._signs(recording, folders, place) > 2]
        if len({_folded(folders[place]) for place in places}) > 1:
            signs = {place: self._signs(recording, folders, place) for place in places}
            places = [place for place in places if signs[place] == max(signs.values())]
        return list({_folded(folders[place]): folders[place] for place in places}.values())

    def _signs(self, recording: Recording, folders: tuple[str, ...], place: int) -> int:
        """In how many ways this folder lies at the depth of training's: from the file, from the top, and from PATH."""
        homes, heights, depths = self._training_places
        depth = len(folders) - 1 - place
        is_below_another = any(_folded(name) in self._machines for name in folders[:place])
        signs = [depth in depths, place in heights, depth == recording.folder_depth and not is_below_another]
        return sum(signs) + len(signs) * (folders[:place] in homes)

    @cached_property
    def _training_places(self) -> tuple[set[tuple[str, ...]], set[int], set[int]]:
        """The folders that held the machines' folders, and how many folders lay above and below those."""
        found = []
        for machine, files in self._training_files.items():
            # A Windows path splits at either kind of slash, and a model may come from any system.
            for folder in {re.sub(r"[^\\/]*$", "", file) for file in set(files)}:
                folders = PureWindowsPath(ntpath.normpath(folder)).parts[1:]
                if places := [place for place, name in enumerate(folders) if _folded(name) == _folded(machine)]:
                    found.append((folders, places))
        clearest = min((len(places) for _, places in found), default=0)
        chosen = [(folders, places[0]) for folders, places in found if len(places) == clearest]
        return (
            {folders[:place] for folders, place in chosen},
            {place for _, place in chosen},
            {len(folders) - 1 - place for folders, place in chosen},
        )


def _plain(name: str) -> str:
    """The same in every locale, and where macOS stores a letter apart from its accent."""
    return unicodedata.normalize("NFC", as_text(name))


@lru_cache(4096)
def _folded(name: str) -> str:
    return _plain(name).casefold()


@lru_cache(4096)
def _shape(name: str) -> str:
    """The same for `pump-1` and `pump-7`."""
    return re.sub(r"\d", "0", _folded(name))


def _loose(name: str) -> str:
    """The same for `pump-1`, `pump 1` and `pump_01`."""
    spaced = re.sub(r"[-\s_]+|(?<=[^\W\d_])(?=\d)", " ", _folded(name))
    return re.sub(r"(?<![\d.])0+(?=\d)", "", spaced)


def _refuse_dates_as_machines(recordings: Sequence[Recording]) -> None:
    """`--by-folder plant/*` gives each machine's folder as a PATH, and would pool their sub-folders `2025`."""
    parents: dict[str, set[str]] = {}
    for each in recordings:
        if not each.machine and each.folder and each.folder_depth is not None and _DATE.fullmatch(each.folder):
            parents.setdefault(each.folder, set()).add(full_path(each.file).parents[each.folder_depth + 1].name)
    for folder, names in parents.items():
        if len(names) > 1:
            raise OffkeyError(
                f"--by-folder would make one machine of the folders {folder!r} in {' and '.join(sorted(names)[:2])}: "
                "give the folder that holds the machines' folders"
            )


def _refuse_several_types(recordings: Sequence[Recording]) -> None:
    types = sorted({each.machine_type for each in recordings if each.machine_type and not each.machine})
    if len(types) > 1:
        raise OffkeyError(
            f"these recordings are of several machine types ({', '.join(types)}), and a model covers one: "
            "give one type's folder, or run `offkey benchmark` on them all"
        )
