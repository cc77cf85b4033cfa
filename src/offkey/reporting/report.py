"""The report: one HTML file that needs no network."""

import base64
import hashlib
import html
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path

from jinja2 import PackageLoader
from markupsafe import Markup

from offkey.datasets.discover import Sources
from offkey.datasets.recording import Channel, Recording
from offkey.evaluation.results import grouped
from offkey.judging.verdict import Verdict
from offkey.model.model import Model
from offkey.model.rows import Row
from offkey.outputs import check_output, writing
from offkey.pictures.cards import STYLE, card
from offkey.pictures.pages import TEMPLATES, render
from offkey.reporting import fleet
from offkey.reporting.files import FileResult, file_results, tally
from offkey.reporting.hearing import hearing
from offkey.reporting.history import histories
from offkey.reporting.sections import Section, section

# These keep any report under 25 MB: a machine's charts take up to 25 kB, and an event up to 0.7 MB.
EVENT_BYTES = 15_000_000
CHARTED_MACHINES = 200
_MOST_FILE_CARDS = 40

# The page's only script, and the only one that its policy lets run: a clip that starts pauses the others.
_SCRIPT = """document.addEventListener("play", ({ target }) => {
  for (const other of document.querySelectorAll("audio")) if (other !== target) other.pause();
}, true);"""
_TEMPLATES = TEMPLATES.overlay(loader=PackageLoader("offkey.reporting"))


@dataclass(frozen=True)
class Report:
    verdicts: list[Verdict]  # the most urgent first
    unreadable: list[Row]
    html: str = field(repr=False)
    files: list[FileResult] = field(default_factory=list)  # with `per_file`, in place of `verdicts`; the worst first

    def save(self, path: str | os.PathLike[str]) -> None:
        with writing(Path(path), "report") as scratch:
            scratch.write_bytes(self.html.encode())

    def _repr_html_(self) -> str:
        return f'<iframe title="Report" width="100%" height="800" srcdoc="{html.escape(self.html)}"></iframe>'


def report(
    model: Model,
    sources: Sources,
    output: str | os.PathLike[str] | None = None,
    *,
    title: str = "Machine sound report",
    audio: bool = True,
    per_file: bool = False,
    sensitivity: bool = False,
    sample_rate: int | None = None,
    machine: str | None = None,
    channel: Channel | None = None,
    input_rate: float | str | None = None,
) -> Report:
    """Score these recordings, and say for each machine whether, when and how it changed. Saved to `output` if given.

    With `per_file`, each file passes, fails or is to be checked. `sensitivity` adds how faint a fault would be caught.

    >>> report(offkey.load("pump.offkey"), "recordings/today", "report.html").verdicts
    """
    if output is not None:
        check_output(Path(output), "report")
    recordings = model.recordings(
        sources, sample_rate=sample_rate, machine=machine, channel=channel, input_rate=input_rate
    )
    page = partial(
        render,
        title=title,
        style=Markup(STYLE),
        script=Markup(_SCRIPT),
        script_hash=base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode(),
        manifest=model.manifest,
        made=datetime.now().astimezone(),
        files=len(recordings),
        sensitivity=sensitivity,
        hearing=hearing(model, recordings, sensitivity=sensitivity, audio=audio),
    )
    if per_file:
        made = _of_files(model, recordings, page, audio)
    else:
        absent = fleet.absent(model, recordings, sources) if machine is None else []
        made = _of_machines(model, recordings, absent, page, audio)
    if output is not None:
        made.save(output)
    return made


def _of_machines(
    model: Model, recordings: Sequence[Recording], absent: list[Section], page: Callable[..., Markup], audio: bool
) -> Report:
    by_machine = grouped(recordings, lambda each: each.machine).values()
    sections = fleet.with_silences([section(histories(model, own), fleet.shown_name(model, own)) for own in by_machine])
    sections = sorted(sections + absent, key=lambda each: each.urgency)
    unscored = [row for each in sections for row in each.unscored]
    text = page(
        "report.html",
        _TEMPLATES,
        headline=fleet.headline([each.verdict for each in sections]),
        cut_off=[row for each in sections for row in each.cut_off],
        sections=sections,
        charted=sections[:CHARTED_MACHINES],
        cards=_cards(model, sections[:CHARTED_MACHINES], audio),
        unscored=unscored,
    )
    return Report([each.verdict for each in sections], [row for row in unscored if row.state == "error"], str(text))


def _of_files(model: Model, recordings: Sequence[Recording], page: Callable[..., Markup], audio: bool) -> Report:
    results, room = file_results(model, recordings), EVENT_BYTES
    cards: dict[int, Markup] = {}
    for number, each in enumerate(results[:_MOST_FILE_CARDS], 1):
        if room > 0 and each.result != "pass" and each.worst and (explanation := each.worst.explained(model)):
            cards[number] = card(explanation, audio=audio, name=each.unit or "")
            room -= len(cards[number])
    table = render("results.html", results=results, linked=cards)
    text = page("files.html", _TEMPLATES, headline=tally(results), table=table, cards=cards)
    return Report([], [each.row for each in results if each.row.state == "error"], str(text), results)


def _cards(model: Model, sections: Sequence[Section], audio: bool) -> list[list[Markup]]:
    """For each section. Every machine's worst event comes before any machine's second, until the room is spent."""
    cards: list[list[Markup]] = [[] for _ in sections]
    turns = [(rank, number) for number, each in enumerate(sections) for rank in range(len(each.events))]
    room = EVENT_BYTES
    for rank, number in sorted(turns, key=lambda turn: (sections[turn[1]].verdict.outcome == "normal", turn)):
        event = sections[number].events[rank]
        if room > 0 and (explanation := event.excerpt.explained(model)):
            name = sections[number].verdict.name
            cards[number].append(card(explanation, audio=audio, name=name, tag=str(rank + 1), remark=event.remark))
            room -= len(cards[number][-1])
    return cards
