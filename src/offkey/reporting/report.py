"""The report: one HTML file that needs no network and runs no script."""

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
from offkey.explanation.explanation import explain_stretch
from offkey.files import check_writable, replacing
from offkey.model.model import Model
from offkey.model.rows import Row
from offkey.pictures.cards import STYLE, card
from offkey.pictures.pages import TEMPLATES, render
from offkey.reporting.history import History, read_excerpt
from offkey.reporting.sections import Section, section
from offkey.reporting.verdict import OUTCOMES, Verdict

# These keep any report under 25 MB: a machine's charts take up to 25 kB, and an event up to 0.7 MB.
EVENT_BYTES = 15_000_000
CHARTED_MACHINES = 200

_TEMPLATES = TEMPLATES.overlay(loader=PackageLoader("offkey.reporting"))


@dataclass(frozen=True)
class Report:
    verdicts: list[Verdict]  # the most urgent first
    unreadable: list[Row]
    html: str = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(Path(path)) as scratch:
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
    channel: Channel | str | None = None,
) -> Report:
    """Score these recordings, and say for each machine whether, when and how it changed. Saved to `output` if given.

    >>> report(offkey.load("pump.offkey"), "recordings/today", "report.html").verdicts
    """
    if output is not None:
        check_writable(Path(output))
    recordings = model.recordings(sources, sample_rate=sample_rate, machine=machine, channel=channel)
    sections = [section(History.of(model, own)) for own in grouped(recordings, lambda each: each.machine).values()]
    sections.sort(key=lambda each: (OUTCOMES.index(each.verdict.outcome), -each.share_flagged, each.verdict.machine))
    unscored = [row for each in sections for row in each.unscored]
    page = render(
        "report.html",
        _TEMPLATES,
        title=title,
        style=Markup(STYLE),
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
        if room > 0 and (stretch := read_excerpt(model, event.excerpt)):
            cards[number].append(
                card(explain_stretch(model, stretch), audio=audio, tag=str(rank + 1), remark=event.remark)
            )
            room -= len(cards[number][-1])
    return cards
