"""`offkey monitor`."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from offkey.cli import options
from offkey.cli.output import note, write_table
from offkey.errors import UsageError
from offkey.outputs import check_output
from offkey.text import count, duration

if TYPE_CHECKING:
    from offkey.monitor.backup import Contents
    from offkey.monitor.config import Config
    from offkey.monitor.replay import Replay

app = typer.Typer()


@app.command(epilog="Example: offkey monitor plant.toml")
def monitor(
    config: Annotated[
        Path | None,
        Argument(metavar="[CONFIG]", help="A TOML file. Without one, the plant is kept in the current folder."),
    ] = None,
    replay: Annotated[
        list[Path] | None,
        Option("--replay", metavar="PATH", help="Show which alarms these recordings would have raised, and exit."),
    ] = None,
    test_alarm: Annotated[bool, Option("--test-alarm", help="Send a test alarm to every output, and exit.")] = False,
    backup: Annotated[
        Path | None,
        Option("--backup", metavar="FILE", help="Copy the history and models to FILE, also while it runs, and exit."),
    ] = None,
    restore: Annotated[
        Path | None, Option("--restore", metavar="FILE", help="Bring back a backup while it is stopped, and exit.")
    ] = None,
    port: Annotated[
        int | None,
        Option("--port", metavar="N", min=0, max=65535, help="The dashboard's, in place of CONFIG's."),
    ] = None,
    machine: options.MachineName = None,
    channel: options.ChannelChoice = None,
    input_rate: options.InputRate = None,
    form: options.TableFormat = None,
    output: options.TableFile = None,
) -> None:
    """Watch machines day and night, with alarms and a dashboard."""
    from offkey.monitor.extra import check_installed

    if sum(map(bool, (replay, test_alarm, backup, restore))) > 1:
        raise UsageError("give either --replay, --test-alarm, --backup or --restore")
    if not replay and (machine or channel or input_rate or form or output):
        raise UsageError("--machine, --channel, --input-rate, --format and -o go with --replay")
    if not replay:
        check_installed()

    settings = _read(config, port)
    if replay:
        from offkey.monitor.replay import Replay
        from offkey.monitor.roster import Roster

        settings = Roster.read(settings).config
        if not settings.machines:
            raise UsageError("there is no machine to replay them for: add one first")
        played = Replay(settings, replay, machine, channel, input_rate)
        models = [each.model for each in settings.machines if each.model]
        check_output(
            output, "table", [*filter(None, [config]), *models, *replay, *(each.path for each in played.recordings)]
        )
        _print_replay(played, form, output)
    elif test_alarm:
        _send_test_alarm(settings)
    elif backup:
        _back_up(settings, backup)
    elif restore:
        _restore(settings, restore)
    else:
        from offkey.monitor.serve import run

        run(settings, read_again=partial(_read, config, port) if config else None)


def _read(path: Path | None, port: int | None) -> "Config":
    from offkey.monitor.config_file import default_config, read_config

    config = read_config(path) if path else default_config()
    return config if port is None else config.changed(web=config.web.model_copy(update={"port": port}))


def _held(contents: "Contents") -> str:

    return f"{count(contents.scores, 'score')}, {count(contents.events, 'event')} and {count(contents.models, 'model')}"


def _back_up(config: "Config", path: Path) -> None:
    from offkey.monitor.backup import back_up

    note(f"Backed up {_held(back_up(config, path))} to {path}.")


def _restore(config: "Config", path: Path) -> None:
    from offkey.monitor.backup import restore

    restored = restore(config, path)
    note(f"Restored {_held(restored.contents)}, as they were on {restored.contents.made:%Y-%m-%d at %H:%M %z}.")
    if restored.set_aside:
        note(f"What was there before is now in {restored.set_aside}.")
    for model in restored.models_back:
        note(f"Brought back the missing model {model}.")
    for model, copy in restored.models_differing:
        note(f"{model} has changed since the backup, and is left as it is. The backup's is {copy}.")


def _print_replay(replay: "Replay", form: options.Format | None, output: Path | None) -> None:
    from dataclasses import astuple, fields

    from offkey.monitor.replay import Change

    raised: Counter[str] = Counter()

    def rows() -> Iterator[tuple[Any, ...]]:
        for change in replay:
            raised[change.state] += change.change in ("began", "escalated")
            raised["warning"] -= change.change == "escalated"  # it stays one event
            yield astuple(change)

    write_table([field.name for field in fields(Change)], rows(), form, output)
    learning = f", of which {duration(replay.seconds_learning)} went into learning" if replay.seconds_learning else ""
    totals = f"{count(raised['alarm'], 'alarm')} and {count(raised['warning'], 'warning')}"
    note(f"{totals} in {duration(replay.seconds)} of sound{learning}.")
    if replay.unreadable:
        note(f"Could not read {count(replay.unreadable, 'file')}.")
        raise typer.Exit(1)


def _send_test_alarm(config: "Config") -> None:
    from offkey.monitor.outputs.trial import send_test_alarm

    failed = False
    for name, problem in send_test_alarm(config):
        note(f"{name}: {problem or 'delivered'}")
        failed |= bool(problem)
    if failed:
        raise typer.Exit(1)
