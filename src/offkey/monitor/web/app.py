"""The web application."""

import mimetypes
from importlib import metadata

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from offkey.errors import OffkeyError
from offkey.monitor.fleet import Fleet
from offkey.monitor.history.database import HistoryError
from offkey.monitor.web import actions, api, event_lists, learning, login, machines, pages, plant, probes, upload
from offkey.monitor.web.access import Access
from offkey.monitor.web.guard import Guard
from offkey.monitor.web.rendering import page

# Python takes these from Windows's registry, where other programs leave wrong ones that browsers then refuse.
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".png": "image/png", ".svg": "image/svg+xml"}


class Problem(BaseModel):
    detail: str = Field(description="The cause, in one line.")


def make_app(fleet: Fleet) -> FastAPI:
    for suffix, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app: FastAPI = FastAPIOffline(
        title="offkey monitor",
        version=metadata.version("offkey"),
        redoc_url=None,
        responses={"4XX": {"model": Problem, "description": "The request is refused."}},
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.fleet, app.state.access = fleet, Access(fleet)
    documented = [Depends(HTTPBearer(auto_error=False))]  # `Guard` does the checking
    app.include_router(machines.api, dependencies=documented)
    app.include_router(learning.router, dependencies=documented)  # before `api`, where any path is a machine's name
    app.include_router(api.router, dependencies=documented)
    app.include_router(actions.router, dependencies=documented)
    app.include_router(event_lists.router, dependencies=documented)
    app.include_router(upload.router, dependencies=documented)
    app.include_router(probes.router, dependencies=documented)
    app.include_router(plant.api, dependencies=documented)
    app.include_router(plant.pages)
    app.include_router(pages.router)
    app.include_router(actions.page_router)
    app.include_router(machines.pages)
    app.include_router(login.router)
    app.mount("/static", StaticFiles(packages=[("offkey.monitor.web", "static")]))
    # An open page is fetched again and again, often by a phone. The quickest level is enough for that.
    app.add_middleware(GZipMiddleware, minimum_size=4000, compresslevel=1)
    app.add_middleware(Guard, access=app.state.access)
    for kind in (HTTPException, RequestValidationError, OffkeyError, OSError):
        app.add_exception_handler(kind, _one_line)
    return app


def _one_line(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, detail = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        status, detail = 422, f"{first['loc'][-1]}: {first['msg'].removeprefix('Value error, ')}"
    else:
        status, detail = 503 if isinstance(error, HistoryError | OSError) else 409, str(error)
    if "text/html" in request.headers.get("accept", "") and not request.scope["path"].startswith("/api/"):
        return page("problem.html", status, detail=detail)
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status)
