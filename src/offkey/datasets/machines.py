"""Which machine each recording belongs to."""

import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache

from offkey.datasets.names import is_unit
from offkey.datasets.recording import Recording
from offkey.errors import OffkeyError
from offkey.files import as_text

DEFAULT_MACHINE = "machine"


def name_machines(recordings: Sequence[Recording], *, by_folder: bool = False) -> list[Recording]:
    """For training: the stated machine, else the sub-folder if asked, else the id or section, else one for all."""
    if by_folder:
        names = [each.machine or each.folder for each in recordings]
    else:
        _refuse_several_types(recordings)
        names = [each.machine or each.unit for each in recordings]
    if None in names and (by_folder or any(names)):
        stray = recordings[names.index(None)].file
        cause = "it is not in a machine's folder" if by_folder else "the other recordings name theirs"
        raise OffkeyError(f"cannot tell the machine of {stray}: {cause}")
    named = zip(recordings, names, strict=True)
    return [replace(each, machine=_plain(name or DEFAULT_MACHINE)) for each, name in named]


def match_machines(
    recordings: Sequence[Recording], machines: Collection[str], *, allow_new: bool = False
) -> list[Recording]:
    """For a trained model: the stated machine, else the id or section, else a folder's name, else the only one."""
    spelling = {_plain(name).casefold(): name for name in machines} | {name: name for name in machines}
    has_units = any(map(is_unit, machines))
    if has_units:
        _refuse_several_types(recordings)
    known = ", ".join(list(machines)[:12]) + (", ..." if len(machines) > 12 else "")

    @cache
    def spelt(name: str) -> str | None:
        return spelling.get(name) or spelling.get(_plain(name).casefold())

    def match(recording: Recording) -> str:
        if stated := recording.machine or (recording.unit if has_units else None):
            if name := spelt(stated) or (_plain(stated) if allow_new else None):
                return name
            raise OffkeyError(f"unknown machine {stated!r} for {recording.file}: the model has {known}")
        if len(machines) == 1:
            return next(iter(machines))
        for folder in reversed(recording.path.absolute().parts[:-1] if recording.samples is None else ()):
            if name := spelt(folder):
                return name
        raise OffkeyError(f"cannot tell the machine of {recording.file}: give --machine, one of {known}")

    return [replace(recording, machine=match(recording)) for recording in recordings]


def _plain(name: str) -> str:
    """The same in every locale, and where macOS stores a letter apart from its accent."""
    return unicodedata.normalize("NFC", as_text(name))


def _refuse_several_types(recordings: Sequence[Recording]) -> None:
    types = sorted({each.machine_type for each in recordings if each.machine_type and not each.machine})
    if len(types) > 1:
        raise OffkeyError(
            f"these recordings are of several machine types ({', '.join(types)}), and a model covers one: "
            "give one type's folder, or run `offkey benchmark` on them all"
        )
