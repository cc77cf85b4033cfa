"""`offkey train` and `offkey update`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import offkey
from offkey.cli import options
from offkey.cli.options import Device, Recipe, Units
from offkey.cli.output import note
from offkey.errors import UsageError
from offkey.outputs import check_output

if TYPE_CHECKING:
    from offkey.model.model import Model

app = typer.Typer()

NewModel = Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The model file to write.")]
StoppedBelow = Annotated[
    str | None,
    Option(
        "--stopped-below",
        metavar="DB|never",
        help="Quieter sound is the machine standing still, and louder sound is running. Default: as the sound shows.",
    ),
]


class Backend(StrEnum):
    """Those that a model file can hold."""

    distance = "distance"
    cosine = "cosine"
    bandwise = "bandwise"


@app.command(epilog="Example: offkey train recordings/healthy -o pump.offkey")
def train(
    paths: options.Paths,
    output: NewModel,
    method: Annotated[
        str,
        Option(metavar="NAME", help="profile, dptrans, aithu, autoencoder, mobilenetv2, ensemble, pretrained; or A+B."),
    ] = "profile",
    recipe: options.RecipeChoice = Recipe.tuned,
    settings: options.Settings = None,
    backend: Annotated[Backend, Option(case_sensitive=False, help="How views become a score.")] = Backend.distance,
    seed: Annotated[int, Option(help="On the CPU, the same seed gives the same network.")] = 0,
    device: options.DeviceChoice = Device.auto,
    by_folder: Annotated[bool, Option("--by-folder", help="Each sub-folder is one machine.")] = False,
    units: Annotated[
        Units,
        Option(case_sensitive=False, help="What one unit is, where new units of a product will be tested."),
    ] = Units.auto,
    segment: Annotated[
        float | None,
        Option(metavar="SECONDS", help="What gets one score. Default: 10, or the clips' length if under 15."),
    ] = None,
    sample_rate: Annotated[
        int | None, Option(metavar="HZ", help="Default: the highest that most recordings have, up to 32000.")
    ] = None,
    false_alarm_rate: Annotated[
        str | None,
        Option(metavar="RATE", help="The share of normal segments to flag, as 0.01 or 1%. Default: 1%; paper 10%."),
    ] = None,
    strict: Annotated[
        bool, Option("--strict", help="Excuse no change of level, tone or speed, as on a test bench.")
    ] = False,
    room_channel: options.RoomChannel = None,
    band: Annotated[
        str | None, Option(metavar="LOW-HIGH", help="Listen only between these frequencies, in Hz.")
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="LOW-HIGH", help="Do not listen between these, in Hz. May be repeated.")
    ] = None,
    stopped_below: StoppedBelow = None,
    machine: options.MachineName = None,
    channel: options.ChannelChoice = None,
    input_rate: options.InputRate = None,
) -> None:
    """Learn the normal sound of one or more machines."""
    check_output(output, "model")
    model = offkey.train(
        paths,
        method.lower(),
        recipe=recipe.value,
        settings=options.parse_settings(settings),
        backend=backend.value,
        seed=seed,
        device=device.value,
        by_folder=by_folder,
        units=units.value,
        segment=segment,
        sample_rate=sample_rate,
        false_alarm_rate=None if false_alarm_rate is None else parse_share(false_alarm_rate),
        machine=machine,
        channel=channel,
        input_rate=input_rate,
        strict=strict,
        room_channel=room_channel,
        band=band,
        ignore=ignore or (),
        stopped_below=stopped_below,
    )
    save(model, output)


@app.command(epilog="Example: offkey update pump.offkey recordings/new-speed -o pump-2.offkey")
def update(
    model: options.ModelPath,
    paths: options.Paths,
    output: NewModel,
    overwrite: Annotated[bool, Option("--overwrite", help="Allow -o to be MODEL itself.")] = False,
    stopped_below: StoppedBelow = None,
    machine: options.MachineName = None,
    channel: options.ChannelChoice = None,
    input_rate: options.InputRate = None,
) -> None:
    """Teach a model that these recordings are normal too.

    Use it after a change of speed, load or microphone position, or with --machine to add a machine.
    """
    old = offkey.load(model)
    check_output(output, "model")
    if output.exists() and output.samefile(model) and not overwrite:
        raise UsageError(
            f"an update cannot be undone: choose another name for -o, or add --overwrite to replace {model}"
        )
    save(
        old.update(paths, machine=machine, channel=channel, input_rate=input_rate, stopped_below=stopped_below), output
    )


def parse_share(text: str) -> float:
    number = text.strip().replace(",", ".")
    try:
        return float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
    except ValueError:
        raise UsageError(f"the false-alarm rate is a number such as 0.01 or 1%, not {text!r}") from None


def save(model: "Model", output: Path) -> None:
    model.save(output)
    note(f"{model.summary}\nSaved {output}")
    if model.summary and model.summary.unreadable:
        raise typer.Exit(1)
