"""Where browsers find the dashboard."""

import socket

from offkey.monitor.config import Web


def own_address(web: Web, port: int) -> str:
    """That at which the monitor itself listens."""
    if web.host in ("0.0.0.0", "::"):
        return f"http://{socket.gethostname()}:{port}"
    return f"http://[{web.host}]:{port}" if ":" in web.host else f"http://{web.host}:{port}"


def address_for_links(web: Web, port: int) -> str | None:
    """None where the port is 0, and so is chosen only when the monitor starts."""
    return web.public_url or (own_address(web, port) if port else None)
