"""Adding, changing and removing machines: the API, and the form that uses it."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from fastapi import APIRouter, Body, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from offkey.errors import UsageError
from offkey.monitor import changes
from offkey.monitor.config import Machine, plainly_spelt
from offkey.monitor.overview import Overview
from offkey.monitor.reach import OPENING_KEYS, really_changed, shown
from offkey.monitor.roster import Table
from offkey.monitor.sources.trying import Trial, try_source
from offkey.monitor.web.guard import login_address
from offkey.monitor.web.lookup import TheFleet, TheWatch
from offkey.monitor.web.machine_form import described_keys, groups
from offkey.monitor.web.rendering import page
from offkey.monitor.web.visitor import visitor

api = APIRouter(prefix="/api", tags=["machines"])
pages = APIRouter(include_in_schema=False)

Keys = Annotated[
    dict[str, Any],
    Body(
        description="The keys of a [[machines]] section.",
        json_schema_extra={"properties": described_keys()},
        examples=[{"name": "pump-1", "source": "incoming/pump-1", "learn_for": "1h"}],
    ),
]

_TRIALS = threading.BoundedSemaphore(4)  # each holds one of the server's threads for seconds


@contextmanager
def _refusing_wrong_settings() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise HTTPException(422, str(error)) from None


def _plain(keys: Table) -> Table:
    try:
        json.dumps(keys, ensure_ascii=False).encode()  # JSON can hold half of a character
        return plainly_spelt(keys)
    except ValueError as error:
        raise HTTPException(422, "it holds broken text" if isinstance(error, UnicodeError) else str(error)) from None


def _need_token() -> None:
    if not visitor.get().may_open_sources:
        detail = "trying or setting a source needs the token: sign in, or send Authorization: Bearer TOKEN"
        raise HTTPException(401, detail, {"www-authenticate": "Bearer"})


@api.post("/machines", status_code=201)
def add_machine(fleet: TheFleet, keys: Keys) -> Overview:
    """Watch one more machine. It needs the token. Paths must lie under the configuration's folder or its `roots`."""
    _need_token()
    with _refusing_wrong_settings():
        return fleet.overview_of(changes.add(fleet, _plain(keys)))


@api.get("/machines/{name:path}/settings")
def get_settings(watch: TheWatch) -> dict[str, Any]:
    """The keys that are set, as they were typed. Of an address it shows only the scheme and host."""
    return shown(watch.settings)


@api.patch("/machines/{name:path}")
def change_machine(fleet: TheFleet, watch: TheWatch, keys: Keys) -> Overview:
    """Change these keys; null gives the default, and `paused` pauses. A new file or address needs the token."""
    keys = _plain(keys)
    if keys.keys() & OPENING_KEYS:
        _need_token()
    with _refusing_wrong_settings():
        return fleet.overview_of(changes.change(fleet, watch.name, really_changed(watch.settings, keys)))


@api.delete("/machines/{name:path}", status_code=204)
def remove_machine(fleet: TheFleet, watch: TheWatch) -> None:
    """Its open events end. Its history and models stay, and are its own again if it is added under the same name."""
    changes.remove(fleet, watch.name)


@api.post("/try-source")
def try_a_source(fleet: TheFleet, keys: Keys) -> Trial:
    """Listen for 3 s, and store nothing. It needs the token. With a machine's `name`, its keys fill in for the rest."""
    _need_token()
    keys = _plain(keys)
    known = fleet.roster.machine(str(keys.pop("name", "")))
    with _refusing_wrong_settings():
        table, keys = (known.written, really_changed(known, keys)) if known else ({"name": "trial"}, keys)
        machine = changes.proposed(fleet.config, table, keys)
    if not _TRIALS.acquire(blocking=False):
        raise HTTPException(429, "other sources are being tried: wait a few seconds")
    try:
        return try_source(machine, fleet.inputs.stream_of(machine))
    finally:
        _TRIALS.release()


@pages.get("/add")
def adding_page(request: Request, fleet: TheFleet) -> Response:
    if not visitor.get().may_open_sources:
        return RedirectResponse(login_address(request), 303)
    return _form(fleet, None)


@pages.get("/settings/{name:path}")
def settings_page(fleet: TheFleet, watch: TheWatch) -> Response:
    return _form(fleet, watch.settings)


def _form(fleet: TheFleet, machine: Machine | None) -> Response:
    return page(
        "settings.html",
        troubles=list(fleet.troubles().values()),
        machine=machine,
        groups=groups(fleet.config, machine),
        roots=[fleet.config.folder, *fleet.config.roots],
        in_file=bool(machine and fleet.roster.section(machine.name)),
    )
