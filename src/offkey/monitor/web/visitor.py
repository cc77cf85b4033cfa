"""What the sender of the request at hand may do."""

from contextvars import ContextVar
from dataclasses import dataclass
from enum import IntEnum


class Right(IntEnum):
    """Each includes those before it."""

    NONE = 0
    LOOK = 1
    ACT = 2
    OPEN_SOURCES = 3


@dataclass(frozen=True)
class Visitor:
    right: Right
    signed_in: bool  # with a browser's session

    @property
    def only_looks(self) -> bool:
        return self.right < Right.ACT

    @property
    def may_open_sources(self) -> bool:
        return self.right >= Right.OPEN_SOURCES


visitor: ContextVar[Visitor] = ContextVar("visitor")  # set by the guard
