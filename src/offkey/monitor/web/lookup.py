"""What a request is about."""

from datetime import datetime
from typing import Annotated

from fastapi import Depends, HTTPException, Path, Query, Request
from pydantic import WithJsonSchema

from offkey.monitor.fleet import Fleet
from offkey.monitor.history import events
from offkey.monitor.history.events import Event
from offkey.monitor.units import Seconds
from offkey.monitor.watch import Watch

LARGEST_ID = 2**62

Duration = Annotated[Seconds, WithJsonSchema({"type": "string", "examples": ["8h"]})]
Limit = Annotated[int, Query(ge=1, le=10_000, description="The most that are given.")]


def unix_seconds(time: datetime) -> float:
    """A time without a zone counts as local."""
    if not 1971 <= time.year < 3000:
        raise HTTPException(422, "the time must lie between the years 1971 and 3000")
    return time.timestamp()


async def _fleet(request: Request) -> Fleet:
    fleet: Fleet = request.app.state.fleet
    return fleet


TheFleet = Annotated[Fleet, Depends(_fleet)]


def watch_named(fleet: Fleet, name: str) -> Watch:
    if name not in fleet.watches:
        raise HTTPException(404, f"no machine is named {name[:100]!r}")
    return fleet.watches[name]


async def _watch(fleet: TheFleet, name: Annotated[str, Path(description="The machine's name.")]) -> Watch:
    return watch_named(fleet, name)


def _event(
    fleet: TheFleet, number: Annotated[int, Path(ge=0, le=LARGEST_ID, description="The event's `id`.")]
) -> Event:
    if (event := events.get(fleet.database, number)) is None:
        raise HTTPException(404, f"there is no event {number}, or it has expired")
    return event


TheWatch = Annotated[Watch, Depends(_watch)]
TheEvent = Annotated[Event, Depends(_event)]
