"""`offkey monitor`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from offkey.cli import options
from offkey.cli.output import note, write_table
from offkey.errors import UsageError
from offkey.outputs import check_output

if TYPE_CHECKING:
    from offkey.monitor.config import Config
    from offkey.monitor.replay import Replay

app = typer.Typer()


@app.command(epilog="Example: offkey monitor plant.toml")
def monitor(
    config: Annotated[Path, Argument(metavar="CONFIG", help="A TOML file that lists the machines.")],
    replay: Annotated[
        list[Path] | None,
        Option("--replay", metavar="PATH", help="Show which alarms these recordings would have raised, and exit."),
    ] = None,
    test_alarm: Annotated[bool, Option("--test-alarm", help="Send a test alarm to every output, and exit.")] = False,
    machine: options.MachineName = None,
    channel: options.ChannelChoice = None,
    input_rate: options.InputRate = None,
    form: options.TableFormat = None,
    output: options.TableFile = None,
) -> None:
    """Watch machines day and night, with alarms and a dashboard."""
    from offkey.monitor.extra import check_installed

    if replay and test_alarm:
        raise UsageError("give either --replay or --test-alarm")
    if not replay and (machine or channel or input_rate or form or output):
        raise UsageError("--machine, --channel, --input-rate, --format and -o go with --replay")
    if not replay:
        check_installed()

    from offkey.monitor.config_file import read_config

    settings = read_config(config)
    if replay:
        from offkey.monitor.replay import Replay

        played = Replay(settings, replay, machine, channel, input_rate)
        models = [each.model for each in settings.machines if each.model]
        check_output(output, "table", [config, *models, *replay, *(each.path for each in played.recordings)])
        _print_replay(played, form, output)
    elif test_alarm:
        _send_test_alarm(settings)
    else:
        from offkey.monitor.serve import run

        run(settings)


def _print_replay(replay: "Replay", form: options.Format | None, output: Path | None) -> None:
    from dataclasses import astuple, fields

    from offkey.model.summary import count, duration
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
