"""What the names of DCASE and MIMII files and folders say."""

import os
import re
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path

from offkey.datasets.recording import LABELS, Recording, Split

SPLITS: dict[str, Split] = {
    "train": "train",
    "test": "test",
    "source_test": "test",
    "target_test": "test",
    "supplemental": "supplemental",
}

_UNIT = re.compile(r"(id|section)_\d+", re.ASCII)
_DCASE_2020 = re.compile(r"(?:(?P<label>normal|anomaly)_)?(?P<unit>id_\d+)_\d+", re.ASCII | re.IGNORECASE)
_DCASE_SECTIONS = re.compile(
    r"(?P<unit>section_\d+)(?:_(?P<domain>source|target))?(?:_(?:train|test|machine|noise))?"
    r"(?:_(?P<label>normal|anomaly))?_\d+(?:_(?P<attributes>.*))?",
    re.ASCII | re.IGNORECASE,
)


def full_path(path: str | Path) -> Path:
    """Without `..`. Links keep the names that the user sees."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def shared_length(paths: Iterable[Path]) -> int:
    """How many parts these full paths all begin with. Unlike `commonpath`, it allows different drives."""
    levels = zip(*(path.parts for path in paths), strict=False)
    return len(list(takewhile(lambda names: len(set(names)) == 1, levels)))


def is_unit(machine: str) -> bool:
    return bool(_UNIT.fullmatch(machine))


def named_recording(file: str) -> Recording:
    """A recording with what its name and the folders above it say. Other names say nothing.

    >>> named_recording("fan/train/section_00_target_train_normal_0001_vel_15.wav").attributes
    'vel_15'
    """
    path = full_path(file)
    *_, third, second, parent, _name = "", "", "", "", *path.parts[1:]
    if match := _DCASE_2020.fullmatch(path.stem) or _DCASE_SECTIONS.fullmatch(path.stem):
        parts = match.groupdict("")
        return Recording(
            file,
            unit=parts["unit"].lower(),
            label=LABELS.get(parts["label"].lower()),
            domain=parts.get("domain", "").lower() or None,
            attributes=parts.get("attributes", ""),
            machine_type=second or None if parent.lower() in SPLITS else None,
        )
    if parent.lower() in ("normal", "abnormal") and is_unit(second.lower()):
        return Recording(file, unit=second.lower(), machine_type=third or None)
    return Recording(file)
