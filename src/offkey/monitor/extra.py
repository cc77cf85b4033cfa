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


_PROTOCOLS = {"opc.tcp": ("OPC UA", "asyncua"), "modbus": ("Modbus", "pymodbus")}


def check_protocol(protocol: str) -> None:
    """While a configuration is read."""
    name, module = _PROTOCOLS.get(protocol, ("", ""))
    if module and not util.find_spec(module):
        raise ValueError(f'{name} needs more libraries: in offkey\'s folder, run pip install ".[monitor,plant]"')


def check_installed() -> None:
    if not all(map(util.find_spec, _MODULES)):
        raise OffkeyError('the monitor needs more libraries: in offkey\'s folder, run pip install ".[monitor]"')
