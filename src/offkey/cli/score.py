"""`offkey score`."""

import hashlib
import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import offkey
from offkey.cli import options
from offkey.cli.output import note, write_table
from offkey.files import remove_leftovers
from offkey.outputs import check_output
from offkey.progress import progress_bar

app = typer.Typer()


@app.command(epilog="Example: offkey score pump.offkey recordings/today -o scores.csv")
def score(
    model: options.ModelPath,
    paths: options.Paths,
    per_file: Annotated[bool, Option("--per-file", help="One row for each file, not for each segment.")] = False,
    shares: Annotated[bool, Option("--shares", help="Add a column for each view's share in the score.")] = False,
    fail_on_anomaly: Annotated[
        bool, Option("--fail-on-anomaly", help="Exit with 3 if any state is not normal.")
    ] = False,
    machine: options.MachineName = None,
    channel: options.ChannelChoice = None,
    input_rate: options.InputRate = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    form: options.TableFormat = None,
    output: options.TableFile = None,
) -> None:
    """Score recordings: 0 is typical, and above 1 is anomalous.

    With -o, a run that was stopped goes on where it was when the same command is given again.
    """
    from offkey.datasets.reading import has_time
    from offkey.model.resuming import resuming
    from offkey.model.rows import COLUMNS

    loaded = offkey.load(model)
    recordings = loaded.recordings(paths, machine=machine, channel=channel, input_rate=input_rate)
    check_output(output, "table", [model, *paths, *(each.path for each in recordings)])
    columns = COLUMNS if any(map(has_time, recordings)) else COLUMNS[:-1]
    scoring = partial(loaded.score_recordings, per_file=per_file, jobs=jobs, scheduler=scheduler)
    views = loaded.compared if shares else []
    journal = None if shares else _journal(output)  # it keeps only the usual columns
    check_output(journal, "progress file")
    numbered = resuming(scoring, recordings, journal, _job(model, per_file)) if journal else scoring(recordings)
    states: Counter[str] = Counter()

    def rows() -> Iterator[tuple[Any, ...]]:
        done = 0
        with progress_bar("Scoring", len(recordings), show=bool(output) or not sys.stdout.isatty()) as advance:
            for index, row in numbered:
                states[row.state] += 1
                advance(index - done)
                done = index
                yield *attrgetter(*columns)(row), *map(row.shares.get, views)

    write_table([*columns, *(f"share_{view}" for view in views)], rows(), form, output)
    if output and journal:
        journal.unlink()
        remove_leftovers(output)
    if output or states["error"]:
        note(", ".join(f"{number:,} {state}" for state, number in states.most_common()))
    if states["error"]:
        raise typer.Exit(1)
    if fail_on_anomaly and states["normal"] < states.total():
        raise typer.Exit(3)


def _journal(output: Path | None) -> Path | None:
    if output is None or (output.exists() and not output.is_file()):
        return None
    return output.resolve().with_name(f"{output.name}.resume")


def _job(model: Path, per_file: bool) -> str:
    """Tells this run's saved work from that of a run with another model or rule."""
    with model.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(f"{offkey.__version__} {per_file}".encode())
    return digest.hexdigest()[:16]
