"""What only the recordings of all machines together can show: who is missing, and who has fallen silent."""

import os
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from offkey.datasets.machines import DEFAULT_MACHINE
from offkey.datasets.recording import LABELS, Recording
from offkey.judging.verdict import Verdict, with_silence
from offkey.model.model import Model
from offkey.reporting.sections import Section

_LEAST_SILENCE = 2 * 3600  # seconds, as the monitor's default for a folder
_MISSED_RECORDINGS = 3
_ROUND = 86_400  # machines that are recorded briefly, one after another, are this far apart at most
# Folders that say what recordings are for, or when they were made, and not of which machine.
_GENERAL = re.compile(
    "|".join([*LABELS, "today|yesterday|week|new|in|incoming|train(ing)?|test|recordings?|audio|data|clips"])
    + r"|\d{4}([-_.]?\d\d){0,2}|\d\d|",
    re.IGNORECASE,
)


def shown_name(model: Model, recordings: Sequence[Recording]) -> str:
    """A machine that was never named goes by its folder: that of these recordings, or else that of its training."""
    machine = str(recordings[0].machine)
    if machine != DEFAULT_MACHINE:
        return machine
    own = _common_folder([each.file for each in recordings if each.samples is None])
    trained = _common_folder([str(file) for file in model.detectors[machine].references.files])
    names = [*own[-1:], *trained[-1:], *reversed(own)]
    return next((name for name in names if not _GENERAL.fullmatch(name)), machine)


def _common_folder(files: list[str]) -> tuple[str, ...]:
    """Its names from the top down, without the root."""
    folders = [os.path.normpath(Path(file).absolute().parent) for file in files if not file.startswith("array[")]
    return tuple(os.path.commonprefix([Path(folder).parts[1:] for folder in set(folders)]))  # noqa: RUF071


def absent(model: Model, recordings: Sequence[Recording], sources: object) -> list[Section]:
    """The model's machines that have no recordings, where these come from a fleet's folder or list."""
    present = {str(each.machine) for each in recordings}
    given = sources if isinstance(sources, list | tuple) else [sources]
    paths = [Path(each) for each in given if isinstance(each, str | os.PathLike)]
    has_several = len(given) == len(paths) == 1 and len(present) > 1
    if not (has_several or any(_holds_machines_folders(path, recordings) for path in paths if path.is_dir())):
        return []
    text = "There are no recordings of this machine."
    return [Section(Verdict(name, "not_heard", text, name)) for name in model.machines if name not in present]


def _holds_machines_folders(root: Path, recordings: Sequence[Recording]) -> bool:
    return any(
        str(each.machine).casefold() in (name.casefold() for name in each.path.relative_to(root).parts[:-1])
        for each in recordings
        if each.path.is_relative_to(root)
    )


def with_silences(sections: Sequence[Section]) -> list[Section]:
    """Against the newest recording of any machine, and not today: a report may be about any time."""
    newest = min(max((each.times[-1] for each in sections if len(each.times)), default=0.0), time.time())
    return [
        replace(each, verdict=with_silence(each.verdict, newest - each.times[-1]))
        if len(each.times) and newest - each.times[-1] > _usual_silence(each.times)
        else each
        for each in sections
    ]


def _usual_silence(times: np.ndarray) -> float:
    intervals = np.diff(times[:-1])
    limit = max(_LEAST_SILENCE, _MISSED_RECORDINGS * float(np.median(intervals)) if len(intervals) else 0.0)
    return limit if times[-1] - times[0] > _LEAST_SILENCE else max(limit, _ROUND)


def headline(verdicts: Sequence[Verdict]) -> str:
    """For more than one machine."""
    total = len(verdicts)
    for tone, one, many in (
        ("bad", "sounds different", "sound different"),
        ("warn", "needs a look", "need a look"),
        ("idle", "is standing still", "are standing still"),
    ):
        if number := sum(each.tone == tone for each in verdicts):
            return f"{number} of {total} machines {one if number == 1 else many}"
    return f"All {total} machines sound normal"
