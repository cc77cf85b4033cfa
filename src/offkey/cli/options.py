"""Arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from offkey.errors import UsageError


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    jsonl = "jsonl"


class Recipe(StrEnum):
    tuned = "tuned"
    paper = "paper"


class Units(StrEnum):
    auto = "auto"
    folders = "folders"
    files = "files"
    none = "none"


class Device(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
Paths = Annotated[list[Path], Argument(metavar="PATH...", help="Recordings, folders or CSV manifests.")]
MachineName = Annotated[
    str | None, Option("--machine", metavar="NAME", help="The machine that all these recordings are of.")
]
ChannelChoice = Annotated[
    str | None,
    Option(
        "--channel",
        metavar="N|NAME|mean",
        help="Counted from 0, or a column's heading. Default: the model's own, else 0, or a table's only signal.",
    ),
]
InputRate = Annotated[
    str | None,
    Option(
        "--input-rate",
        metavar="HZ|auto",
        help="Of CSV and .npy recordings; auto if they have a time column. Folders yield such files only with it.",
    ),
]
RoomChannel = Annotated[
    int | None, Option("--room-channel", metavar="N", help="A second microphone, which hears more of the room.")
]
TableFormat = Annotated[
    Format | None,
    Option("--format", case_sensitive=False, help="Default: a table; with -o, by the file's extension, else CSV."),
]
TableFile = Annotated[Path | None, Option("-o", "--output", metavar="FILE", help="Write to this file.")]
RecipeChoice = Annotated[
    Recipe, Option("--recipe", case_sensitive=False, help="Ours, or the one in the method's publication.")
]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change one of the method's settings. May be repeated.")
]
DeviceChoice = Annotated[Device, Option("--device", case_sensitive=False, help="Where networks train.")]
Jobs = Annotated[
    int | None, Option("--jobs", metavar="N", help="Work in N processes. Default: as suits the job and the cores.")
]
Scheduler = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster, such as tcp://host:8786.")
]


def parse_settings(pairs: list[str] | None) -> dict[str, str]:
    for pair in pairs or []:
        if "=" not in pair:
            raise UsageError(f"--set takes KEY=VALUE, not {pair!r}")
    return {key.strip(): value.strip() for key, value in (pair.split("=", 1) for pair in pairs or [])}
