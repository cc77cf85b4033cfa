"""Who did something and why; and the log of what was done to a machine's learning and models."""

import re
import time
from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, StringConstraints

from offkey.monitor.history.database import Database


def _one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text).strip()


Name = Annotated[str, StringConstraints(max_length=100), AfterValidator(_one_line)]
Note = Annotated[str, StringConstraints(max_length=1000), AfterValidator(_one_line)]


class Remark(BaseModel, frozen=True, extra="forbid"):
    by: Name = Field(default="", description="The name of whoever acts.")
    note: Note = Field(default="", description="Anything that the next reader should know.")


NOBODY = Remark()


class Deed(BaseModel):
    """A line of a machine's log."""

    time: datetime = Field(description="By the monitor's clock.")
    text: str = Field(description="What was done.")
    by: str = Field(description="Empty if no name was given, or if the monitor did it.")
    note: str = Field(description="That came with the action.")


def log(database: Database, machine: int, text: str, remark: Remark = NOBODY) -> None:
    database.insert("deeds", machine=machine, stored=time.time(), text=text, person=remark.by, note=remark.note)


def deeds(database: Database, machine: int, limit: int) -> list[Deed]:
    """The newest first."""
    query = "SELECT stored, text, person, note FROM deeds WHERE machine = ? ORDER BY rowid DESC LIMIT ?"
    return [
        Deed(time=datetime.fromtimestamp(stored, UTC), text=text, by=person, note=note)
        for stored, text, person, note in database.rows(query, machine, limit)
    ]
