"""Trying a machine's model on several files that someone sent: what it will catch, and which units pass."""

from dataclasses import replace
from itertools import islice
from math import ceil
from typing import Annotated

from fastapi import APIRouter, File, HTTPException, Response, UploadFile
from fastapi.responses import HTMLResponse

from offkey.datasets.reading import Stretch
from offkey.datasets.recording import Recording
from offkey.model.rows import Row
from offkey.monitor.fleet import Fleet
from offkey.monitor.watch import Watch
from offkey.monitor.web.lookup import TheFleet, TheWatch
from offkey.monitor.web.receiving import one_at_a_time, received
from offkey.pictures.hearing import sensitivity_table
from offkey.pictures.pages import render
from offkey.reporting.files import FileResult, file_result, tally, worst_first
from offkey.text import readable
from offkey.tuning.measuring import measure, trial_count
from offkey.tuning.samples import unfit_for_probes

router = APIRouter(include_in_schema=False)

Several = Annotated[list[UploadFile], File(alias="file")]


@router.post("/machines/{name:path}/sensitivity")
def sensitivity_on_page(fleet: TheFleet, watch: TheWatch, files: Several) -> Response:
    healthy: list[Stretch] = []
    for file in files:
        with received(fleet, watch, file) as upload:
            judge, wanted = upload.judge, trial_count(upload.judge.model)
            stretches = (judge.named(each) for each in upload.stretches() if isinstance(each, Stretch))
            fit = (each for each in stretches if not unfit_for_probes(judge.model, each))
            healthy += list(islice(fit, ceil(wanted / len(files))))
        if len(healthy) >= wanted:
            break
    if not healthy:
        raise HTTPException(422, "none of this is normal sound that the model has not learned")
    with one_at_a_time():
        found = measure(judge.model, healthy)
    return HTMLResponse(sensitivity_table(found, audio=fleet.config.history.store_audio))


@router.post("/machines/{name:path}/units")
def units_on_page(fleet: TheFleet, watch: TheWatch, files: Several) -> Response:
    results = worst_first(_tested(fleet, watch, each) for each in files)
    return HTMLResponse(f"<h3>{tally(results)}</h3>{render('results.html', results=results, linked=())}")


def _tested(fleet: Fleet, watch: Watch, file: UploadFile) -> FileResult:
    """One file that cannot be read does not hold up the others."""
    name = readable(file.filename or "upload")
    try:
        with received(fleet, watch, file) as upload:
            judge = upload.judge
            recording = replace(watch.recording(str(upload.path)), machine=judge.name)
            rows = [replace(judge.score(each), machine=judge.name) for each in upload.stretches()]
            return replace(file_result(judge.model, recording, rows), file=name)
    except HTTPException as error:
        if error.status_code not in (413, 422) or not (current := watch.models.judge):
            raise
        row = Row(name, current.name, None, None, None, None, "error", error.detail)
        return file_result(current.model, Recording(name), [row])
