"""Signing in and out."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from offkey.monitor.web.access import COOKIE, SESSION_SECONDS, Access
from offkey.monitor.web.rendering import page

router = APIRouter(include_in_schema=False)

Target = Annotated[str, Query(alias="next")]


@router.get("/login")
def login_page(request: Request, token: str | None = None, target: Target = "/") -> Response:
    """With a token, this is the link that the monitor prints."""
    return _form(request, wrong=False) if token is None else sign_in(request, token, target)


@router.post("/login")
def sign_in(request: Request, token: Annotated[str, Form()] = "", target: Target = "/") -> Response:
    access: Access = request.app.state.access
    if (session := access.sign_in(token)) is None:
        return _form(request, wrong=True)
    response = RedirectResponse(target if re.match(r"/[a-z]", target) else "/", 303)
    secure = request.headers.get("origin", "").startswith("https:") or request.url.scheme == "https"
    response.set_cookie(COOKIE, session, max_age=SESSION_SECONDS, httponly=True, samesite="lax", secure=secure)
    return response


@router.post("/logout")
def sign_out(request: Request) -> Response:
    access: Access = request.app.state.access
    access.sign_out(request)
    response = RedirectResponse("/login" if access.web.token else "/", 303)
    response.delete_cookie(COOKIE)
    return response


def _form(request: Request, *, wrong: bool) -> Response:
    return page("login.html", 401 if wrong else 200, wrong=wrong, configured=bool(request.app.state.access.web.token))
