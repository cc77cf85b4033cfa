"""Running the monitor and its dashboard until Ctrl-C or SIGTERM. SIGHUP reloads the configuration."""

import gc
import logging
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import uvicorn

from offkey.errors import OffkeyError
from offkey.monitor import changes
from offkey.monitor.address import address_for_links, own_address
from offkey.monitor.config import Config, Web
from offkey.monitor.fleet import Fleet, open_fleet
from offkey.monitor.listening import listening_socket
from offkey.monitor.web.access import own_token
from offkey.monitor.web.app import make_app
from offkey.text import count

_ENDING = (signal.SIGINT, signal.SIGTERM)
_RELOADING = () if sys.platform == "win32" else (signal.SIGHUP,)

log = logging.getLogger("offkey.monitor")


class _OneLine(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        """A file's name must not steer the terminal, or pass for a line of the log."""
        return "".join(each if each.isprintable() else " " for each in super().formatMessage(record))


def run(
    config: Config, start: Callable[[Fleet], None] = Fleet.start, read_again: Callable[[], Config] | None = None
) -> None:
    """`read_again` gives the configuration at SIGHUP, where it has a file."""
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    asked: list[int] = []  # not an Event, whose lock the interrupted thread may hold
    for each in (*_ENDING, *_RELOADING):
        signal.signal(each, lambda number, _: asked.append(number))
    gc.freeze()  # or each full collection would go through all that was imported, and hold up the pages
    with open_fleet(config) as fleet, serving(fleet) as address:
        start(fleet)
        if not config.web.token:
            log.info("To add machines, sign in with this link: %s/login?token=%s", address, own_token(config.data_dir))
        log.info("Watching %s. The dashboard is at %s", count(len(fleet.watches), "machine"), address)
        while not any(each in asked for each in _ENDING):
            if asked and asked[0] in _RELOADING:
                del asked[0]
                _reload(fleet, read_again, urlsplit(address).port or 0)
            fleet.workers.stopping.wait(0.2)
    log.info("Stopped.")


def _reload(fleet: Fleet, read_again: Callable[[], Config] | None, port: int) -> None:
    if read_again is None:
        log.info("There is no configuration file to read again.")
        return
    try:
        waiting = changes.reload(fleet, read_again())
    except (OffkeyError, OSError) as error:
        log.error("The configuration was not reloaded, and the monitor goes on as before: %s", error)
        return
    fleet.outbox.dashboard = address_for_links(fleet.config.web, port)
    if waiting:
        log.warning("A change of %s needs a restart.", " or ".join(waiting))
    log.info("Reloaded the configuration. Watching %s.", count(len(fleet.watches), "machine"))


@contextmanager
def serving(fleet: Fleet) -> Iterator[str]:
    """Give the dashboard's address."""
    web = fleet.config.web
    with _listener(web) as listener:
        port = listener.getsockname()[1]
        fleet.outbox.dashboard = address_for_links(web, port)
        # No access log: a token can be typed into an address.
        settings = uvicorn.Config(
            make_app(fleet), log_config=None, access_log=False, ws="none", lifespan="off", timeout_graceful_shutdown=3
        )
        server = uvicorn.Server(settings)
        # Outside the main thread uvicorn leaves signals alone. In it, it would raise them again before we had closed.
        thread = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
        thread.start()
        try:
            yield own_address(web, port)
        finally:
            server.should_exit = True
            thread.join(10)


def _listener(web: Web) -> socket.socket:
    listener = listening_socket(web.host, web.port)
    with suppress(OSError):  # connections inherit this; without it, each answer waits 40 ms for an acknowledgement
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
