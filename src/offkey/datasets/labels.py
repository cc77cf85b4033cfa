"""What the name of a folder, or a word in a manifest, says about a machine's health."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from offkey.datasets.recording import LABELS, Label, Recording
from offkey.errors import OffkeyError

_FILLER = {"audio", "clip", "data", "example", "file", "recording", "sample", "set", "sound", "wav"}
_NEGATIONS = {"no", "non", "not", "without", "free"}


def words(text: str) -> list[str]:
    """In lower case, without numbers.

    >>> words("BearingFault_02")
    ['bearing', 'fault']
    """
    return re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", text).casefold())


@lru_cache(4096)
def plain_label(text: str) -> Label | None:
    """Of `Faulty`, `bad_02`, `good recordings`, `not OK` or `fault-free`, but not of `Bad Homburg`."""
    text = unicodedata.normalize("NFKC", text)  # East Asian keyboards type wide letters
    if whole := LABELS.get(text.casefold().replace(".", "")):
        return whole
    telling = [word for word in words(text) if word.removesuffix("s") not in _FILLER]
    stated = [word for word in telling if word not in _NEGATIONS]
    if len(stated) != 1 or stated[0] not in LABELS or stated == ["ng"]:  # NG-2 may run on natural gas
        return None
    if len(telling) == 1:
        return LABELS[stated[0]]
    if len(telling) > 2 or re.search(r"no\W*\d", text, re.IGNORECASE):  # as in "fault no. 2"
        return None
    return "normal" if LABELS[stated[0]] == "anomalous" else "anomalous"


@lru_cache(4096)
def hints_at_fault(text: str) -> bool:
    """As `bearing fault` and `before failure` do, without saying whether the sound is healthy."""
    return not plain_label(text) and any(LABELS.get(word) == "anomalous" for word in words(text))


def label_of_folders(folders: Iterable[tuple[str, bool]]) -> tuple[Label | None, str]:
    """The label or doubt of the innermost folder that has one. Each comes with whether it may raise doubt."""
    for name, may_raise_doubt in reversed(list(folders)):
        if label := plain_label(name):
            return label, ""
        if may_raise_doubt and hints_at_fault(name):
            remedy = "name it `faulty` or `healthy`, put its sound in a folder of that name, or label it in a manifest"
            return None, f"the folder {name!r} may hold faults: {remedy}"
    return None, ""


def refuse_doubts(recordings: Iterable[Recording]) -> None:
    """A fault that is learned as normal is never found again."""
    for recording in recordings:
        if recording.doubt:
            raise OffkeyError(f"cannot tell whether {recording.file} is healthy; {recording.doubt}")
