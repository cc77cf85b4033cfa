"""The dashboard's templates, and the small figures and words that they use."""

import time
from datetime import datetime
from typing import Any
from urllib.parse import quote

from markupsafe import Markup
from starlette.responses import HTMLResponse

from offkey.monitor.fleet import Fleet
from offkey.monitor.history.events import Event
from offkey.monitor.history.outbox import CHANGES, LABELS
from offkey.monitor.status import WORST_FIRST
from offkey.monitor.units import DAY
from offkey.monitor.web.sparkline import sparkline
from offkey.monitor.web.visitor import visitor
from offkey.pictures.hearing import tuning_sentences
from offkey.pictures.pages import render, templates_of
from offkey.text import count

_QUIETEST = -90.0  # dBFS, at the left end of a level meter


def when(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S %Z}"


def worst_first(events: list[Event]) -> list[Event]:
    return sorted(events, key=lambda each: (WORST_FIRST.index(each.kind), each.topic != "sound"))


def _roughly(seconds: float) -> str:
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return count(round(seconds / length), unit)
    return f"{max(seconds, 0):.0f} s"


def _ago(moment: datetime) -> str:
    return f"{_roughly(time.time() - moment.timestamp())} ago"


_TEMPLATES = templates_of("offkey.monitor.web")
_TEMPLATES.filters |= {
    "ago": _ago,
    "change": CHANGES.get,
    "in_path": lambda name: quote(name, safe=""),
    "label": LABELS.get,
    "meter": lambda level: round(100 * min(max(1 - level / _QUIETEST, 0), 1)),
    "recent": lambda moment: bool(moment) and time.time() - moment.timestamp() < DAY,
    "roughly": _roughly,
    "sentence": lambda text: text[:1].upper() + text[1:],
    "sparkline": sparkline,
    "when": when,
}


def fragment(template: str, **values: Any) -> Markup:
    return render(template, _TEMPLATES, **values)


_TEMPLATES.globals |= {"visitor": visitor.get, "tuning_sentences": tuning_sentences}


def page(template: str, status: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(fragment(template, **{"troubles": []} | values), status)


def plant_page(fleet: Fleet, template: str, **values: Any) -> HTMLResponse:
    """With whatever troubles the monitor at its top."""
    return page(template, troubles=list(fleet.troubles().values()), **values)
