"""The monitor's side of the plant: its servers and the readers of its signals, on one thread of their own."""

import asyncio
import logging
import threading
from collections.abc import Coroutine, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from offkey.monitor.config import Config
from offkey.monitor.listening import listening_socket
from offkey.monitor.plant.addresses import SIMULATED, Device, host_and_port
from offkey.monitor.plant.readers import Connect, Reader
from offkey.monitor.plant.readings import Snapshot
from offkey.monitor.plant.signals import Signal

_STALLED_AFTER = 30.0  # seconds without news of the machines, after which the servers vouch for none of them

log = logging.getLogger("offkey.monitor")


class Server(Protocol):
    host: str
    port: int

    async def start(self, snapshot: Snapshot) -> None: ...
    async def show(self, snapshot: Snapshot) -> None: ...
    async def stop(self) -> None: ...


class Plant:
    """The protocols' libraries are optional and slow to import, so each is imported once it is needed."""

    def __init__(self, config: Config) -> None:
        self.servers: dict[str, Server] = {}  # by the name of their protocol
        self._certificates = config.data_dir / "opcua"
        if config.opcua:
            from offkey.monitor.plant.opcua_server import OpcUaServer

            self.servers["OPC UA"] = OpcUaServer(config.opcua, self._certificates)
        if config.modbus:
            from offkey.monitor.plant.modbus_server import ModbusServer

            self.servers["Modbus"] = ModbusServer(config.modbus)
        for library in ("asyncua", "pymodbus"):  # they log each failed attempt, with a traceback
            logging.getLogger(library).setLevel(logging.CRITICAL)
        self._started: list[Server] = []
        self._readers: dict[Device, tuple[Reader, asyncio.Task[None]]] = {}
        self._watchdog: asyncio.Task[None] | None = None
        self._loop: asyncio.AbstractEventLoop | None = None

    def start(self, snapshot: Snapshot) -> None:
        """Return once the servers listen."""
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="plant", daemon=True)
        self._thread.start()
        for name, server in self.servers.items():
            with listening_socket(server.host, server.port) as trial:  # pymodbus does not say why it cannot listen
                server.port = trial.getsockname()[1]
            self._run(server.start(snapshot))
            self._started.append(server)
            log.info("Serving %s at %s", name, host_and_port(server.host, server.port))

    def show(self, snapshot: Snapshot) -> None:
        self._run(self._show(snapshot))

    def read(self, signals: Iterable[Signal]) -> None:
        """Keep these up to date from now on, and no others."""
        by_device: dict[Device, list[Signal]] = {}
        for signal in signals:
            if signal.address != SIMULATED:
                by_device.setdefault(signal.address.device, []).append(signal)
        self._run(self._read(by_device))

    def stop(self) -> None:
        if self._loop:
            self._run(self._stop())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
            self._loop = None

    def _run(self, work: Coroutine[Any, Any, None]) -> None:
        assert self._loop
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _show(self, snapshot: Snapshot) -> None:
        if self._watchdog:
            self._watchdog.cancel()
        for server in self._started:
            await server.show(snapshot)
        self._watchdog = asyncio.create_task(self._show_stall(snapshot))

    async def _show_stall(self, latest: Snapshot) -> None:
        await asyncio.sleep(_STALLED_AFTER)
        machines = [replace(each, quality="monitor_fault", score=None, level=None) for each in latest.machines]
        for server in self._started:
            await server.show(replace(latest, machines=machines, trouble="The monitor has stalled."))

    async def _read(self, by_device: dict[Device, list[Signal]]) -> None:
        for device in self._readers.keys() - by_device.keys():
            reader, task = self._readers.pop(device)
            reader.signals = ()
            task.cancel()
        for device, signals in by_device.items():
            if device not in self._readers:
                reader = Reader(device, _connector(device, self._certificates))
                self._readers[device] = reader, asyncio.create_task(reader.run())
            self._readers[device][0].signals = signals

    async def _stop(self) -> None:
        readers = [task for _, task in self._readers.values()]
        await self._read({})
        if readers:
            await asyncio.wait(readers, timeout=2)  # a PLC has few sessions, so each is given back
        for server in self._started:
            await server.stop()
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.wait(others, timeout=1)


def _connector(device: Device, certificates: Path) -> Connect:
    if device.protocol == "opc.tcp":
        from offkey.monitor.plant import opcua_client

        return partial(opcua_client.connect, certificates)
    if device.protocol == "modbus":
        from offkey.monitor.plant import modbus_client

        return modbus_client.connect
    from offkey.monitor.plant import mqtt_client

    return mqtt_client.connect
