"""The report: one HTML file that needs no network."""

import base64
import hashlib
import html
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from jinja2 import PackageLoader
from markupsafe import Markup

from offkey.datasets.discover import Sources
from offkey.datasets.recording import Channel
from offkey.evaluation.results import grouped
from offkey.judging.verdict import Verdict
from offkey.model.model import Model
from offkey.model.rows import Row
from offkey.outputs import check_output, writing
from offkey.pictures.cards import STYLE, card
from offkey.pictures.pages import TEMPLATES, render
from offkey.reporting import fleet
from offkey.reporting.history import histories
from offkey.reporting.sections import Section, section

# These keep any report under 25 MB: a machine's charts take up to 25 kB, and an event up to 0.7 MB.
EVENT_BYTES = 15_000_000
CHARTED_MACHINES = 200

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
    sample_rate: int | None = None,
    machine: str | None = None,
    channel: Channel | None = None,
    input_rate: float | str | None = None,
) -> Report:
    """Score these recordings, and say for each machine whether, when and how it changed. Saved to `output` if given.

    >>> report(offkey.load("pump.offkey"), "recordings/today", "report.html").verdicts
    """
    if output is not None:
        check_output(Path(output), "report")
    recordings = model.recordings(
        sources, sample_rate=sample_rate, machine=machine, channel=channel, input_rate=input_rate
    )
    by_machine = grouped(recordings, lambda each: each.machine).values()
    sections = fleet.with_silences([section(histories(model, own), fleet.shown_name(model, own)) for own in by_machine])
    sections += fleet.absent(model, recordings, sources) if machine is None else []
    sections.sort(key=lambda each: each.urgency)
    unscored = [row for each in sections for row in each.unscored]
    page = render(
        "report.html",
        _TEMPLATES,
        title=title,
        style=Markup(STYLE),
        script=Markup(_SCRIPT),
        script_hash=base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode(),
        headline=fleet.headline([each.verdict for each in sections]),
        cut_off=[row for each in sections for row in each.cut_off],
        manifest=model.manifest,
        made=datetime.now().astimezone(),
        files=len(recordings),
        sections=sections,
        charted=sections[:CHARTED_MACHINES],
        cards=_cards(model, sections[:CHARTED_MACHINES], audio),
        unscored=unscored,
    )
    unreadable = [row for row in unscored if row.state == "error"]
    made = Report([each.verdict for each in sections], unreadable, str(page))
    if output is not None:
        made.save(output)
    return made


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
