"""`offkey inspect`."""

from dataclasses import fields
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument

import offkey
from offkey.cli import options
from offkey.cli.output import write_table
from offkey.errors import UsageError
from offkey.outputs import check_output

app = typer.Typer()


@app.command(epilog="Example: offkey inspect recordings/today")
def inspect(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Recordings, folders, CSV manifests, or models.")],
    machine: options.MachineName = None,
    channel: options.ChannelChoice = None,
    input_rate: options.InputRate = None,
    form: options.TableFormat = None,
    output: options.TableFile = None,
) -> None:
    """Show what is in these recordings, or in this model."""
    from offkey.datasets.discover import find_recordings
    from offkey.model.file import is_model
    from offkey.model.inspection import Inspection, describe_model, inspect_recordings

    check_output(output, "table", paths)
    models = [path for path in paths if path.suffix == ".offkey" or is_model(path)]
    if models:
        if len(models) < len(paths):
            raise UsageError("inspect either recordings or models, not both at once")
        described = [{"model": str(path)} | row for path in models for row in describe_model(offkey.load(path))]
        write_table(list(described[0]), (list(row.values()) for row in described), form, output, sideways=True)
        return
    recordings = find_recordings(paths, machine=machine, channel=channel, input_rate=input_rate)
    check_output(output, "table", (each.path for each in recordings))
    columns, errors = [field.name for field in fields(Inspection)], []

    def cells(inspection: Inspection) -> tuple[Any, ...]:
        errors.append(inspection.error)
        return attrgetter(*columns)(inspection)

    write_table(columns, map(cells, inspect_recordings(recordings)), form, output)
    if any(errors):
        raise typer.Exit(1)
