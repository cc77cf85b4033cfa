"""Adding, changing, pausing and removing machines, and reloading the configuration, while the monitor runs."""

import hashlib
import logging
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from offkey.errors import OffkeyError, UsageError
from offkey.judging.tracker import Tracker
from offkey.model.model import Model
from offkey.monitor.config import Config, Machine
from offkey.monitor.config_file import read_machine
from offkey.monitor.fleet import Fleet
from offkey.monitor.history import events
from offkey.monitor.outputs.delivery import outputs_of
from offkey.monitor.reach import check_reach
from offkey.monitor.roster import Roster, Table, overlaid
from offkey.monitor.versions import Versions, light_loader
from offkey.monitor.watch import Watch

# What a reload takes over. The rest holds a port, a folder or a table, and waits for a restart.
_RELOADED = ("machines", "roots", "alarms", "history", "web", "mqtt", "notify")
_REMOVED = "It is no longer watched, since its machine was removed."

log = logging.getLogger("offkey.monitor")


def add(fleet: Fleet, table: Table) -> Watch:
    with fleet.changing:
        machine = proposed(fleet.config, {}, table)
        if taken := next((name for name in fleet.watches if name.casefold() == machine.name.casefold()), None):
            raise OffkeyError(f"there is already a machine named {taken!r}")
        _switch_to(fleet, fleet.roster.with_machine(machine), [machine])
        log.info("%s: added, with the source %s", machine.name, machine.shown_source)
        return fleet.watches[machine.name]


def change(fleet: Fleet, name: str, keys: Table) -> Watch:
    """A key whose value is None goes back to its default."""
    with fleet.changing:
        before = _settings_of(fleet, name)
        machine = proposed(fleet.config, before.written, keys)
        if machine.name != name:
            raise UsageError("name: a machine keeps its name, since its history goes by it")
        _switch_to(fleet, fleet.roster.with_machine(machine), [machine])
        if changed := [key for key in keys if getattr(before, key, None) != getattr(machine, key, None)]:
            pause = "paused" if machine.paused else "resumed"
            log.info("%s: %s", name, pause if changed == ["paused"] else f"changed {', '.join(changed)}")
        return fleet.watches[name]


def remove(fleet: Fleet, name: str) -> None:
    with fleet.changing:
        _settings_of(fleet, name)
        _switch_to(fleet, fleet.roster.without(name), [])
        log.info("%s: removed; its history is kept", name)


def proposed(config: Config, table: Table, keys: Table) -> Machine:
    """The machine that a request asks for. Its paths are checked first, so that it learns nothing of others."""
    check_reach(config, keys)
    if unknown := keys.keys() - Machine.model_fields.keys():
        keys = keys | dict.fromkeys(unknown, "")  # which are refused, even if they are null
    return read_machine(overlaid(table, keys), config.folder)


def _settings_of(fleet: Fleet, name: str) -> Machine:
    if (machine := fleet.roster.machine(name)) is None:
        raise OffkeyError(f"no machine is named {name!r}")
    return machine


def reload(fleet: Fleet, file: Config) -> list[str]:
    """Give the settings that changed and must wait for a restart. An error in the file changes nothing."""
    with fleet.changing:
        before = fleet.config
        file, waiting = _without_what_must_wait(before, file)
        roster = Roster.read(file)
        outputs = outputs_of(file) if (file.notify, file.mqtt) != (before.notify, before.mqtt) else None
        _switch_to(fleet, roster, roster.config.machines)
        if outputs is not None:
            fleet.send_to(outputs)
        return waiting


def _without_what_must_wait(before: Config, file: Config) -> tuple[Config, list[str]]:
    kept: dict[str, Any] = {key: value for key, value in before if key not in _RELOADED and value != getattr(file, key)}
    waiting = list(kept)
    if (file.web.host, file.web.port) != (before.web.host, before.web.port):
        kept["web"] = before.web  # all of it, or a move to loopback could take the token from the open port
        waiting.append("[web]")
    if file.history.store_audio != before.history.store_audio:
        kept["history"] = file.history.model_copy(update={"store_audio": before.history.store_audio})
        waiting.append("store_audio")
    return file.changed(**kept), waiting


@dataclass(frozen=True)
class _Prepared:
    settings: Machine
    versions: Versions
    latest: str | None
    model: Model | None


def _switch_to(fleet: Fleet, roster: Roster, candidates: Iterable[Machine]) -> None:
    """All that a wrong setting can make fail is done first. Of the machines that stay, only `candidates` change."""
    loader, prepared, kept = light_loader(roster.config.data_dir), [], []
    for settings in candidates:
        if (watch := fleet.watches.get(settings.name)) and _still_suits(watch, settings, roster.config):
            kept.append((watch, settings))
            continue
        versions = Versions(settings, roster.config.data_dir / "models", loader)
        versions.channels()
        latest = versions.file_in_use(fleet.database)
        if model := versions.load(latest):
            versions.name_in(model)
        prepared.append(_Prepared(settings, versions, latest, model))
    before = fleet.roster
    roster.save()
    try:
        for name in fleet.watches.keys() - {each.name for each in roster.config.machines}:
            _retire(fleet, fleet.watches[name])
        for each in prepared:
            _renew(fleet, roster.config, each)
        for watch, settings in kept:
            _keep(fleet, watch, settings)
    except OffkeyError:  # the history cannot be written
        before.save()
        raise
    fleet.roster = roster


def _still_suits(watch: Watch, settings: Machine, config: Config) -> bool:
    """Whether nothing that the watch was made from has changed. A pause needs no new one."""
    return (
        dict(watch.settings) | {"paused": settings.paused} == dict(settings)
        and watch.models.alarms == config.alarms_for(settings)
        and not _has_another_model(settings, watch.models.versions)
    )


def _has_another_model(settings: Machine, versions: Versions) -> bool:
    if not settings.model or not settings.model.is_file():
        return False
    with settings.model.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() != versions.base


def _renew(fleet: Fleet, config: Config, prepared: _Prepared) -> None:
    def new_watch(model: Model | None) -> Watch:
        return Watch(prepared.settings, config, fleet.database, fleet.outbox, versions, model)

    versions = prepared.versions
    if (old := fleet.watches.get(prepared.settings.name)) is None:
        watch = new_watch(prepared.model)
        watch.await_sound_afresh()  # it may have been removed long ago
        fleet.put(watch)
        return
    with old.lock:
        latest = versions.file_in_use(fleet.database)  # the old watch may have made a model since the preparation
        watch = new_watch(prepared.model if latest == prepared.latest else versions.load(latest))
        old.journal.close()
        fleet.put(watch)


def _keep(fleet: Fleet, watch: Watch, settings: Machine) -> None:
    with watch.lock:
        is_switched = watch.settings.paused != settings.paused
        watch.set_paused(settings.paused)
        watch.settings = settings
        if is_switched:
            fleet.put(watch)


def _retire(fleet: Fleet, watch: Watch) -> None:
    """Its open events end, since no sound can end them now."""
    with watch.lock:
        with watch.journal.changing() as status:
            for event in events.latest(fleet.database, watch.id, only_open=True):
                events.update(fleet.database, event.id, text=f"{event.text} {_REMOVED}")
                watch.journal.end(event.id, time.time())
            status.tracker, status.silence = Tracker(status.tracker.clock), ""
            status.set_aside = None
            if status.is_wearing:
                watch.refiner.abandon(status)
        watch.journal.close()
        fleet.remove(watch.name)
