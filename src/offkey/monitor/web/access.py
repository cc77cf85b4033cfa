"""Who is asking: the tokens, and the browsers that have signed in with one."""

import hashlib
import hmac
import secrets
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError
from starlette.requests import Request

from offkey.files import write_private
from offkey.monitor.config import SHORTEST_TOKEN, Web
from offkey.monitor.fleet import Fleet
from offkey.monitor.units import DAY
from offkey.monitor.web.visitor import Right, Visitor

COOKIE = "offkey"
SESSION_SECONDS = 30 * DAY

_MOST_SESSIONS = 1000  # for each token
_SESSIONS = TypeAdapter(dict[int, dict[str, float]])


class Access:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet, self._lock = fleet, threading.Lock()
        self._path = fleet.config.data_dir / "sessions.json"
        self._own_token = own_token(fleet.config.data_dir)
        # For each right, when each session ends. They go by a digest under their token, and so end if that changes.
        self._sessions: dict[int, dict[str, float]] = {}
        with suppress(OSError, ValidationError):
            self._sessions = _SESSIONS.validate_json(self._path.read_bytes())

    @property
    def web(self) -> Web:
        return self._fleet.config.web

    def _tokens(self) -> dict[Right, str]:
        tokens = {Right.OPEN_SOURCES: self.web.token or self._own_token, Right.LOOK: self.web.view_token}
        return {right: token for right, token in tokens.items() if token}

    def visitor_of(self, request: Request) -> Visitor:
        kind, _, bearer = request.headers.get("authorization", "").partition(" ")
        by_token = self._right_by_token(bearer) if kind.lower() == "bearer" else Right.NONE
        by_session = self._right_by_session(request)
        return Visitor(by_token or by_session or (Right.NONE if self.web.token else Right.ACT), bool(by_session))

    def _right_by_token(self, given: str) -> Right:
        typed = given.strip().encode(errors="replace")
        matches = (right for right, token in self._tokens().items() if hmac.compare_digest(typed, token.encode()))
        return next(matches, Right.NONE)

    def _right_by_session(self, request: Request) -> Right:
        session = request.cookies.get(COOKIE, "")
        for right, token in self._tokens().items():
            if self._sessions.get(right, {}).get(_digest(token, session), 0.0) > time.time():
                return right
        return Right.NONE

    def sign_in(self, token: str) -> str | None:
        """Give the cookie's value, unless the token is wrong. Browsers send a host's cookies to every port on it."""
        if not (right := self._right_by_token(token)):
            return None
        session = secrets.token_urlsafe()
        with self._lock:
            earlier = dict(list(self._sessions.get(right, {}).items())[-_MOST_SESSIONS:])
            self._sessions[right] = earlier | {_digest(token.strip(), session): time.time() + SESSION_SECONDS}
            self._store()
        return session

    def sign_out(self, request: Request) -> None:
        """A copy of the cookie is worth nothing afterwards either."""
        if right := self._right_by_session(request):
            with self._lock:
                self._sessions[right].pop(_digest(self._tokens()[right], request.cookies[COOKIE]), None)
                self._store()

    def _store(self) -> None:
        with suppress(OSError):  # a full disk must not lock out the person who comes to see to it
            write_private(self._path, _SESSIONS.dump_json(self._sessions))


def _digest(token: str, session: str) -> str:
    return hmac.new(token.encode(), session.encode(errors="replace"), hashlib.sha256).hexdigest()


@cache
def own_token(data_dir: Path) -> str:
    """For a monitor whose configuration has none. It is kept, so that links and sessions outlive a restart."""
    path = data_dir / "token"
    with suppress(OSError, UnicodeError):
        if len(token := path.read_text("ascii").strip()) >= SHORTEST_TOKEN:
            return token
    token = secrets.token_urlsafe(24)
    with suppress(OSError):  # then it lasts for this run
        write_private(path, f"{token}\n".encode())
    return token
