"""Which model a machine uses. Each change makes a new file in the data folder, so earlier ones can be used again."""

import hashlib
import secrets
import sqlite3
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Literal, TypeAlias

from pydantic import BaseModel, Field

from offkey.datasets.recording import Channel
from offkey.errors import OffkeyError, UsageError
from offkey.model.model import Model, load
from offkey.monitor.config import Machine
from offkey.monitor.history.database import Database
from offkey.monitor.history.remarks import Remark
from offkey.monitor.history.scores import as_time
from offkey.monitor.scratch import lightened
from offkey.text import readable

CONFIGURED = 0  # the id of the model that the configuration names

_REFINEMENTS_KEPT = 3  # a week makes about 30, each of which holds the one before

Reason: TypeAlias = Literal["configured", "learned", "refined", "marked_normal", "struck_out", "named_fault"]


class Version(BaseModel, frozen=True):
    id: int = Field(description="0 for the configured model.")
    made: datetime = Field(description="For the configured model, when its file was last changed.")
    reason: Reason = Field(description="What made it.")
    detail: str = Field(default="", description="What was learned, struck out or named.")
    event: int | None = Field(default=None, description="The event that it was made from.")
    parent: int = Field(default=CONFIGURED, description="The model that was in use when it was made; 0 also for none.")
    by: str = Field(default="", description="The name of whoever made it.")
    note: str = Field(default="", description="That came with the action.")
    file: str = Field(description="In `data_dir/models`, but for the configured model.")


def load_with_checksum(path: Path) -> tuple[Model, str]:
    model = load(path)
    with path.open("rb") as file:
        return model, hashlib.file_digest(file, "sha256").hexdigest()


def light_loader(data_dir: Path) -> Callable[[Path], tuple[Model, str]]:
    """It loads each file once, since machines may share a model."""

    @cache
    def loaded(path: Path) -> tuple[Model, str]:
        model, checksum = load_with_checksum(path)
        return lightened(model, data_dir), checksum

    return loaded


class Versions:
    """The configured model, if any, and the monitor's own after it. A new configured model starts a new line."""

    def __init__(self, settings: Machine, folder: Path, loader: Callable[[Path], tuple[Model, str]]) -> None:
        self._folder, self._settings = folder, settings
        self.configured: Model | None = None
        self._configured_version: list[Version] = []
        self.base = ""
        if settings.model and settings.model.exists():
            self.configured, self.base = loader(settings.model)
            made, file = datetime.fromtimestamp(settings.model.stat().st_mtime, UTC), readable(settings.model.name)
            self._configured_version = [Version(id=CONFIGURED, made=made, reason="configured", file=file)]
        elif settings.model and "learn_for" not in settings.model_fields_set:
            # A typing error must not make it learn a machine that may be faulty.
            raise UsageError(
                f"the model of {settings.name!r} does not exist: {settings.model}; "
                "correct the path, or remove `model` to have the monitor learn the machine"
            )

    def name_in(self, model: Model) -> str:
        """What the model calls this machine."""
        stated = self._settings.model_machine
        if len(model.machines) == 1 and not (stated and model is self.configured):
            return model.machines[0]
        wanted = (stated or self._settings.name).casefold()
        if name := next((each for each in model.machines if each.casefold() == wanted), None):
            return name
        raise UsageError(
            f"the model of {self._settings.name!r} has no machine {stated or self._settings.name!r}: "
            f"in its [[machines]] section, set model_machine to one of {', '.join(model.machines[:12])}"
        )

    def channels(self) -> tuple[Channel | None, int | None]:
        """The machine's and the room's: those of its settings, or else of its configured model."""
        settings = self._settings
        channel, room_channel = settings.channel, settings.room_channel
        if self.configured:
            trained = self.configured.machine(self.name_in(self.configured))
            channel = (trained.channel or None) if channel is None else channel
            room_channel = trained.room_channel if room_channel is None else room_channel
        if room_channel == (channel or 0):
            raise UsageError(
                f"channel {room_channel} cannot be both that of {settings.name!r} and that of its room: "
                "in its [[machines]] section, set channel and room_channel"
            )
        return channel, room_channel

    def column(self) -> Channel | None:
        """Of its tables, in the same way."""
        if self._settings.channel is None and self.configured:
            return self.configured.machine(self.name_in(self.configured)).column
        return self._settings.channel

    def _rows(self, database: Database) -> list[sqlite3.Row]:
        query = """SELECT models.* FROM models JOIN machines ON machines.id = machine
            WHERE name = ? AND base = ? ORDER BY models.id DESC"""
        return database.rows(query, self._settings.name, self.base)

    def listed(self, database: Database) -> list[Version]:
        """All that the machine could use, the newest first."""
        return [*map(_version, self._rows(database)), *self._configured_version]

    def lineage(self, database: Database, number: int | None = None) -> list[Version]:
        """Of the monitor's own: this model, or else the one in use, and then each that it was made from."""
        rows, line = self._rows(database), []
        if number is None:
            number = next((row["id"] for row in rows if row["undone"] is None), CONFIGURED)
        for row in rows:
            if row["id"] == number:
                line.append(_version(row))
                number = row["parent"]
        return line

    def file_in_use(self, database: Database) -> str | None:
        """None for the configured model. This also reads a history that is still at schema 1."""
        return next((row["file"] for row in self._rows(database) if row["undone"] is None), None)

    def choose(self, database: Database, machine: int, lineage: list[Version]) -> None:
        query = "UPDATE models SET undone = ? WHERE machine = ? AND base = ? AND undone IS NULL"
        database.change(query, time.time(), machine, self.base)
        for version in lineage:
            database.change("UPDATE models SET undone = NULL WHERE id = ?", version.id)

    def load(self, file: str | None) -> Model | None:
        """One of the monitor's own, or else the configured model."""
        try:
            return self.lightened(load(self._folder / file)) if file else self.configured
        except OffkeyError as error:
            raise OffkeyError(f"{error}; restore it, or give {self._settings.name!r} another model") from error

    def lightened(self, model: Model) -> Model:
        return lightened(model, self._folder.parent)

    def save(self, model: Model, machine: int) -> str:
        """Give the file's name, for `record`. Until then nothing refers to it."""
        name = f"{machine}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}.offkey"
        model.save(self._folder / name)
        return name

    def record(
        self,
        database: Database,
        machine: int,
        file: str,
        reason: Reason,
        remark: Remark,
        event: int | None,
        detail: str,
    ) -> None:
        parent = next((each.id for each in self.lineage(database)), CONFIGURED)
        origin = {"base": self.base, "parent": parent, "reason": reason, "event": event, "detail": detail}
        database.insert(
            "models", machine=machine, stored=time.time(), file=file, person=remark.by, note=remark.note, **origin
        )

    def prune(self, database: Database) -> None:
        """Delete all but the latest few of an unbroken row of refinements."""
        refinements = list(takewhile(lambda each: each.reason == "refined", self.lineage(database)))
        for old in refinements[_REFINEMENTS_KEPT:]:
            with database.transaction():
                database.change("UPDATE models SET parent = ? WHERE parent = ?", old.parent, old.id)
                database.change("DELETE FROM models WHERE id = ?", old.id)
            (self._folder / old.file).unlink(missing_ok=True)


def _version(row: sqlite3.Row) -> Version:
    return Version(**{**row, "made": as_time(row["stored"]), "by": row["person"]})
