"""The JSON API."""

import io
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from scipy.io import wavfile

from offkey.monitor.history import clips, files, scores
from offkey.monitor.history.events import Event
from offkey.monitor.history.files import DamagedFile
from offkey.monitor.history.outbox import Notice
from offkey.monitor.history.scores import Score, StateChange, TrendPoint
from offkey.monitor.outputs.trial import NO_OUTPUTS
from offkey.monitor.overview import Overview
from offkey.monitor.web.lookup import Duration, Limit, TheEvent, TheFleet, TheWatch, unix_seconds

router = APIRouter(prefix="/api")


@router.get("/machines", tags=["machines"])
async def list_machines(fleet: TheFleet) -> list[Overview]:
    """The worst first."""
    return fleet.overviews()


@router.get("/machines/{name:path}/scores", tags=["machines"])
def list_scores(
    watch: TheWatch,
    limit: Limit = 1000,
    before: Annotated[datetime | None, Query(description="For the next page: the last score's `time`.")] = None,
) -> list[Score]:
    """The newest first."""
    return scores.latest(watch.database, watch.id, limit, unix_seconds(before) if before else None)


@router.get("/machines/{name:path}/trend", tags=["machines"])
def get_trend(
    watch: TheWatch,
    span: Annotated[Duration, Query(description="How far back it goes, with a unit.")],
    end: Annotated[datetime | None, Query(description="Where it ends; by default, at the latest sound.")] = None,
) -> list[TrendPoint]:
    """The running machine's scores, in about 360 steps."""
    return scores.trend(watch.database, watch.id, unix_seconds(end) if end else watch.status.time or 0, span)


@router.get("/machines/{name:path}/states", tags=["machines"])
def list_states(watch: TheWatch, limit: Limit = 100) -> list[StateChange]:
    """Each change of state, the newest first."""
    return scores.states(watch.database, watch.id, limit)


@router.get("/machines/{name:path}/damaged-files", tags=["machines"])
def list_damaged_files(watch: TheWatch, limit: Limit = 100) -> list[DamagedFile]:
    """The watched files of which all or part could not be read, the latest first."""
    return files.damaged(watch.database, watch.id, limit)


@router.get("/machines/{name:path}", tags=["machines"])  # after the others, since a name may hold a slash
async def get_machine(fleet: TheFleet, watch: TheWatch) -> Overview:
    """What it is doing now, and what is open."""
    return fleet.overview(watch.name)


@router.get("/events/{number}", tags=["events"])
def get_event(event: TheEvent) -> Event:
    """With its explanation, and what people have done about it."""
    return event


@router.get("/events/{number}/audio", tags=["events"], response_class=Response)
def get_audio(fleet: TheFleet, event: TheEvent) -> Response:
    """The segment that its card shows, as WAV."""
    stretch = clips.lead(fleet.database, event.id, event.machine) if fleet.config.history.store_audio else None
    if stretch is None:
        raise HTTPException(404, "no audio is kept for this event")
    wavfile.write(wav := io.BytesIO(), stretch.sample_rate, stretch.samples)
    return Response(wav.getvalue(), media_type="audio/wav")


@router.post("/test-alarm", tags=["monitor"], status_code=202)
def send_test_alarm(fleet: TheFleet) -> list[str]:
    """Queue a test notice for every output, and name them."""
    if not fleet.couriers:
        raise HTTPException(409, NO_OUTPUTS)
    fleet.outbox.post(Notice.test())
    return [courier.output.name for courier in fleet.couriers]
