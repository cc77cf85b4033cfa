"""The systems that a benchmark compares: a method, its recipe and its settings, such as `dptrans:paper:frames=64`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from offkey.errors import UsageError
from offkey.methods.base import Method
from offkey.methods.registry import METHODS, configure


@dataclass(frozen=True)
class System:
    name: str
    method: str
    recipe: str
    settings: dict[str, Any]

    def configured(self) -> Method:
        return configure(self.method, self.recipe, self.settings)


def parse_systems(methods: str | Iterable[str], recipe: str, settings: Mapping[str, Any]) -> list[System]:
    """Each of `settings` goes to the methods that have it. What follows a method's name overrules both."""
    names = methods.split(",") if isinstance(methods, str) else methods
    systems = [_system(name, recipe) for name in dict.fromkeys(name.strip().lower() for name in names) if name]
    if not systems:
        raise UsageError(f"name at least one method: {', '.join(METHODS)}")
    known = [type(system.configured()).model_fields for system in systems]
    unknown = {key: value for key, value in settings.items() if not any(key in fields for fields in known)}
    for index, (system, fields) in enumerate(zip(systems, known, strict=True)):
        shared = {key: value for key, value in settings.items() if key in fields}
        systems[index] = replace(system, settings=unknown | shared | system.settings)
        systems[index].configured()  # a wrong setting stops the benchmark before its first run
    return systems


def _system(name: str, recipe: str) -> System:
    method, *parts = (part.strip() for part in name.split(":"))
    settings = {}
    for part in parts:
        key, is_setting, value = part.partition("=")
        if is_setting:
            settings[key] = value
        else:
            recipe = part
    return System(name, method, recipe, settings)
