"""`offkey dcase get`, `submit`, `check` and `evaluate`."""

from collections.abc import Sequence
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from offkey.cli import options
from offkey.cli.benchmark import Year
from offkey.cli.evaluate import write_figures
from offkey.cli.options import Device, Format, Recipe
from offkey.cli.output import chosen_format, note, opened, to_json
from offkey.errors import UsageError
from offkey.outputs import check_output
from offkey.text import count

app = typer.Typer(
    help="Download the DCASE challenge's data, and write, check and score submissions.",
    epilog="Example: offkey dcase get 2021 valve",
    no_args_is_help=True,
)

ScoresFolder = Annotated[Path, Argument(metavar="SCORES_DIR", help="Holds the anomaly_score_*.csv files.")]
TruthFolder = Annotated[
    Path | None, Option("--truth", metavar="DIR", help="The organisers' ground truth, for names without labels.")
]

_PROBLEMS_SHOWN = 50


class DataSet(StrEnum):
    development = "development"
    additional = "additional"
    evaluation = "evaluation"


@app.command(epilog="Example: offkey dcase get 2021 fan valve")
def get(
    year: Annotated[int, Argument(metavar="YEAR", help="From 2020 to 2026.")],
    types: Annotated[list[str] | None, Argument(metavar="[TYPE]...", help="Machine types. Default: all.")] = None,
    output: Annotated[Path | None, Option("-o", "--output", metavar="DIR", help="Default: dcaseYEAR.")] = None,
    only: Annotated[
        list[DataSet] | None, Option(case_sensitive=False, help="One of the year's three sets. May be repeated.")
    ] = None,
    server: Annotated[str | None, Option(metavar="URL", help="A mirror of Zenodo.")] = None,
) -> None:
    """Download and unpack a year's data. A download that was stopped goes on where it was."""
    from offkey.evaluation.dcase import zenodo

    folder = output or Path(f"dcase{year}")
    for line in zenodo.get(year, folder, types or [], only or zenodo.SETS, server or zenodo.SERVER):
        note(line)


@app.command(epilog="Example: offkey dcase submit dcase2021 --method ensemble -o submission")
def submit(
    dataset: Annotated[list[Path], Argument(metavar="DATASET...", help="Holds the train and test folders.")],
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="Takes the score and decision files.")],
    method: Annotated[str, Option(metavar="NAME", help="As for offkey train.")] = "profile",
    recipe: options.RecipeChoice = Recipe.tuned,
    settings: options.Settings = None,
    year: Year = None,
    seed: Annotated[int, Option(help="On the CPU, the same seed gives the same network.")] = 0,
    device: options.DeviceChoice = Device.auto,
    channel: options.ChannelChoice = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the files of an earlier submission.")] = False,
) -> None:
    """Train on each machine type, and write the year's score and decision files."""
    from offkey.evaluation.dcase.submit import submit
    from offkey.evaluation.systems import parse_systems

    system, *others = parse_systems(method, recipe.value, options.parse_settings(settings))
    if others:
        raise UsageError("a submission is of one method with one back end")
    done = submit(
        dataset, output, system, year=year, seed=seed, device=device.value, channel=channel, overwrite=overwrite
    )
    _finish([*done.notes, f"Wrote {count(len(done.files), 'file')} to {output}."], done.problems)


@app.command(epilog="Example: offkey dcase check submission dcase2021")
def check(
    scores: ScoresFolder,
    dataset: Annotated[
        list[Path] | None, Argument(metavar="[DATASET]...", help="Holds the test clips that must have rows.")
    ] = None,
    year: Year = None,
    truth: TruthFolder = None,
) -> None:
    """Find missing, extra, duplicate and non-finite rows in a submission."""
    from offkey.evaluation.dcase.judge import check_submission

    problems = check_submission(scores, dataset or [], year, truth)
    notes = [] if dataset or truth else ["Give DATASET or --truth to find clips that no file has."]
    _finish(notes if problems else [*notes, "No problems found."], problems)


@app.command(epilog="Example: offkey dcase evaluate submission --year 2021 --truth evaluator")
def evaluate(
    scores: ScoresFolder,
    year: Year = None,
    truth: TruthFolder = None,
    form: options.TableFormat = None,
    output: options.TableFile = None,
) -> None:
    """Give the official score of anyone's submission, with the figures of each section and domain."""
    from offkey.evaluation.dcase.judge import evaluate_submission
    from offkey.evaluation.results import COLUMNS

    truth_files = [truth, *truth.rglob("*")] if truth else []
    check_output(output, "table", [*scores.glob("anomaly_score*"), *scores.glob("decision_result*"), *truth_files])
    verdict = evaluate_submission(scores, year, truth)
    score = "withheld" if verdict.official_score is None else f"{verdict.official_score:.10f}"
    total, form = f"Official score: {score}", chosen_format(form, output)
    if form == Format.json:
        with opened(output) as file:
            print(to_json(asdict(verdict), indent=2), file=file)
    else:
        write_figures(COLUMNS, verdict.results, form, output)
    (print if form == Format.table and not output else note)(total)
    _finish(verdict.notes, verdict.problems)


def _finish(notes: Sequence[str], problems: Sequence[str]) -> None:
    for line in (*notes, *problems[:_PROBLEMS_SHOWN]):
        note(line)
    if len(problems) > _PROBLEMS_SHOWN:
        note(f"And {len(problems) - _PROBLEMS_SHOWN:,} more problems.")
    if problems:
        raise typer.Exit(1)
