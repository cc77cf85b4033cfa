"""The dashboard's pages. Each is whole HTML, which a small script fetches again to keep it up to date."""

from collections import Counter, defaultdict
from typing import Literal

from fastapi import APIRouter, Response
from markupsafe import Markup

from offkey.monitor.history import events, files, search
from offkey.monitor.history.search import Search
from offkey.monitor.units import DAY, HOUR, YEAR
from offkey.monitor.web.lookup import TheEvent, TheFleet, TheWatch
from offkey.monitor.web.panels import event_actions, learning_panels
from offkey.monitor.web.rendering import plant_page, worst_first
from offkey.monitor.web.trend import Zoom, event_trend, latest_trend
from offkey.pictures.cards import STYLE

router = APIRouter(include_in_schema=False)

SPANS = {"hour": HOUR, "day": DAY, "week": 7 * DAY, "month": 31 * DAY, "year": YEAR}

_ENDED_ON_PAGE = 20
_DAMAGED_ON_PAGE = 10
_NEEDING_ATTENTION = ("alarm", "mismatch", "warning", "sensor_fault", "no_data", "disturbed")


@router.get("/")
def fleet_page(fleet: TheFleet) -> Response:
    machines = fleet.overviews()
    opened = defaultdict(list)
    for event in worst_first(events.latest(fleet.database, only_open=True)):
        opened[event.machine].append(event)
    return plant_page(
        fleet,
        "fleet.html",
        machines=machines,
        counts=Counter(each.worst for each in machines),
        needy=sum(
            each.worst in _NEEDING_ATTENTION or bool(each.source_problem or each.lost_signals) for each in machines
        ),
        unplanned_stops=sum("stopped" in each.open for each in machines),
        opened=opened,
        recent={name: watch.status.recent for name, watch in fleet.watches.items()},
        outputs=[courier.output.name for courier in fleet.couriers],
    )


@router.get("/machines/{name:path}")
def machine_page(
    fleet: TheFleet, watch: TheWatch, zoom: Zoom, span: Literal["hour", "day", "week", "month", "year"] = "day"
) -> Response:
    ended = search.find(fleet.database, Search(watch.id, is_open=False), _ENDED_ON_PAGE)
    opened = worst_first(events.latest(fleet.database, watch.id, only_open=True))
    return plant_page(
        fleet,
        "machine.html",
        machine=fleet.overview(watch.name),
        watch=watch,
        trend=latest_trend(watch, SPANS[span], zoom),
        span=None if zoom else span,
        spans=SPANS,
        web=fleet.config.web,
        opened=opened,
        events=[*opened, *ended],
        damaged=files.damaged(fleet.database, watch.id, _DAMAGED_ON_PAGE),
        learning=learning_panels(watch),
    )


@router.get("/events/{number}")
def event_page(fleet: TheFleet, event: TheEvent, zoom: Zoom) -> Response:
    watch = fleet.watches.get(event.machine)
    return plant_page(
        fleet,
        "event.html",
        event=event,
        watch=watch,
        watched=watch is not None,
        card=Markup(events.card(fleet.database, event.id)),
        changes=events.changes(fleet.database, event.id),
        actions=event_actions(watch, event) if watch else "",
        trend=event_trend(watch, event, zoom) if watch and event.topic != "source" else None,
    )


@router.get("/static/report.css")
async def report_style() -> Response:
    return Response(STYLE, media_type="text/css")
