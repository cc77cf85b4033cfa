"""Lists of events: as a page, as JSON and as CSV, all with the same filters."""

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, datetime, time
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BeforeValidator

from offkey.monitor.config import KINDS, Kind
from offkey.monitor.history import search
from offkey.monitor.history.events import Event
from offkey.monitor.history.search import Search
from offkey.monitor.web.lookup import LARGEST_ID, Limit, TheFleet, unix_seconds
from offkey.monitor.web.rendering import plant_page, worst_first
from offkey.spreadsheets import as_text

router = APIRouter(tags=["events"])

ENDED_ON_PAGE = 50

_CSV_COLUMNS = [name for name in Event.model_fields if name != "explanation"]
_BLANK_IS_ANY = BeforeValidator(lambda value: value or None)  # a form also sends the fields that were left empty
_DAY = "A date such as 2027-03-02, in the monitor's time zone."

Before = Annotated[
    int | None, Query(ge=0, le=LARGEST_ID, description="For the next page: the `id` of the last event of this one.")
]


def _search(
    fleet: TheFleet,
    machine: Annotated[str, Query(description="Only those of the machine with this name, even a removed one.")] = "",
    kind: Annotated[Kind | None, _BLANK_IS_ANY, Query(description="Only those of this kind.")] = None,
    since: Annotated[date | None, _BLANK_IS_ANY, Query(description=f"None that ended before this day. {_DAY}")] = None,
    until: Annotated[date | None, _BLANK_IS_ANY, Query(description=f"None that began after this day. {_DAY}")] = None,
    only_open: Annotated[bool, Query(alias="open", description="Only those that have not ended.")] = False,
) -> Search:
    number = search.machines(fleet.database).get(machine) if machine else None
    if machine and number is None:
        raise HTTPException(404, f"no machine is named {machine[:100]!r}")
    if since and until and since > until:
        raise HTTPException(422, f"the first day, {since}, is later than the last, {until}")
    return Search(
        machine=number,
        kind=kind,
        since=unix_seconds(datetime.combine(since, time.min)) if since else None,
        until=unix_seconds(datetime.combine(until, time.max)) if until else None,
        is_open=True if only_open else None,
    )


TheSearch = Annotated[Search, Depends(_search)]


@router.get("/api/events")
def list_events(fleet: TheFleet, wanted: TheSearch, limit: Limit = 100, before: Before = None) -> list[Event]:
    """By when they began, the newest first."""
    return search.find(fleet.database, wanted, limit, before)


@router.get("/api/events.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def export_events(fleet: TheFleet, wanted: TheSearch) -> Response:
    """All that match, the open ones first, with the fields of `/api/events` but `explanation`."""
    headers = {"content-disposition": 'attachment; filename="offkey-events.csv"'}
    return StreamingResponse(_csv(search.every(fleet.database, wanted)), media_type="text/csv", headers=headers)


def _csv(batches: Iterator[list[Event]]) -> Iterator[str]:
    yield f"\ufeff{','.join(_CSV_COLUMNS)}\r\n"  # without that mark, Excel does not read it as UTF-8
    for batch in batches:
        lines = io.StringIO()
        csv.writer(lines).writerows([_cell(getattr(event, name)) for name in _CSV_COLUMNS] for event in batch)
        yield lines.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.astimezone().isoformat(" ", "seconds")
    if isinstance(value, float):
        return round(value, 3)
    return as_text(value) if isinstance(value, str) else value


@router.get("/events", include_in_schema=False)
def events_page(request: Request, fleet: TheFleet, wanted: TheSearch, before: Before = None) -> Response:
    opened = [] if before else search.find(fleet.database, replace(wanted, is_open=True))
    ended = search.find(fleet.database, replace(wanted, is_open=False), ENDED_ON_PAGE + 1, before)
    filters = {name: request.query_params.get(name, "") for name in ("machine", "kind", "since", "until")}
    return plant_page(
        fleet,
        "events.html",
        opened=worst_first(opened),
        ended=ended[:ENDED_ON_PAGE],
        is_first=not before,
        has_older=len(ended) > ENDED_ON_PAGE,
        filters=filters,
        query=urlencode({name: value for name, value in filters.items() if value}),
        machines=search.machines(fleet.database),
        kinds=KINDS,
        zone=datetime.now().astimezone().tzname(),
    )
