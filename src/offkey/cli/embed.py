"""`offkey embed`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import offkey
from offkey.cli import options
from offkey.cli.output import note
from offkey.outputs import check_output
from offkey.text import count

app = typer.Typer()


@app.command(epilog="Example: offkey embed pump.offkey recordings/labelled -o pump.npz")
def embed(
    model: options.ModelPath,
    paths: options.Paths,
    output: Annotated[Path, Option("-o", "--output", metavar="FILE.npz", help="The file to write, for numpy.load.")],
    machine: options.MachineName = None,
    channel: options.ChannelChoice = None,
    input_rate: options.InputRate = None,
) -> None:
    """Write each segment's views, with its file, start, label, domain and attributes."""

    check_output(output, "file of embeddings", [model, *paths])
    found = offkey.load(model).embed(paths, machine=machine, channel=channel, input_rate=input_rate)
    found.save(output)
    for each in (*found.left_out, *found.unreadable):
        note(f"Left out {each}.")
    note(f"Saved {count(len(found), 'segment')} to {output}, with the views {', '.join(found.views)}.")
    if found.unreadable:
        raise typer.Exit(1)
