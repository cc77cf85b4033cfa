"""`offkey explain` and `offkey report`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import offkey
from offkey.cli import options
from offkey.cli.output import note, to_json, write_table
from offkey.errors import UsageError
from offkey.outputs import check_output

app = typer.Typer()

_NAMED_FAILURES = 10


class Format(StrEnum):
    text = "text"
    json = "json"


@app.command(epilog="Example: offkey explain pump.offkey recordings/today/0300.wav -o change.png")
def explain(
    model: options.ModelPath,
    file: Annotated[Path, Argument(metavar="FILE", help="One recording.")],
    at: Annotated[
        str | None, Option(metavar="PLACE", help="The place to explain, as 150 or 0:02:30. Default: the worst segment.")
    ] = None,
    machine: options.MachineName = None,
    channel: options.ChannelChoice = None,
    input_rate: options.InputRate = None,
    form: Annotated[Format, Option("--format", case_sensitive=False, help="JSON adds the figures.")] = Format.text,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="PICTURE", help="Draw it as .png, .jpg, .svg or .pdf.")
    ] = None,
) -> None:
    """Say what changed in a recording, and when."""
    if output:
        from offkey.pictures.figure import check_picture_path

        check_picture_path(output, [model, file])
    explanation = offkey.explain(
        offkey.load(model),
        file,
        at=None if at is None else _seconds(at),
        machine=machine,
        channel=channel,
        input_rate=input_rate,
    )
    if form == Format.json:
        print(to_json(explanation.to_dict(), indent=2))
    else:
        row = explanation.row
        print(f"{row.state}, score {row.score:.2f} (the threshold is 1), {explanation.place}")
        print(*filter(None, [*explanation.sentences, explanation.context]), sep="\n")
    if output:
        explanation.draw(output)
        note(f"Wrote {output}")
    if explanation.unread:
        raise typer.Exit(1)


def _seconds(place: str) -> float:
    try:
        return sum(float(part) * 60.0**power for power, part in enumerate(reversed(place.split(":", 2))))
    except ValueError:
        raise UsageError(f"--at takes seconds or a place such as 0:02:30, not {place!r}") from None


@app.command(epilog="Example: offkey report pump.offkey recordings/today -o report.html")
def report(
    model: options.ModelPath,
    paths: options.Paths,
    output: Annotated[Path, Option("-o", "--output", metavar="REPORT.html", help="Write to this file.")],
    audio: Annotated[bool, Option(help="Include sound to listen to. Microphones also hear people.")] = True,
    per_file: Annotated[bool, Option("--per-file", help="Pass, fail or check for each file, to test units.")] = False,
    sensitivity: Annotated[bool, Option("--sensitivity", help="Add how faint a fault would be caught.")] = False,
    machine: options.MachineName = None,
    channel: options.ChannelChoice = None,
    input_rate: options.InputRate = None,
) -> None:
    """Write one HTML file with each machine's verdict, its trend and its worst events."""
    loaded = offkey.load(model)
    recordings = loaded.recordings(paths, machine=machine, channel=channel, input_rate=input_rate)
    check_output(output, "report", [model, *paths, *(each.path for each in recordings)])
    made = offkey.report(
        loaded,
        paths,
        output,
        audio=audio,
        per_file=per_file,
        sensitivity=sensitivity,
        machine=machine,
        channel=channel,
        input_rate=input_rate,
    )
    if per_file:
        rows = ((each.result, each.file, each.score, each.reason) for each in made.files)
        write_table(("result", "file", "score", "why"), rows)
    else:
        write_table(("machine", "verdict", "why"), ((each.name, each.label, each.text) for each in made.verdicts))
    for row in made.unreadable[:_NAMED_FAILURES]:
        note(f"Could not score {row.file}: {row.note}")
    if len(made.unreadable) > _NAMED_FAILURES:
        note(f"and {len(made.unreadable) - _NAMED_FAILURES:,} more")
    note(f"Wrote {output}")
    if made.unreadable:
        raise typer.Exit(1)
