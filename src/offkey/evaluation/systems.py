"""The systems that a benchmark compares: a method with its recipe, settings and back end, as `aithu:paper:c=16`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from offkey.errors import UsageError
from offkey.methods.base import Method
from offkey.methods.registry import METHODS, configure, setting_names
from offkey.model.backend_choice import check_backend
from offkey.scoring.backends import NEAREST_NEIGHBOURS, Backend, backend_name
from offkey.scoring.calibration import DISTANCE


@dataclass(frozen=True)
class System:
    name: str
    method: str
    recipe: str
    settings: dict[str, Any]
    backend: Backend = DISTANCE

    def configured(self) -> Method:
        return configure(self.method, self.recipe, self.settings)

    def front_end(self) -> str:
        """The same for systems that differ only in their back end."""
        return repr((self.method, self.recipe, sorted(self.settings.items())))

    def is_repeatable(self) -> bool:
        """Whether a result may be kept: we see no change in a user's code or files, or in another library."""
        return self.configured().is_repeatable() and self.backend in (DISTANCE, *NEAREST_NEIGHBOURS)


def parse_systems(
    methods: str | Iterable[str], recipe: str, settings: Mapping[str, Any], backends: Backend | None = None
) -> list[System]:
    """Each of `settings` and `backends` goes to the methods that take it. What follows a name overrules them."""
    names = methods.split(",") if isinstance(methods, str) else methods
    systems = list({each.name: each for each in (_system(name, recipe) for name in names if name.strip())}.values())
    if not systems:
        raise UsageError(f"name at least one method: {', '.join(METHODS)}")
    settings = dict(settings)
    stated = settings.pop("backend", DISTANCE)
    backends = _listed(stated if backends is None else backends)
    known = [setting_names(system.method, system.recipe) for system in systems]
    unknown = {key: value for key, value in settings.items() if not any(key in fields for fields in known)}
    for index, (system, fields) in enumerate(zip(systems, known, strict=True)):
        shared = {key: value for key, value in settings.items() if key in fields}
        systems[index] = replace(system, settings=unknown | shared | system.settings)
    # Wrong settings stop the benchmark here, before its first run.
    takes_backends = [system.configured().has_backend() for system in systems]
    combined = {}
    for system, takes in zip(systems, takes_backends, strict=True):
        if system.backend is not None:
            own = [system]
        elif takes or not any(takes_backends):
            own = [_named_with(system, backend) for backend in backends]
        else:
            own = [replace(system, backend=DISTANCE)]
        for each in own:
            check_backend(each.method, each.configured(), each.backend)
            combined[each.name] = each
    return list(combined.values())


def _listed(backends: Backend) -> list[Backend]:
    if isinstance(backends, str):
        backends = [name.strip() for name in backends.split(",") if name.strip()]
    if not (listed := list(backends) if isinstance(backends, list | tuple) else [backends]):
        raise UsageError("name at least one back end")
    return listed


def _named_with(system: System, backend: Backend) -> System:
    suffix = "" if backend == DISTANCE else f":backend={backend_name(backend)}"
    return replace(system, name=system.name + suffix, backend=backend)


def _system(name: str, recipe: str) -> System:
    """Only a setting's value keeps its capitals. The back end is None unless it is stated."""
    method, *parts = (part.strip() for part in name.split(":"))
    settings, words = {}, [method.lower()]
    for part in parts:
        key, is_setting, value = part.partition("=")
        words.append(f"{key.lower()}{is_setting}{value}")
        if is_setting:
            settings[key.lower()] = value
        else:
            recipe = part.lower()
    backend = settings.pop("backend", None)
    return System(":".join(words), method.lower(), recipe, settings, backend)
