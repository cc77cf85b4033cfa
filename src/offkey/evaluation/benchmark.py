"""Machine types x methods x seeds: train, test, and bring the figures together."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, Literal, TypeAlias

from offkey.cluster import job_map
from offkey.datasets.recording import Channel, Recording
from offkey.errors import OffkeyError, UsageError
from offkey.evaluation import published, runs, summary
from offkey.evaluation.dataset import Task, find_types, tasks_of, year_of
from offkey.evaluation.protocol import groups
from offkey.evaluation.results import ALL, grouped, one_class
from offkey.evaluation.runs import Outcome, Run
from offkey.evaluation.summary import OVERVIEW_COLUMNS, SECTION_COLUMNS, Overview, Section
from offkey.evaluation.systems import parse_systems
from offkey.evaluation.tables import Figures, escaped, markdown_table
from offkey.files import check_writable
from offkey.methods.registry import METHODS, parts_of
from offkey.model.training import with_room_channel
from offkey.progress import progress_bar
from offkey.scoring.backends import Backend

PathLike: TypeAlias = str | os.PathLike[str]

MAX_SEEDS = 1000
_WORDY = ("precision", "f1", "pauc_sd", "official_low", "official_high")


@dataclass
class Benchmark(Figures):
    year: int | None  # whose official score is given
    overview: list[Overview] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list, repr=False)
    runs: dict[str, list[Outcome]] = field(default_factory=dict, repr=False)  # of each system
    reused: int = 0  # runs that an earlier benchmark had done
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # what is missing from the figures, and why

    def _table(self) -> tuple[Sequence[str], Sequence[object], list[str]]:
        return self.main_columns, self.overview, [*self.problems, *self.notes]

    @property
    def main_columns(self) -> list[str]:
        """Those of the overview that fit a terminal. Harmonic means are there to compare with published ones."""
        left_out = _WORDY if published.SOURCES in self.notes else (*_WORDY, "harmonic_auc", "harmonic_pauc")
        return [column for column in OVERVIEW_COLUMNS if column not in left_out]

    def to_markdown(self) -> str:
        remarks = "\n".join(f"- {escaped(line)}" for line in (*self.problems, *self.notes))
        tables = markdown_table(OVERVIEW_COLUMNS, self.overview), markdown_table(SECTION_COLUMNS, self.sections)
        recipes = "\n".join(f"- {escaped(line)}" for line in self._recipes())
        parts = "## Overview", tables[0], remarks, "## Sections and domains", tables[1], "## Settings", recipes
        return "\n\n".join(filter(None, parts))

    def _recipes(self) -> Iterator[str]:
        if self.year:
            yield f"The official score follows the rules of DCASE {self.year}."
        for name, outcomes in self.runs.items():
            seeds = ", ".join(dict.fromkeys(str(each.seed) for each in outcomes))
            settings = (f"{key}={value}" for each in outcomes for key, value in each.settings.items())
            yield " ".join([f"{name}: the {outcomes[0].recipe} recipe, seeds {seeds}.", *dict.fromkeys(settings)])

    def to_dict(self) -> dict[str, Any]:
        """Everything but the clips' scores."""
        return {
            "year": self.year,
            "overview": [asdict(row) for row in self.overview],
            "sections": [asdict(row) for row in self.sections],
            "runs": [
                {"system": name} | {key: value for key, value in vars(outcome).items() if key != "clips"}
                for name, outcomes in self.runs.items()
                for outcome in outcomes
            ],
            "notes": self.notes,
            "problems": self.problems,
        }

    def plot_roc(self, path: PathLike) -> None:
        from offkey.evaluation.plots import plot_roc

        plot_roc(self.runs, Path(path))


def benchmark(
    dataset: PathLike | Iterable[PathLike],
    methods: str | Iterable[str] = "profile",
    *,
    recipe: Literal["tuned", "paper"] = "tuned",
    settings: Mapping[str, Any] | None = None,
    backend: Backend | Sequence[Backend] | None = None,
    seeds: int | Iterable[int] = 1,
    folds: int | None = None,
    year: int | None = None,
    results: PathLike | None = None,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    by_folder: bool = False,
    machine: str | None = None,
    channel: Channel | None = None,
    input_rate: float | str | None = None,
    room_channel: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Benchmark:
    """Compare methods on a labelled data set. The options are those of `offkey benchmark`.

    `backend` is one or several, each a name or a detector of scikit-learn or PyOD.
    `seeds` is how many, counted from 0, or a list. Each run is kept in the folder `results`, if one is given,
    and is not done again while its data, settings and code stay the same.
    """
    systems = parse_systems(methods, recipe, settings or {}, backend)
    seeds = range(seeds) if isinstance(seeds, int) else list(dict.fromkeys(seeds))
    paths = as_paths(dataset)
    if not seeds or seeds[MAX_SEEDS:]:
        raise UsageError(
            f"the number of seeds must be from 1 to {MAX_SEEDS}; to use one large seed, put a comma after it"
        )
    if folds is not None and folds < 2:
        raise UsageError(f"the number of folds must be at least 2, not {folds}")
    if results is not None:
        check_writable(Path(results, "runs", "run.json"))
    types = find_types(paths, by_folder=by_folder, machine=machine, channel=channel, input_rate=input_rate)
    types = {name: with_room_channel(recordings, room_channel) for name, recordings in types.items()}
    years = {name: year_of(recordings, year) for name, recordings in types.items()}
    done = Benchmark(year=None)
    tasks = _tasks(types, folds, done)
    if len(in_use := {years[task.machine_type] for task in tasks}) == 1:
        done.year = in_use.pop()
    else:
        done.notes.append("These types are not all of one DCASE year, so there is no official score.")
    contents = runs.content_digests([each for task in tasks for each in (*task.train, *task.test)])
    planned = [
        Run(system, {part: METHODS[part] for part in parts_of(system.method)}, task, seed, device, data)
        for task in tasks
        for data in [runs.data_digest(task, contents)]
        for system in systems
        for seed in seeds
    ]
    outcomes = _outcomes(planned, results, jobs, scheduler, done)
    for name, own in grouped(zip(planned, outcomes, strict=True), lambda pair: pair[0].system.name).items():
        _add_system(name, own, done)
    if not done.overview:
        raise OffkeyError(f"no run gave a result; {done.problems[0]}")
    if done.year == 2021 and (theirs := list(published.published_rows(tasks))):
        done.overview += theirs
        done.notes.append(published.SOURCES)
    done.overview.sort(key=lambda row: (row.type == ALL, row.type))
    done.notes, done.problems = list(dict.fromkeys(done.notes)), list(dict.fromkeys(done.problems))
    return done


def as_paths(dataset: PathLike | Iterable[PathLike]) -> list[Path]:
    if not (paths := [Path(dataset)] if isinstance(dataset, str | os.PathLike) else [Path(each) for each in dataset]):
        raise UsageError("give at least one folder or manifest")
    return paths


def _tasks(types: Mapping[str, Sequence[Recording]], folds: int | None, done: Benchmark) -> list[Task]:
    """From 2023 the evaluation set has types of its own, without labels, so a type may have nothing to test on."""
    tasks, causes = [], []
    for name, recordings in types.items():
        try:
            own, notes = tasks_of(name, recordings, folds)
        except UsageError:
            raise
        except OffkeyError as error:
            causes.append(f"{name}: {error}")
            testable = any(each.label and each.split != "train" for each in recordings)
            (done.problems if testable else done.notes).append(f"Left out {name}: {error}.")
        else:
            tasks += own
            done.notes += [f"{name}: {note}" for note in notes]
    if not tasks:
        raise OffkeyError(f"cannot benchmark {causes[0]}" if causes else "there are only supplemental recordings")
    return tasks


def _outcomes(
    planned: Sequence[Run], results: PathLike | None, jobs: int | None, scheduler: str | None, done: Benchmark
) -> list[Outcome | str]:
    files = {
        index: Path(results, "runs", f"{run.key()}.json")
        for index, run in enumerate(planned)
        if results is not None and run.system.is_repeatable()
    }
    outcomes: dict[int, Outcome | str] = {index: kept for index, file in files.items() if (kept := runs.saved(file))}
    done.reused = len(outcomes)

    def front_end(index: int) -> tuple[object, ...]:
        run = planned[index]
        return run.system.front_end(), run.task.machine_type, run.task.fold, run.seed

    if waiting := [index for index in range(len(planned)) if index not in outcomes]:
        together = grouped(waiting, front_end).values()
        batches = [[planned[index] for index in indices] for indices in together]
        with progress_bar("Benchmark", len(waiting)) as advance:
            finished = job_map(runs.perform, batches, jobs=jobs, scheduler=scheduler)
            for index, outcome in zip(chain(*together), chain.from_iterable(finished), strict=True):
                outcomes[index] = outcome
                if index in files and isinstance(outcome, Outcome) and not outcome.problems:
                    runs.save(outcome, files[index])
                advance(detail=f"{len(outcomes)} of {len(planned)} runs")
    return [outcomes[index] for index in range(len(planned))]


def _add_system(name: str, pairs: Sequence[tuple[Run, Outcome | str]], done: Benchmark) -> None:
    """A type with a failed run gets no figures, and then the system gets none over all types."""
    types = grouped(pairs, lambda pair: pair[0].task.machine_type)
    whole = {}
    for kind, own in types.items():
        done.problems += _problems(name, own, done.year)
        outcomes = [outcome for _, outcome in own if isinstance(outcome, Outcome) and outcome.clips]
        done.notes += [note for outcome in outcomes for note in outcome.notes]
        if len(outcomes) == len(own):
            whole[kind] = outcomes
    if not whole:
        return
    done.runs[name] = every = [outcome for outcomes in whole.values() for outcome in outcomes]
    done.overview += [summary.overview(name, kind, outcomes, done.year) for kind, outcomes in whole.items()]
    if has_total := len(whole) == len(types) > 1:
        done.overview.append(summary.overview(name, ALL, every, done.year))
    done.sections += [row for row in summary.sections(name, every, done.year) if has_total or row.type != ALL]


def _problems(name: str, pairs: Sequence[tuple[Run, Outcome | str]], year: int | None) -> Iterator[str]:
    clips = []
    for run, outcome in pairs:
        if isinstance(outcome, str) or not outcome.clips:
            cause = outcome if isinstance(outcome, str) else "no test recording could be scored"
            yield f"{name} has no figures for {run.task.machine_type}: {cause}."
        if isinstance(outcome, Outcome):
            clips += outcome.clips
            yield from outcome.problems
    counted = (group.result() for group in groups(clips, year) if group.auc_counts or group.pauc_counts)
    yield from (f"{one_class(result)}." for result in counted if result.auc is None)
