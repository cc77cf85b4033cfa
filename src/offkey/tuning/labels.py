"""Which recordings are healthy and which faulty, and what each fault is called."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from offkey.datasets.labels import hints_at_fault, plain_label
from offkey.datasets.names import SPLITS, full_path, is_unit, shared_length
from offkey.datasets.recording import Recording
from offkey.files import as_text


def with_fault_names(recordings: Sequence[Recording], machines: Collection[str]) -> tuple[list[Recording], set[str]]:
    """With the names that folders give; and those of the names that nothing else shows to be faults.

    A fault's folder lies in `faulty`, or has a word such as `worn` in its name, or lies beside `healthy`.
    """
    folders = {each: full_path(each.file).parent for each in recordings if each.samples is None}
    shared = shared_length(set(folders.values()))
    top = max(shared - 2, 1)  # so that `faulty/leak` may be given alone
    healthy = {_label_folder(folder) for each, folder in folders.items() if each.label == "normal"}
    beside_healthy = {folder.parent for folder in healthy if folder}
    of_machines = {name.casefold() for name in machines}

    def could_name(folder: str) -> bool:
        is_layout = folder.casefold() in of_machines or is_unit(folder) or folder.lower() in SPLITS
        return not is_layout and not plain_label(folder) and bool(re.search(r"[^\W\d_]{3}", folder))

    named, presumed = [], set()
    for each in recordings:
        if each.label == "normal" or each.fault or each not in folders:
            named.append(each)
            continue
        path = folders[each]
        parts = path.parts[top:]
        labelled = [place for place, part in enumerate(parts) if plain_label(part) == "anomalous"]
        below_label = parts[labelled[0] + 1 :] if labelled else ()
        hinting = filter(hints_at_fault, path.parts[shared:] or path.parts[-1:])
        beside = (folder.name for folder in (path, *path.parents) if folder.parent in beside_healthy)
        name = next(filter(could_name, [*below_label, *(() if labelled else [*hinting, *beside])]), None)
        name = name and " ".join(as_text(name).replace("_", " ").split())
        if name and not (labelled or each.label):
            presumed.add(name)
        named.append(replace(each, fault=name, label="anomalous", doubt="") if name else each)
    return named, presumed


def _label_folder(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if plain_label(each.name) == "normal"), None)
