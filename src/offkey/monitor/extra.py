"""Whether the libraries that only the monitor needs are installed."""

from importlib import util

from offkey.errors import OffkeyError

_MODULES = (
    "apprise",
    "fastapi",
    "fastapi_offline",
    "paho",
    "prometheus_client",
    "python_multipart",
    "requests",
    "uvicorn",
)


def check_installed() -> None:
    if not all(map(util.find_spec, _MODULES)):
        raise OffkeyError('the monitor needs more libraries: in offkey\'s folder, run pip install ".[monitor]"')
