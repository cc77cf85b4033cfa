"""`offkey sensitivity` and `offkey tune`."""

import re
from collections.abc import Iterator
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import offkey
from offkey.cli import options
from offkey.cli.learn import NewModel, parse_share, save
from offkey.cli.output import chosen_format, note, show, write_table
from offkey.outputs import check_output

if TYPE_CHECKING:
    from offkey.tuning.limits import Sensitivity

app = typer.Typer()

_COLUMNS = ("machine", "change", "band", "low_hz", "high_hz", "limit", "unit")
_EXCUSED = (("louder", "dB"), ("quieter", "dB"), ("faster", "%"), ("slower", "%"))


@app.command(epilog="Example: offkey sensitivity pump.offkey recordings/more-healthy --examples faintest")
def sensitivity(
    model: options.ModelPath,
    paths: options.Paths,
    examples: Annotated[
        Path | None, Option(metavar="DIR", help="Write the faintest caught faults here, as sound to listen to.")
    ] = None,
    machine: options.MachineName = None,
    channel: options.ChannelChoice = None,
    input_rate: options.InputRate = None,
    form: options.TableFormat = None,
    output: options.TableFile = None,
) -> None:
    """Say how faint a fault the model will catch.

    It adds tones, hiss and impacts to healthy recordings, which the model must not have learned.
    """
    loaded = offkey.load(model)
    check_output(output, "table", [model, *paths])
    if examples:
        check_output(examples / "healthy.wav", "sound")
    found = offkey.sensitivity(loaded, paths, machine=machine, channel=channel, input_rate=input_rate).values()
    if output is None and chosen_format(form, output) == options.Format.table:
        show("\n\n".join(map(str, found)))
    else:
        write_table(_COLUMNS, (row for each in found for row in _rows(each)), form, output)
        note("\n".join(f"{each.machine}: {' '.join(each.sentences)}" for each in found))
    for each in found:
        if examples:
            folder = examples / re.sub(r"[^\w-]", "_", each.machine) if len(found) > 1 else examples
            note(f"Wrote {len(each.write_examples(folder))} examples to {folder}")
        for finding in each.unreadable:
            note(f"Could not read {finding}")
    if any(each.unreadable for each in found):
        raise typer.Exit(1)


def _rows(found: "Sensitivity") -> Iterator[tuple[Any, ...]]:
    for fault in found.faults:
        yield found.machine, fault.kind, *astuple(fault.band), fault.decibels, "dB"
    if found.excused:
        for (change, unit), limit in zip(_EXCUSED, astuple(found.excused), strict=True):
            yield found.machine, change, None, None, None, limit, unit


@app.command(epilog="Example: offkey tune pump.offkey known/healthy known/faulty -o pump-tuned.offkey")
def tune(
    model: options.ModelPath,
    output: NewModel,
    paths: Annotated[
        list[Path] | None, Argument(metavar="[PATH...]", help="Labelled recordings, folders or CSV manifests.")
    ] = None,
    false_alarm_rate: Annotated[
        str | None, Option(metavar="RATE", help="Set the thresholds by this rate, as 0.001 or 0.1%, not by examples.")
    ] = None,
    sensitivity: Annotated[bool, Option(help="Measure the sensitivity that is lost or gained.")] = True,
    machine: options.MachineName = None,
    channel: options.ChannelChoice = None,
    input_rate: options.InputRate = None,
) -> None:
    """Set thresholds between healthy and faulty recordings, and keep the faults' names.

    A fault's name is its folder's, as in `faulty/worn bearing`, or that in a manifest's `fault` column.
    """
    loaded = offkey.load(model)
    check_output(output, "model")
    rate = None if false_alarm_rate is None else parse_share(false_alarm_rate)
    tuned = offkey.tune(
        loaded,
        paths or None,
        false_alarm_rate=rate,
        sensitivity=sensitivity,
        machine=machine,
        channel=channel,
        input_rate=input_rate,
    )
    save(tuned, output)
