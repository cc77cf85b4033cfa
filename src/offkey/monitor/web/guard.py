"""What every request must pass: a known Host, no foreign Origin, the token if there is one, and a size limit."""

import ipaddress
import re
import socket
from urllib.parse import quote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from offkey.monitor.config import Web
from offkey.monitor.web.access import Access
from offkey.monitor.web.visitor import Right, visitor

_UPLOADS = ("/score", "/verdict", "/sensitivity", "/units")
_SMALL_BODY = 10_000  # bytes, for all but uploads
_OPEN = ("/login", "/logout", "/healthz", "/static/report.css", "/static/dashboard.css", "/static/icon.svg")
_POLICY = "default-src 'self'; img-src 'self' data:; media-src 'self' data:; style-src 'self' 'unsafe-inline'"
_HEADERS = {"x-content-type-options": "nosniff", "x-frame-options": "DENY", "referrer-policy": "same-origin"}


def login_address(request: Request) -> str:
    """From where signing in leads back to this request's page."""
    query = request.scope["query_string"].decode("latin-1")
    target = quote(request.scope["path"]) + (query and f"?{query}")
    return f"/login?next={quote(target, safe='')}"


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    @property
    def _web(self) -> Web:
        return self._access.web

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS | {"cache-control": "no-cache"})
                # Swagger UI starts from a script within its page.
                scripts = "; script-src 'self' 'unsafe-inline'" if scope["path"] == "/docs" else ""
                headers["content-security-policy"] = _POLICY + scripts
            await send(message)

        request = Request(scope)
        visitor.set(self._access.visitor_of(request))
        await (self._refusal(request) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        headers, path = request.headers, request.scope["path"]
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not self._is_ours(_host(host)):
            return _refuse(400, "unknown host: add this name to allowed_hosts in [web]")
        foreign = origin is not None and origin.lower() not in (
            f"http://{host}",
            f"https://{host}",
            self._web.public_url,
        )
        # A link from a chat message may lead here, but another site's page may not fetch or send anything.
        visit = request.method == "GET" and headers.get("sec-fetch-mode") == "navigate"
        if foreign or (headers.get("sec-fetch-site") in ("cross-site", "same-site") and not visit):
            return _refuse(403, "requests from other sites are refused")
        right = visitor.get().right
        if path not in _OPEN and right == Right.LOOK and request.method not in ("GET", "HEAD"):
            return _refuse(403, "this token can only look")
        if path not in _OPEN and right == Right.NONE:
            if request.method == "GET" and "text/html" in headers.get("accept", "") and not path.startswith("/api/"):
                return RedirectResponse(login_address(request), 303)
            return _refuse(401, "send the token, as Authorization: Bearer TOKEN", {"www-authenticate": "Bearer"})
        if "transfer-encoding" in headers:  # with a stated length, the server itself reads no further
            return _refuse(411, "state the length of the body in Content-Length")
        limit = self._web.max_upload if path.endswith(_UPLOADS) else _SMALL_BODY
        if int(headers.get("content-length", 0)) > limit:
            return _refuse(413, f"the body is larger than the limit, {limit:,} bytes")
        return None

    def _known_hosts(self) -> set[str]:
        web = self._web
        hosts = {"localhost", web.host.lower(), *map(_host, web.allowed_hosts)}
        if web.public_url:
            hosts.add(urlsplit(web.public_url).hostname or "localhost")
        if not web.on_loopback:
            hosts |= {(own := socket.gethostname().lower()), f"{own}.local"}
        return hosts

    def _is_ours(self, host: str) -> bool:
        """Another site can point its own name at this computer, but cannot make a browser send a bare address."""
        try:
            return host in self._known_hosts() or ipaddress.ip_address(host).is_loopback or not self._web.on_loopback
        except ValueError:
            return False


def _host(host_and_port: str) -> str:
    match = re.fullmatch(r"(?:\[([\da-f:.]+)\]|([\w.-]+))(?::\d+)?", host_and_port)
    return match[1] or match[2] if match else host_and_port


def _refuse(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"detail": detail}, status, headers)
