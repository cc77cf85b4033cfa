"""The API of what people do about events, and the page on which they choose what was normal."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Path, Request, Response
from pydantic import Field

from offkey.monitor.actions import going_back, handling, sounds, teaching
from offkey.monitor.actions.sounds import Group, SoundKind
from offkey.monitor.fleet import Fleet
from offkey.monitor.history import clips, events
from offkey.monitor.history.events import Entry, Event
from offkey.monitor.history.remarks import NOBODY, Name, Remark
from offkey.monitor.units import YEAR
from offkey.monitor.web.lookup import Duration, TheEvent, TheFleet, watch_named
from offkey.monitor.web.playing import MP3, playable
from offkey.monitor.web.rendering import plant_page

router = APIRouter(prefix="/api/events/{number}", tags=["events"])
page_router = APIRouter(include_in_schema=False)


class Shelf(Remark, frozen=True):
    duration: Duration = Field(le=YEAR, description="With its unit, and a year at most.")


class Closing(Remark, frozen=True):
    finding: Name = Field(default="", description="What was found, in a few words. Leave it out if that was nothing.")


class Choice(Remark, frozen=True):
    kinds: list[str] | None = Field(
        default=None,
        max_length=clips.FOR_EVENT,
        description="The `id` of each normal kind of sound. By default, the first.",
    )


def _acted(fleet: Fleet, event: Event, action: Callable[..., None], *arguments: Any, **options: Any) -> Event:
    action(watch_named(fleet, event.machine), event.id, *arguments, **options)
    return events.get(fleet.database, event.id) or event


def _groups(fleet: Fleet, event: Event) -> list[Group]:
    watch = watch_named(fleet, event.machine)
    return sounds.groups_in(watch, teaching.teachable(watch, event.id), event.id)


@router.get("/log")
def get_log(fleet: TheFleet, event: TheEvent) -> list[Entry]:
    """What has happened to it, and who did what, the oldest first."""
    return events.changes(fleet.database, event.id)


@router.post("/acknowledge")
def acknowledge(fleet: TheFleet, event: TheEvent, remark: Remark = NOBODY) -> Event:
    """Record that someone has seen it. It stays open until the sound is normal."""
    return _acted(fleet, event, handling.acknowledge, remark)


@router.post("/note")
def add_note(fleet: TheFleet, event: TheEvent, remark: Remark) -> Event:
    """Add to its log, and change nothing else."""
    return _acted(fleet, event, handling.add_note, remark)


@router.post("/shelve")
def shelve(fleet: TheFleet, event: TheEvent, shelf: Shelf) -> Event:
    """Put an open event aside, and send a reminder after `duration`. The shelf ends with the event."""
    return _acted(fleet, event, handling.shelve, shelf.duration, shelf)


@router.delete("/shelve")
def unshelve(fleet: TheFleet, event: TheEvent, remark: Remark = NOBODY) -> Event:
    """Take it off the shelf, and send its reminder now."""
    return _acted(fleet, event, handling.unshelve, remark)


@router.post("/close")
def close(fleet: TheFleet, event: TheEvent, closing: Closing = Closing()) -> Event:  # noqa: B008 (it is frozen)
    """Record what was found. That ends a warning or an alarm, and if its sound goes on, a new one is raised."""
    return _acted(fleet, event, handling.close, closing.finding, closing)


@router.get("/sounds")
def list_sounds(fleet: TheFleet, event: TheEvent) -> list[SoundKind]:
    """The kinds of sound in a warning or an alarm, in the order in which they appeared."""
    return sounds.shown(_groups(fleet, event))


@router.get("/sounds/{kind}/audio", response_class=Response, responses=MP3)
def play_sound(
    request: Request, fleet: TheFleet, event: TheEvent, kind: Annotated[str, Path(description="Its `id`.")]
) -> Response:
    """The strongest segment of that kind, as MP3 and loud enough to hear."""
    clip = sounds.named(_groups(fleet, event), kind).strongest
    stretch = clips.get(fleet.database, clip.id, event.machine) if fleet.config.history.store_audio else None
    return playable(request, watch_named(fleet, event.machine), stretch)


@router.post("/normal")
def mark_as_normal(fleet: TheFleet, event: TheEvent, choice: Choice = Choice()) -> Event:  # noqa: B008
    """Teach the model the chosen kinds of sound, or accept a shift. The event's log says how the check went.

    The event ends, unless its latest sound is of a kind that was not chosen.
    """
    return _acted(fleet, event, teaching.mark_normal, choice, choice.kinds, audio=fleet.config.history.store_audio)


@router.delete("/normal")
def undo_marking(fleet: TheFleet, event: TheEvent, remark: Remark = NOBODY) -> Event:
    """Go back to the model from before, and open the event again if marking ended it."""
    return _acted(fleet, event, going_back.undo_normal, remark)


@page_router.get("/events/{number}/normal")
def choice_page(fleet: TheFleet, event: TheEvent) -> Response:
    kinds = sounds.shown(_groups(fleet, event))
    return plant_page(fleet, "normal.html", event=event, kinds=kinds, can_play=fleet.config.history.store_audio)
