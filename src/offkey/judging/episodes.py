"""What the tracker says: episodes, and their transitions."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from offkey.judging.clock import Place
from offkey.scoring.shift import Shift

# One episode of each topic can be open at a time.
Topic: TypeAlias = Literal["sound", "shift", "disturbance", "sensor", "stop", "mismatch", "operating_point"]
# How it is announced. `sound` is a warning or an alarm, and `shift` and `operating_point` warnings.
Severity: TypeAlias = Literal["alarm", "warning", "disturbed", "sensor_fault", "stopped", "mismatch"]
# Of a `sound` episode: anomalous scores, a shift that keeps growing, or one that leaves too much unexplained.
Grounds: TypeAlias = Literal["score", "growth", "remainder"]
Turn: TypeAlias = Literal["began", "escalated", "worsened", "ended"]
Direction: TypeAlias = Literal["rising", "steady", "fading"]


@dataclass(frozen=True, slots=True)
class Trend:
    direction: Direction
    since: Place


@dataclass(frozen=True, slots=True)
class Episode:
    topic: Topic
    kind: Severity
    began: Place  # its first sign. That of a warning can move later when it becomes an alarm, past stray flags
    raised: Place  # the row that made it certain
    latest: Place  # its latest sign
    ended: Place | None = None  # the row that closed it
    grounds: Grounds = "score"
    shift: Shift | None = None  # where it is about one


@dataclass(frozen=True, slots=True)
class Transition:
    change: Turn
    episode: Episode  # after the change
    text: str = ""  # what the tracker knows of the cause, in sentences; a segment's explanation can add to it


def ending(episode: Episode | None, place: Place) -> list[Transition]:
    return [Transition("ended", replace(episode, ended=place))] if episode else []


def sentence(words: str) -> str:
    return f"{words[:1].upper()}{words[1:]}." if words else ""
