"""Which unit each recording is of, where one machine's sound comes from several that are built alike."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal, TypeAlias, get_args

from offkey.datasets.labels import plain_label, words
from offkey.datasets.names import full_path, shared_length
from offkey.datasets.recording import Recording
from offkey.errors import UsageError

Units: TypeAlias = Literal["auto", "folders", "files", "none"]

_FEWEST_FOLDERS = 3  # that are taken for units by their numbers alone
_FEWEST_BARE_NUMBERS = 8  # fewer may be speeds, such as 1200, 1500 and 1800
_DATE = re.compile(r"(19|20)\d\d([-_.]?\d\d){0,2}([-_ T].*)?|\d\d?[-_.]\d\d?([-_.]\d+)?")
_OF_A_UNIT = {"unit", "serial", "sn", "dut", "specimen"}
# Numbered folders of these are one unit's. To hold one out whole would count a way of running as a false alarm.
_OF_A_CONDITION = re.compile(
    "rpm|hz|khz|speed|load|gear|mode|level|stage|step|setting|program|condition|domain|section|percent|pct|bar|psi|kw"
    "|v|db|deg|temp|flow|mic|ch|channel|pos|position|cm|m|day|week|month|hour|h|shift|take|run|session|rec|recording"
    "|part|disk|card|media|folder"
)


def name_units(recordings: Sequence[Recording], units: Units = "auto") -> list[Recording]:
    """With a `serial` only where the recordings of its machine are of more than one unit."""
    if units not in get_args(Units):
        raise UsageError(f"--units is one of {', '.join(get_args(Units))}, not {units!r}")
    by_machine = defaultdict(list)
    for each in recordings:
        by_machine[each.machine].append(each)
    serials: dict[Recording, str | None] = {}
    for machine, own in by_machine.items():
        names = _names(own, units)
        if len(set(names) - {None}) > 1:
            serials |= zip(own, names, strict=True)
        elif units in ("folders", "files"):
            raise UsageError(f"--units {units} takes two or more {units}, and the sound of {machine!r} is in one")
    return [replace(each, serial=serials.get(each)) for each in recordings]


def _names(recordings: Sequence[Recording], units: Units) -> Sequence[str | None]:
    if units == "none":
        return [None] * len(recordings)
    if units == "files":
        return [each.full_name for each in recordings]
    if units == "auto":
        stated = [each.serial or (each.unit if str(each.unit).startswith("id_") else None) for each in recordings]
        if any(stated):
            return stated
    levels = _folder_levels(recordings)
    if units == "folders":
        undated = [names for names in levels if not are_dates(names)]
        return next(iter(undated or levels), [None] * len(recordings))
    return next((names for names in levels if _look_like_units(names)), [None] * len(recordings))


def are_dates(folders: Iterable[str | None]) -> bool:
    """As a recorder's folders for each day or month are."""
    return all(map(_DATE.fullmatch, filter(None, folders)))


def _folder_levels(recordings: Sequence[Recording]) -> list[list[str | None]]:
    """From the top down: each recording's folder at a depth where they differ. A label's folder does not count."""
    if any(each.samples is not None for each in recordings):
        return []
    folders = [full_path(each.file).parent for each in recordings]
    shared = shared_length(set(folders))
    below = [[name for name in each.parts[shared:] if not plain_label(name)] for each in folders]
    levels = (
        [names[depth] if depth < len(names) else None for names in below] for depth in range(max(map(len, below)))
    )
    return [names for names in levels if len(set(names) - {None}) > 1]


def _look_like_units(folders: Sequence[str | None]) -> bool:
    """As `unit-a` and `unit-b` do, or `car1`, `car2` and `car3`; but not `1200rpm` or `2026-03-12`."""
    names = {name for name in folders if name}
    spelled = {tuple(words(name)) for name in names}
    if all(_OF_A_UNIT.intersection(each) for each in spelled):
        return True
    if len(spelled) > 1 or any(_DATE.fullmatch(name) or "%" in name for name in names):
        return False
    if stem := spelled.pop():
        return len(names) >= _FEWEST_FOLDERS and not any(map(_OF_A_CONDITION.fullmatch, stem))
    are_padded = all(len(name) > 2 for name in names) and any(name.startswith("0") for name in names)
    return len(names) >= (_FEWEST_FOLDERS if are_padded else _FEWEST_BARE_NUMBERS) and min(map(len, names)) > 2
