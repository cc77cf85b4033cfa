"""The plant's machines: those of the TOML file, with what was changed on the dashboard or through the API.

The monitor never writes the TOML file. It keeps the changes in `data_dir`, each with a digest of what the file said
then. Once the file says something else about that key, the file's is the later word, and the change is dropped.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, TypeAdapter, ValidationError

from offkey.errors import OffkeyError, UsageError
from offkey.files import write_private
from offkey.monitor.config import MAX_MACHINES, Config, Machine
from offkey.monitor.config_file import explained, read_machine

FILE_NAME = "machines.json"

Table = dict[str, Any]


class Edit(BaseModel, frozen=True, extra="forbid"):
    keys: Table = {}  # None takes a key back to its default
    removed: bool = False
    in_file: dict[str, str] = {}  # a digest of each value in the machine's section, if it had one

    def beside(self, section: Table) -> "Edit | None":
        """What still holds, now that the file has this section for the machine, or an empty one."""
        in_file = _digests(section)
        if in_file == self.in_file:
            return self
        if self.removed or not in_file or not self.in_file:
            return None
        keys = {key: value for key, value in self.keys.items() if in_file.get(key) == self.in_file.get(key)}
        return Edit(keys=keys, in_file=in_file) if keys else None


_EDITS = TypeAdapter(dict[str, Edit])


@dataclass(frozen=True)
class Roster:
    file: Config
    edits: dict[str, Edit]
    config: Config  # the file's, with the edits

    @classmethod
    def read(cls, file: Config) -> Self:
        path = file.data_dir / FILE_NAME
        try:
            stored = _EDITS.validate_json(path.read_bytes()) if path.exists() else {}
        except ValidationError:
            raise OffkeyError(f"{path} is damaged: restore it, or delete it to go by the configuration alone") from None
        machines = {each.name: each for each in file.machines}
        sections = {name: each.written for name, each in machines.items()}
        edits = {name: held for name, edit in stored.items() if (held := edit.beside(sections.get(name, {})))}
        for name, edit in edits.items():
            if edit.removed:
                machines.pop(name, None)
                continue
            with cls(file, edits, file).naming_edits(name):
                machines[name] = read_machine(overlaid(sections.get(name, {}), edit.keys), file.folder)
        try:
            return cls(file, edits, _with_machines(file, list(machines.values())) if edits else file)
        except UsageError as error:
            raise UsageError(f"with the machines in {path}: {error}") from None

    @contextmanager
    def naming_edits(self, name: str) -> Iterator[None]:
        """An error in a machine's settings must not send people to search the TOML file in vain."""
        try:
            yield
        except OffkeyError as error:
            if name not in self.edits:
                raise
            raise UsageError(f"{error}; {name!r} has settings in {self.file.data_dir / FILE_NAME}") from None

    def save(self) -> None:
        path = self.file.data_dir / FILE_NAME
        if self.edits:
            write_private(path, _EDITS.dump_json(self.edits, indent=1, exclude_defaults=True))
        else:
            path.unlink(missing_ok=True)

    def machine(self, name: str) -> Machine | None:
        return next((each for each in self.config.machines if each.name == name), None)

    def section(self, name: str) -> Table:
        """The machine's in the file, or an empty one."""
        return next((each.written for each in self.file.machines if each.name == name), {})

    def with_machine(self, machine: Machine) -> "Roster":
        """Added, or in the place of the one with its name."""
        section, table = self.section(machine.name), machine.written
        keys = {key: table.get(key) for key in table | section if table.get(key) != section.get(key)}
        machines = {each.name: each for each in self.config.machines} | {machine.name: machine}
        edit = Edit(keys=keys, in_file=_digests(section)) if keys else None
        return self._edited(machine.name, edit, list(machines.values()))

    def without(self, name: str) -> "Roster":
        section = self.section(name)
        edit = Edit(removed=True, in_file=_digests(section)) if section else None
        return self._edited(name, edit, [each for each in self.config.machines if each.name != name])

    def _edited(self, name: str, edit: Edit | None, machines: list[Machine]) -> "Roster":
        edits = {other: each for other, each in (self.edits | {name: edit}).items() if each}
        return Roster(self.file, edits, _with_machines(self.file, machines))


def overlaid(table: Table, keys: Table) -> Table:
    return {key: value for key, value in (table | keys).items() if value is not None}


def _with_machines(file: Config, machines: list[Machine]) -> Config:
    if len(machines) > MAX_MACHINES:
        raise UsageError(f"a monitor watches at most {MAX_MACHINES:,} machines")
    try:
        return file.changed(machines=machines)
    except ValidationError as error:
        raise UsageError(explained(error)) from None


def _digests(section: Table) -> dict[str, str]:
    """Not the values, which may hold passwords."""
    return {key: hashlib.sha256(ascii(str(value)).encode()).hexdigest()[:8] for key, value in section.items()}
