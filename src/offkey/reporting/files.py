"""A pass, a fail or a check for each file, as on a test bench."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import itemgetter
from typing import Literal, TypeAlias, get_args

from offkey.datasets.recording import Recording
from offkey.judging.episodes import sentence
from offkey.judging.wording import clock
from offkey.model.model import Model
from offkey.model.rows import Row
from offkey.progress import progress_bar
from offkey.reporting.history import Excerpt
from offkey.scoring.states import RUNNING, State

Result: TypeAlias = Literal["fail", "check", "pass"]
RESULTS: tuple[Result, ...] = get_args(Result)  # the worst first

_TONES: dict[Result, str] = {"fail": "bad", "check": "warn", "pass": "good"}
_DOUBTS: dict[State, str] = {
    "shifted": "Shifted",
    "disturbed": "Disturbed",
    "stopped": "Not heard running",
    "sensor_fault": "Not heard, for a fault of the microphone or recorder",
    "too_short": "Not heard",
    "error": "Not heard",
}


@dataclass(frozen=True)
class FileResult:
    file: str  # as it was given, with its place if it is only part of the file
    result: Result
    reason: str
    row: Row = field(repr=False)  # as `score --per-file` gives it
    unit: str | None = None  # as a manifest names it
    worst: Excerpt | None = field(default=None, repr=False)  # the segment that best shows why

    @property
    def score(self) -> float | None:
        """None where the machine was not heard running."""
        return self.row.score if self.row.state in RUNNING else None

    @property
    def tone(self) -> str:
        """The class of its badge."""
        return _TONES[self.result]


def file_results(model: Model, recordings: Sequence[Recording]) -> list[FileResult]:
    found = []
    with progress_bar("Testing", len(recordings)) as advance:
        for index, numbered in groupby(model.score_recordings(recordings), key=itemgetter(0)):
            found.append(file_result(model, recordings[index], [row for _, row in numbered]))
            advance()
    return worst_first(found)


def worst_first(results: Iterable[FileResult]) -> list[FileResult]:
    return sorted(results, key=lambda each: (RESULTS.index(each.result), each.score is not None, -(each.score or 0)))


def file_result(model: Model, recording: Recording, rows: Sequence[Row]) -> FileResult:
    """A fault in the sound that could be read fails a damaged file too."""
    whole = model.whole_file(rows)
    scored = [row for row in rows if row.score is not None]
    if whole.state == "error" and scored and (readable := model.whole_file(scored)).state == "anomalous":
        whole = readable
    end = max(row.end or 0.0 for row in rows)
    excerpt = None
    if alike := [row for row in scored if row.state == whole.state]:
        worst = max(alike, key=lambda row: row.score or 0.0)
        excerpt = Excerpt(replace(recording, start=worst.start or 0.0, end=worst.end), end)
    name = recording.file
    if recording.start or recording.end:
        name += f", {clock(recording.start, end)} to {clock(recording.end or end, max(end, recording.end or 0))}"
    result, reason = _judged(model, whole, excerpt, len(rows))
    return FileResult(name, result, reason, whole, recording.serial, excerpt)


def _judged(model: Model, whole: Row, worst: Excerpt | None, segments: int) -> tuple[Result, str]:
    if whole.state == "normal":
        passed = (
            "Below the tuned threshold, though above the old one." if model.stands_out(whole) else "It sounds normal."
        )
        return "pass", f"{passed} {sentence(whole.note)}".strip()
    if whole.state != "anomalous":
        return "check", f"{_DOUBTS[whole.state]}: {whole.note}."
    if not (explanation := worst and worst.explained(model)):
        return "fail", f"An unusual sound. {sentence(whole.note)}".strip()
    title = sentence(explanation.row.note) if explanation.row.shift else f"{explanation.title}."
    return "fail", f"{title} It is worst from {explanation.place}." if segments > 1 else title


def tally(results: Iterable[FileResult]) -> str:
    """Such as "2 fail, 1 to check, 77 pass"."""
    counts = Counter(each.result for each in results)
    return f"{counts['fail']:,} fail, {counts['check']:,} to check, {counts['pass']:,} pass"
