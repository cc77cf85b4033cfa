"""How well a trained model does on labelled recordings."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, field, replace

from offkey.datasets.discover import Sources, find_recordings
from offkey.datasets.reading import Stretch
from offkey.datasets.recording import Channel, Recording
from offkey.errors import OffkeyError
from offkey.evaluation.protocol import groups
from offkey.evaluation.results import (
    ALL,
    ATTRIBUTE_COLUMNS,
    COLUMNS,
    AttributeResult,
    Clip,
    Result,
    grouped,
    mean_result,
    measure,
    one_class,
)
from offkey.evaluation.tables import Figures
from offkey.model.model import Model
from offkey.model.rows import Row
from offkey.parallel import ordered_map
from offkey.progress import progress_bar
from offkey.text import count

_NAMED = 5


@dataclass(frozen=True)
class Evaluation(Figures):
    results: list[Result]  # for each machine: its domains, if it has any, and then all its clips
    mean: Result  # over machines
    clips: list[Clip] = field(repr=False)
    notes: list[str]  # what was left out, and what else bears on the figures
    unreadable: list[str]  # each file with its cause

    @property
    def columns(self) -> Sequence[str]:
        return ATTRIBUTE_COLUMNS if isinstance(self.mean, AttributeResult) else COLUMNS[1:]

    def _table(self) -> tuple[Sequence[str], Sequence[object], list[str]]:
        return self.columns, [*self.results, self.mean], [*self.notes, *self.unreadable]


def evaluate(
    model: Model,
    sources: Sources,
    *,
    sample_rate: int | None = None,
    machine: str | None = None,
    channel: Channel | None = None,
    input_rate: float | str | None = None,
    by_attributes: bool = False,
) -> Evaluation:
    """Give each labelled file one score, as `score(per_file=True)` does. A score above 1 is an alarm.

    >>> evaluate(offkey.load("pump.offkey"), "recordings/labelled").mean.auc
    """
    found = find_recordings(sources, sample_rate=sample_rate, machine=machine, channel=channel, input_rate=input_rate)
    tested = [each for each in found if each.split not in ("train", "supplemental")]
    if not tested:
        raise OffkeyError("every recording is in a DCASE train or supplemental folder: give the test folder")
    labelled, notes = labelled_only(tested)
    if len(tested) < len(found):
        notes.append(f"Left out {count(len(found) - len(tested), 'file')} in train and supplemental folders.")
    recordings = model.recordings(labelled)
    rows = file_rows(model, recordings)
    clips, unscored, unreadable = as_clips(recordings, rows)
    if not clips:
        raise OffkeyError(f"no recording could be scored; {[*unreadable, *unscored][0]}")
    results = [group.result() for group in groups(clips)]
    notes += [*unscored, *_caveats(model, recordings, rows)]
    notes += [f"{one_class(each)}." for each in results if each.auc is None]
    mean = mean_result("", "mean", [each for each in results if each.domain == ALL])
    if by_attributes:
        results, mean = list(_with_attributes(results, clips)), AttributeResult(*astuple(mean))
        if not any(clip.attributes for clip in clips):
            notes.append("No recording has attributes: they come from DCASE names, or a manifest's attributes column.")
    return Evaluation(results, mean, clips, notes, unreadable)


def _with_attributes(results: Sequence[Result], clips: Sequence[Clip]) -> Iterator[Result]:
    """Before a machine's whole, a row for each of its attributes, which compares those clips only."""
    of_machine = grouped((clip for clip in clips if clip.attributes), lambda clip: clip.machine)
    for result in results:
        own = of_machine.get(result.machine, []) if result.domain == ALL else []
        for attributes, group in sorted(grouped(own, lambda clip: clip.attributes).items()):
            figures = astuple(measure(result.type, result.machine, ALL, group))
            yield replace(AttributeResult(*figures), attributes=attributes)
        yield AttributeResult(*astuple(result))


def some(names: Sequence[str]) -> str:
    """The first few."""
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")


def labelled_only(recordings: Sequence[Recording]) -> tuple[list[Recording], list[str]]:
    """And a note that names the others."""
    unlabelled = [each.file for each in recordings if not each.label]
    if len(unlabelled) == len(recordings):
        raise OffkeyError(
            f"no recording to test on has a label, such as {unlabelled[0]}: give a manifest with a label column, "
            "DCASE names, or folders such as normal and faulty"
        )
    note = f"Left out {count(len(unlabelled), 'file')} without a label: {some(unlabelled)}."
    return [each for each in recordings if each.label], [note] if unlabelled else []


def file_rows(model: Model, recordings: Sequence[Recording]) -> list[Row]:
    """One for each recording."""
    rows = []
    with progress_bar("Scoring", len(recordings)) as advance:
        for _, row in model.score_recordings(recordings, per_file=True):
            rows.append(row)
            advance()
    return rows


def file_rows_of_each(models: Sequence[Model], recordings: Sequence[Recording]) -> list[list[Row]]:
    """`file_rows` of models that differ only in their back end. A segment's views are worked out once."""
    if len(models) == 1:
        return [file_rows(models[0], recordings)]

    def of_recording(recording: Recording) -> list[Row]:
        rows = []
        for stretch in models[0].stretches(recording):
            views = models[0].views_on_demand(stretch) if isinstance(stretch, Stretch) else None
            rows.append([model.score_stretch(stretch, views) for model in models])
        return [model.whole_file(own) for model, own in zip(models, zip(*rows, strict=True), strict=True)]

    files = []
    with progress_bar("Scoring", len(recordings)) as advance:
        for rows in ordered_map(of_recording, recordings):
            files.append(rows)
            advance()
    return [list(own) for own in zip(*files, strict=True)]


def as_clips(
    recordings: Sequence[Recording], rows: Sequence[Row], machine_type: str = "", fold: int = 0
) -> tuple[list[Clip], list[str], list[str]]:
    """The clips, and a line for each file that is too short to score, and for each that cannot be read."""
    clips, unscored, unreadable = [], [], []
    for each, row in zip(recordings, rows, strict=True):
        name = each.file + (f" from {each.start:g} s" if each.start else "")
        name += f", channel {each.channel}" if each.channel else ""
        if row.state == "error":
            unreadable.append(f"Could not read {name}: {row.note}.")
        elif row.score is None:
            unscored.append(f"Left out {name}: {row.note}.")
        else:
            anomalous, score = each.label == "anomalous", float(row.score)
            clips.append(
                Clip(name, machine_type, row.machine, each.domain, anomalous, score, score > 1, fold, each.attributes)
            )
    return clips, unscored, unreadable


def _caveats(model: Model, recordings: Sequence[Recording], rows: Sequence[Row]) -> Iterator[str]:
    learned = {file for detector in model.detectors.values() for file in detector.references.files}
    if seen := [each.file for each in recordings if each.end is None and str(each.path.absolute()) in learned]:
        yield f"The model learned from {count(len(seen), 'file')} of these, which flatters it: {some(seen)}."
    for state in ("stopped", "sensor_fault"):
        if files := [row.file for row in rows if row.state == state]:
            yield f"Counted by score, though in the state {state}: {some(files)}."
