"""The dashboard's pages. Each is whole HTML, which a small script fetches again to keep it up to date."""

import re
from collections import Counter, defaultdict
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import RedirectResponse
from markupsafe import Markup

from offkey.monitor.actions.teaching import can_revert
from offkey.monitor.fleet import Fleet
from offkey.monitor.history import clips, events, files, scores
from offkey.monitor.history.events import Event
from offkey.monitor.status import WORST_FIRST
from offkey.monitor.units import DAY, HOUR, YEAR
from offkey.monitor.watch import Watch
from offkey.monitor.web.guard import COOKIE, cookie_for, same
from offkey.monitor.web.lookup import LARGEST_ID, TheEvent, TheFleet, TheWatch
from offkey.monitor.web.rendering import page
from offkey.monitor.web.trend import trend_chart
from offkey.pictures.cards import STYLE

router = APIRouter(include_in_schema=False)

SPANS = {"hour": HOUR, "day": DAY, "week": 7 * DAY, "month": 31 * DAY, "year": YEAR}
EVENTS_ON_PAGE = 50

_DAMAGED_ON_PAGE = 10
_NEEDING_ATTENTION = ("alarm", "warning", "sensor_fault", "no_data", "disturbed")


def _page(fleet: Fleet, template: str, **values: Any) -> Response:
    return page(template, troubles=list(fleet.troubles().values()), **values)


def _worst_first(found: list[Event]) -> list[Event]:
    return sorted(found, key=lambda each: (WORST_FIRST.index(each.kind), each.topic != "sound"))


@router.get("/")
def fleet_page(fleet: TheFleet) -> Response:
    machines = fleet.overviews()
    opened = defaultdict(list)
    for event in _worst_first(events.latest(fleet.database, only_open=True)):
        opened[event.machine].append(event)
    return _page(
        fleet,
        "fleet.html",
        machines=machines,
        counts=Counter(each.worst for each in machines),
        needy=sum(each.worst in _NEEDING_ATTENTION or bool(each.source_problem) for each in machines),
        unplanned_stops=sum("stopped" in each.open for each in machines),
        opened=opened,
        recent={name: watch.status.recent for name, watch in fleet.watches.items()},
        outputs=[courier.output.name for courier in fleet.couriers],
    )


@router.get("/machines/{name:path}")
def machine_page(
    fleet: TheFleet, watch: TheWatch, span: Literal["hour", "day", "week", "month", "year"] = "day"
) -> Response:
    recent = events.latest(fleet.database, watch.id, limit=20)
    opened = _worst_first(events.latest(fleet.database, watch.id, only_open=True))
    version = next(iter(watch.models.versions.latest(fleet.database)), None)
    return _page(
        fleet,
        "machine.html",
        machine=fleet.overview(watch.name),
        watch=watch,
        trend=trend_chart(watch, watch.status.time or 0, SPANS[span]),
        span=span,
        spans=SPANS,
        opened=opened,
        events=recent,
        damaged=files.damaged(fleet.database, watch.id, _DAMAGED_ON_PAGE),
        version=version,
        made=version and scores.as_time(version.made),
        can_revert=can_revert(watch),
    )


@router.get("/events")
def events_page(fleet: TheFleet, before: Annotated[int, Query(ge=0, le=LARGEST_ID)] = LARGEST_ID) -> Response:
    found = events.latest(fleet.database, limit=EVENTS_ON_PAGE + 1, before=before)
    return _page(fleet, "events.html", events=found[:EVENTS_ON_PAGE], more=len(found) > EVENTS_ON_PAGE)


@router.get("/events/{number}")
def event_page(fleet: TheFleet, event: TheEvent) -> Response:
    watch = fleet.watches.get(event.machine)
    return _page(
        fleet,
        "event.html",
        event=event,
        watched=watch is not None,
        card=Markup(events.card(fleet.database, event.id)),
        changes=events.changes(fleet.database, event.id),
        has_sound=clips.count(fleet.database, event.id) > 0,
        trend=_course(watch, event) if watch and event.is_anomaly else None,
    )


def _course(watch: Watch, event: Event) -> Markup:
    """The whole event, with some of the time before and after it."""
    began = event.began.timestamp()
    latest = event.ended.timestamp() if event.ended else max(watch.status.time or began, began)
    margin = max(HOUR / 2, (latest - began) / 4)
    return trend_chart(watch, latest + margin, latest - began + 2 * margin)


@router.get("/static/report.css")
async def report_style() -> Response:
    return Response(STYLE, media_type="text/css")


@router.get("/login")
async def login_page() -> Response:
    return page("login.html", wrong=False)


@router.post("/login")
async def log_in(
    request: Request,
    fleet: TheFleet,
    token: Annotated[str, Form()] = "",
    target: Annotated[str, Query(alias="next")] = "/",
) -> Response:
    right = fleet.config.web.token
    if right and not same(token.strip(), right):
        return page("login.html", 401, wrong=True)
    response = RedirectResponse(quote(target) if re.match(r"/[a-z]", target) else "/", 303)
    if right:
        secure = request.headers.get("origin", "").startswith("https:")
        response.set_cookie(COOKIE, cookie_for(right), max_age=30 * DAY, httponly=True, samesite="lax", secure=secure)
    return response
