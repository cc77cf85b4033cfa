"""Which model a machine uses. Each change makes a new file in the data folder, so every earlier one is kept."""

import hashlib
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from offkey.datasets.recording import Channel
from offkey.errors import OffkeyError, UsageError
from offkey.model.model import Model, load
from offkey.monitor.config import Machine
from offkey.monitor.history.database import Database


@dataclass(frozen=True)
class Version:
    id: int
    path: Path
    made: float
    event: int | None  # that was marked as normal; None for a model that was learned afresh


def load_with_checksum(path: Path) -> tuple[Model, str]:
    model = load(path)
    with path.open("rb") as file:
        return model, hashlib.file_digest(file, "sha256").hexdigest()


class Versions:
    """The configured model, if any, and the monitor's own after it. A new configured model starts a new line."""

    def __init__(self, settings: Machine, folder: Path, loader: Callable[[Path], tuple[Model, str]]) -> None:
        self._folder, self._settings = folder, settings
        self.configured: Model | None = None
        self.base = ""
        if settings.model and settings.model.exists():
            self.configured, self.base = loader(settings.model)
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

    def latest(self, database: Database) -> list[Version]:
        """Of the monitor's own: the one in use and the one before it."""
        rows = database.rows(
            """SELECT models.* FROM models JOIN machines ON machines.id = machine
            WHERE name = ? AND base = ? AND undone IS NULL ORDER BY models.id DESC LIMIT 2""",
            *(self._settings.name, self.base),
        )
        return [Version(row["id"], self._folder / row["file"], row["stored"], row["event"]) for row in rows]

    def load(self, versions: list[Version]) -> Model | None:
        """The first of these, or else the configured model."""
        try:
            return load(versions[0].path) if versions else self.configured
        except OffkeyError as error:
            raise OffkeyError(f"{error}; restore it, or give {self._settings.name!r} another model") from error

    def save(self, model: Model, machine: int) -> str:
        """Give the file's name, for `record`. Until then nothing refers to it."""
        name = f"{machine}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}.offkey"
        model.save(self._folder / name)
        return name

    def record(self, database: Database, machine: int, file: str, event: int | None = None) -> None:
        database.insert("models", machine=machine, stored=time.time(), base=self.base, file=file, event=event)
