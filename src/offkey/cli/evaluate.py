"""`offkey evaluate`."""

from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path
from typing import Annotated

import typer

import offkey
from offkey.cli import options
from offkey.cli.options import Format
from offkey.cli.output import chosen_format, note, write_table
from offkey.outputs import check_output

app = typer.Typer()


@app.command(epilog="Example: offkey evaluate pump.offkey recordings/labelled")
def evaluate(
    model: options.ModelPath,
    paths: options.Paths,
    by_attributes: Annotated[
        bool, typer.Option("--by-attributes", help="Add a row for each of a machine's attributes.")
    ] = False,
    machine: options.MachineName = None,
    channel: options.ChannelChoice = None,
    input_rate: options.InputRate = None,
    form: options.TableFormat = None,
    output: options.TableFile = None,
) -> None:
    """Measure AUC, pAUC, precision, recall and false alarms on labelled recordings.

    Labels come from a manifest, DCASE names, or folders such as normal/ and faulty/.
    """
    from offkey.datasets.discover import find_recordings

    loaded, recordings = offkey.load(model), find_recordings(paths, input_rate=input_rate)
    check_output(output, "table", [model, *paths, *(each.path for each in recordings)])
    evaluation = offkey.evaluate(loaded, recordings, machine=machine, channel=channel, by_attributes=by_attributes)
    write_figures(evaluation.columns, [*evaluation.results, evaluation.mean], form, output)
    for line in (*evaluation.notes, *evaluation.unreadable):
        note(line)
    if evaluation.unreadable or evaluation.mean.auc is None:
        raise typer.Exit(1)


def write_figures(columns: Sequence[str], rows: Sequence[object], form: Format | None, output: Path | None) -> None:
    """In percent for people, and from 0 to 1 for programs."""
    from offkey.evaluation.tables import for_reading

    if chosen_format(form, output) == Format.table:
        write_table(*for_reading(columns, rows), Format.table, output)
    else:
        write_table(columns, map(attrgetter(*columns), rows), form, output)
