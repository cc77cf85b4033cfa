"""Opening a port, with one clear line if that fails."""

import socket

from offkey.errors import OffkeyError


def listening_socket(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        remedy = "; choose a port above 1023" if isinstance(error, PermissionError) else ""
        raise OffkeyError(f"cannot listen on {host}, port {port}: {cause}{remedy}") from error
