"""Keeping one device's signals up to date, and connecting again whenever it is lost."""

import asyncio
import os
import socket
import ssl
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import TypeAlias

from offkey.monitor.plant.addresses import Device
from offkey.monitor.plant.signals import Signal
from offkey.monitor.workers import Backoff

# A protocol's part: a connection gives a function that reports to each of these signals, or raises if it is broken.
Poll: TypeAlias = Callable[[Sequence[Signal]], Awaitable[None]]
Connect: TypeAlias = Callable[[Device], AbstractAsyncContextManager[Poll]]

TIMEOUT = 3.0  # seconds for one answer
POLL_EVERY = 0.5

_LONGEST_PAUSE = 15.0  # between attempts to connect


class Lost(Exception):
    """A connection's failure, in words for the page."""


class Reader:
    def __init__(self, device: Device, connect: Connect) -> None:
        self.signals: Sequence[Signal] = ()  # replaced as machines come and go
        self._device, self._connect = device, connect

    async def run(self) -> None:
        """Until it has no signals left."""
        backoff = Backoff(_LONGEST_PAUSE)
        while self.signals:
            began = time.monotonic()
            try:
                async with self._connect(self._device) as poll:
                    while self.signals:
                        await poll(self.signals)
                        await asyncio.sleep(POLL_EVERY)
                    return
            except Exception as error:  # whatever it was, the machines are judged by sound until the next attempt
                problem = f"{self._device}: {_in_words(error)}"
            if time.monotonic() - began > _LONGEST_PAUSE:
                backoff.reset()
            retry = time.monotonic() + backoff.next()
            while self.signals and time.monotonic() < retry:
                for signal in self.signals:
                    signal.lose(problem)
                await asyncio.sleep(POLL_EVERY)


def _in_words(error: Exception) -> str:
    """Never with the text of an unforeseen error, which could quote a password."""
    if isinstance(error, Lost):
        return str(error)
    if isinstance(error, TimeoutError):
        return "it does not answer"
    if isinstance(error, socket.gaierror):
        return "no computer has this name"
    if isinstance(error, ssl.SSLError):
        return f"no secure connection: {getattr(error, 'verify_message', None) or error.reason}"
    if isinstance(error, OSError):
        return os.strerror(error.errno).lower() if error.errno else "the connection was lost"
    return f"its answer cannot be understood ({type(error).__name__}); check the port"
