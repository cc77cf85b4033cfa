"""Anyone's submission: whether it is complete and well formed, and what it scores."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from offkey.datasets.names import named_recording
from offkey.errors import OffkeyError
from offkey.evaluation.dataset import find_types
from offkey.evaluation.dcase.sheets import (
    Kind,
    Part,
    Sheet,
    baseline_year,
    by_part,
    clip_key,
    files_in,
    read_sheet,
    year_of_parts,
)
from offkey.evaluation.dcase.submit import parts_to_submit
from offkey.evaluation.dcase.truth import Truth, read_truth, truth_in_names
from offkey.evaluation.evaluate import some
from offkey.evaluation.protocol import DOMAINS, YEARS, groups, official_score, results_with_means
from offkey.evaluation.results import Clip, Result, one_class
from offkey.text import count

_PLAIN_ROW = re.compile(rb"[\w.+\-&()% ]+\.wav,[\d.eE+\- ]+")


@dataclass(frozen=True)
class Verdict:
    year: int  # 2022 stands for any later year too, unless one was stated
    official_score: float | None  # None if anything that it depends on is missing or wrong
    results: list[Result]
    notes: list[str]
    problems: list[str]


@dataclass(frozen=True)
class _Submission:
    year: int
    scores: dict[Part, Sheet]
    decisions: dict[Part, Sheet]

    def by_kind(self) -> list[tuple[Kind, dict[Part, Sheet]]]:
        return [("anomaly_score", self.scores), ("decision_result", self.decisions)]

    def read_truth(self, folder: Path, problems: list[str]) -> dict[Part, Truth]:
        """Rows that carry the clips' true names then count as those of the anonymous clips."""
        truths = read_truth(folder, self.scores, self.year, problems)
        for part, sheet in (*self.scores.items(), *self.decisions.items()):
            if part in truths:
                sheet.rekey(truths[part].anonymous)
        problems += [problem for sheet in self.scores.values() for problem in sheet.problems]
        return truths

    def against(self, expected: Mapping[Part, dict[str, str]], source: str) -> Iterator[str]:
        for part, names in expected.items():
            if part in self.scores:
                yield from self.scores[part].mismatches(names, source)
            else:
                yield f"{part.file_name('anomaly_score')} is missing."

    def unscored(self) -> Iterator[str]:
        """Clips that have a decision and no score."""
        for part, sheet in self.decisions.items():
            if part not in self.scores:
                yield f"{part.file_name('anomaly_score')} is missing."
            else:
                yield from self.scores[part].missing(sheet.names)

    def decision_problems(self) -> Iterator[str]:
        for part, sheet in self.decisions.items():
            yield from sheet.problems
            if part in self.scores:
                yield from sheet.mismatches(self.scores[part].names, self.scores[part].path.name)
            else:
                yield f"{part.file_name('anomaly_score')} is missing."

    @property
    def missing_decisions(self) -> list[str]:
        return [part.file_name("decision_result") for part in self.scores if part not in self.decisions]


def _read(folder: Path, year: int | None, problems: list[str]) -> _Submission:
    files = files_in(folder)
    if not (score_files := by_part(files, "anomaly_score", problems)):
        below = [f"there are some in {file.parent}" for file in islice(folder.rglob("anomaly_score_*.csv"), 1)]
        raise OffkeyError(f"no score files in {folder}; {[*problems, *below, 'they are anomaly_score_*.csv'][0]}")
    named_year = baseline_year(next(iter(score_files.values())), "anomaly_score")
    # Only from 2022 does the rest of a name leave the year open.
    year = year_of_parts(score_files, year or (named_year if named_year in YEARS[2:] else None))
    scores = {part: read_sheet(file, binary=False) for part, file in score_files.items()}
    for part, sheet in scores.items():
        problems += sheet.problems
        if strays := [name for key, name in sheet.names.items() if not _belongs(key, part)]:
            problems.append(f"{sheet.path.name} has rows that match no clip of its section or domain: {some(strays)}.")
        twins = {Part(part.type, part.machine, domain) for domain in DOMAINS if part.domain}
        problems += [f"{twin.file_name('anomaly_score')} is missing." for twin in twins - set(scores)]
    decision_files = by_part(files, "decision_result", problems)
    return _Submission(year, scores, {part: read_sheet(file, binary=True) for part, file in decision_files.items()})


def _belongs(key: str, part: Part) -> bool:
    named = named_recording(f"{key}.wav")
    return named.unit == part.machine and (not part.domain or named.domain in (None, part.domain))


def evaluate_submission(folder: Path, year: int | None = None, truth: Path | None = None) -> Verdict:
    """Rows are matched by name. Labels come from the ground truth in `truth`, or else from the clips' names."""
    problems: list[str] = []
    submission, notes = _read(folder, year, problems), []
    if truth:
        truths = submission.read_truth(truth, problems)
        problems += submission.against({part: each.labels.names for part, each in truths.items()}, "the ground truth")
    else:
        truths = {part: truth_in_names(sheet) for part, sheet in submission.scores.items()}
        problems += submission.unscored()
        notes.append(
            f"The score is of the {count(len(truths), 'file')} here, with the rows that they have. "
            "`offkey dcase check SCORES_DIR DATASET` finds any that are missing."
        )
    clips = []
    for part, sheet in submission.scores.items():
        if part not in truths:
            problems.append(f"The ground truth of {sheet.path.name} is missing from {truth}.")
            continue
        own = list(_clips(part, sheet, submission.decisions.get(part), truths[part]))
        if not truth and (unknown := set(sheet.values) - {clip.name for clip in own}):
            names = some(sorted(sheet.names[key] for key in unknown))
            problems.append(f"{sheet.path.name} needs --truth: these names give no label or domain: {names}.")
        clips += own
    if not clips:
        raise OffkeyError(f"nothing in {folder} can be scored; {problems[0]}")
    compared = list(groups(clips, submission.year))
    results = [group.result() for group in compared]
    problems += [f"{one_class(result)}." for result in results if result.auc is None]
    score = None if problems else official_score(compared, submission.year)
    problems += submission.decision_problems()
    if submission.decisions and submission.missing_decisions:
        notes.append(f"Precision, recall and F1 leave out what is missing: {some(submission.missing_decisions)}.")
    official = None if score is None else float(score)
    return Verdict(submission.year, official, results_with_means(compared), notes, list(dict.fromkeys(problems)))


def _clips(part: Part, scores: Sheet, decisions: Sheet | None, truth: Truth) -> Iterator[Clip]:
    """Those of which everything is known."""
    for key, score in scores.values.items():
        domain = part.domain or truth.domains.get(key)
        if key in truth.labels.values and (domain or part.rules == 2020):
            flagged = bool(decisions.values[key]) if decisions and key in decisions.values else None
            yield Clip(key, part.type, part.machine, domain, bool(truth.labels.values[key]), score, flagged)


def check_submission(
    folder: Path, dataset: Sequence[Path] = (), year: int | None = None, truth: Path | None = None
) -> list[str]:
    """A line for each problem. The test clips in `dataset`, or the ground truth, say which rows there must be."""
    problems: list[str] = []
    submission = _read(folder, year, problems)
    references = {}
    if dataset:
        parts = parts_to_submit(find_types(dataset), submission.year)
        names = {part: [each.path.name for each in own] for part, own in parts.items()}
        references["the data set"] = {part: {clip_key(name): name for name in own} for part, own in names.items()}
    if truth:
        truths = submission.read_truth(truth, problems)
        references["the ground truth"] = {part: each.labels.names for part, each in truths.items()}
    for source, expected in references.items():
        problems += submission.against(expected, source)
        extra = [sheet.path.name for part, sheet in submission.scores.items() if part not in expected]
        problems += [f"{name} is extra: it matches no clips in {source}." for name in extra]
        problems += [
            f"{sheets[part].path.name} must be named {part.file_name(kind)}, as in {source}."
            for kind, sheets in submission.by_kind()
            for part in expected
            if part in sheets and sheets[part].path.name != part.file_name(kind)
            if not baseline_year(sheets[part].path, kind)
        ]
    problems += submission.decision_problems()
    problems += [f"{name} is missing." for name in submission.missing_decisions if submission.year > 2020]
    for sheet in (*submission.scores.values(), *submission.decisions.values()):
        problems += [] if sheet.problems else _departures(sheet)
    return list(dict.fromkeys(problems))


def _departures(sheet: Sheet) -> Iterator[str]:
    """What offkey reads, but the organisers' evaluator need not."""
    for line, row in enumerate(sheet.path.read_bytes().rstrip().splitlines(), 1):
        if not _PLAIN_ROW.fullmatch(row):
            yield (
                f"{sheet.path.name}, line {line} is not a plain name.wav,value: the challenge takes no header, "
                "byte-order mark, folders, quotes, empty rows, other separators, or words such as True."
            )
            return
