"""`offkey benchmark`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import offkey
from offkey.cli import options
from offkey.cli.evaluate import write_figures
from offkey.cli.options import Device, Format, Recipe
from offkey.cli.output import chosen_format, note, opened, to_json
from offkey.errors import UsageError
from offkey.outputs import check_output

if TYPE_CHECKING:
    from offkey.evaluation.benchmark import Benchmark

app = typer.Typer()

Dataset = Annotated[
    list[Path], Argument(metavar="DATASET...", help="A DCASE or MIMII folder, or any labelled folder or manifest.")
]
Year = Annotated[int | None, Option("--year", metavar="YEAR", help="The DCASE year. Default: as the names show.")]


class Report(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    jsonl = "jsonl"
    markdown = "markdown"


_FILES = {
    "overview.csv": (Report.csv, False),
    "sections.csv": (Report.csv, True),
    "benchmark.json": (Report.json, False),
    "benchmark.md": (Report.markdown, False),
}


@app.command(epilog="Example: offkey benchmark dcase2021/dev_data --method profile,aithu,dptrans:paper --seeds 3")
def benchmark(
    dataset: Dataset,
    method: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="Each may add its recipe and settings: dptrans:paper:frames=64. Default: profile."),
    ] = None,
    recipe: options.RecipeChoice = Recipe.tuned,
    settings: options.Settings = None,
    backend: Annotated[
        list[str] | None,
        Option(
            metavar="A,B", help="distance, cosine, bandwise, or a class such as pyod.models.knn.KNN. Default: distance."
        ),
    ] = None,
    year: Year = None,
    seeds: Annotated[str, Option(metavar="N|A,B", help="How many seeds, counted from 0, or a list of them.")] = "1",
    folds: Annotated[
        int | None, Option(metavar="N", help="For data without a train folder: folds of its normal clips. Default: 5.")
    ] = None,
    results: Annotated[
        Path, Option(metavar="DIR", help="Takes every table, the ROC plot, and the runs to resume from.")
    ] = Path("offkey-results"),
    sections: Annotated[bool, Option("--sections", help="Show each machine and domain, not each type.")] = False,
    by_folder: Annotated[bool, Option("--by-folder", help="Each sub-folder is one machine.")] = False,
    room_channel: options.RoomChannel = None,
    device: options.DeviceChoice = Device.auto,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    machine: options.MachineName = None,
    channel: options.ChannelChoice = None,
    input_rate: options.InputRate = None,
    form: Annotated[
        Report | None,
        Option("--format", case_sensitive=False, help="Default: a table; with -o, by the file's extension, else CSV."),
    ] = None,
    output: options.TableFile = None,
) -> None:
    """Train and test methods on each machine type of a labelled data set.

    A benchmark that was stopped goes on where it was when the command is given again.
    """
    from offkey.datasets.discover import find_recordings

    inputs = [*dataset, *(each.path for each in find_recordings(dataset, input_rate=input_rate))]
    for file in (output, *(results / name for name in _FILES)):
        check_output(file, "table", inputs)
    check_output(results / "roc.png", "picture")
    done = offkey.benchmark(
        dataset,
        ",".join(method or ["profile"]),
        recipe=recipe.value,
        settings=options.parse_settings(settings),
        backend=",".join(backend) if backend else None,
        seeds=_seeds(seeds),
        folds=folds,
        year=year,
        results=results,
        device=device.value,
        by_folder=by_folder,
        machine=machine,
        channel=channel,
        input_rate=input_rate,
        room_channel=room_channel,
        jobs=jobs,
        scheduler=scheduler,
    )
    for name, (kind, by_section) in _FILES.items():
        _write(done, kind, by_section, results / name)
    done.plot_roc(results / "roc.png")
    is_markdown = output and output.suffix.lower() == ".md"
    _write(done, form or Report("markdown" if is_markdown else chosen_format(None, output)), sections, output)
    for line in (*done.notes, *done.problems):
        note(line)
    note(f"All tables and roc.png are in {results}" + (f"; runs reused from there: {done.reused}" * bool(done.reused)))
    if done.problems:
        raise typer.Exit(1)


def _seeds(text: str) -> int | list[int]:
    try:
        return [int(part) for part in text.split(",") if part.strip()] if "," in text else int(text)
    except ValueError:
        raise UsageError(f"--seeds takes a count such as 3, or a list such as 7,8,9, not {text!r}") from None


def _write(done: "Benchmark", form: Report, by_section: bool, output: Path | None) -> None:
    from offkey.evaluation.summary import OVERVIEW_COLUMNS, SECTION_COLUMNS

    if form in (Report.json, Report.markdown):
        with opened(output) as file:
            print(to_json(done.to_dict(), indent=2) if form == Report.json else done.to_markdown(), file=file)
    elif by_section:
        write_figures(SECTION_COLUMNS, done.sections, Format(form), output)
    else:
        columns = done.main_columns if form == Report.table else OVERVIEW_COLUMNS
        write_figures(columns, done.overview, Format(form), output)
