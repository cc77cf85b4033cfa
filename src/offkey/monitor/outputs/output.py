"""What every output offers."""

from typing import Protocol

from offkey.errors import OffkeyError
from offkey.monitor.history.outbox import Addressee, Notice

UNTRUSTED = "its certificate is not trusted, or is for another name: see ca_file"


class Undelivered(OffkeyError):
    """The output did not confirm a notice. The message holds no password."""


class Unreachable(Undelivered):
    """The output is known to be down, so the failure says nothing about the notice."""


class Output(Addressee, Protocol):
    problem: str  # that it knows of without sending anything

    def send(self, notice: Notice) -> None: ...
