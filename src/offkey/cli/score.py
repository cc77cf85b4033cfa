"""`offkey score`."""

from collections import Counter
from collections.abc import Iterator
from operator import attrgetter
from typing import Annotated, Any

import typer
from typer import Option

import offkey
from offkey.cli import options
from offkey.cli.output import check_not_input, note, write_table
from offkey.progress import progress_bar

app = typer.Typer()


@app.command(epilog="Example: offkey score pump.offkey recordings/today -o scores.csv")
def score(
    model: options.ModelPath,
    paths: options.Paths,
    per_file: Annotated[bool, Option("--per-file", help="One row for each file, not for each segment.")] = False,
    fail_on_anomaly: Annotated[
        bool, Option("--fail-on-anomaly", help="Exit with 3 if any state is not normal.")
    ] = False,
    machine: options.MachineName = None,
    channel: options.ChannelChoice = None,
    form: options.TableFormat = None,
    output: options.TableFile = None,
) -> None:
    """Score recordings: 0 is typical, and above 1 is anomalous."""
    from offkey.datasets.reading import has_time
    from offkey.model.rows import COLUMNS

    loaded = offkey.load(model)
    recordings = loaded.recordings(paths, machine=machine, channel=channel)
    check_not_input(output, [model, *paths, *(each.path for each in recordings)])
    columns = COLUMNS if any(map(has_time, recordings)) else COLUMNS[:-1]
    states: Counter[str] = Counter()

    def rows() -> Iterator[tuple[Any, ...]]:
        done = 0
        with progress_bar("Scoring", len(recordings), show=output is not None) as advance:
            for index, row in loaded.score_recordings(recordings, per_file=per_file):
                states[row.state] += 1
                advance(index - done)
                done = index
                yield attrgetter(*columns)(row)

    write_table(columns, rows(), form, output)
    if output or states["error"]:
        note(", ".join(f"{number:,} {state}" for state, number in states.most_common()))
    if states["error"]:
        raise typer.Exit(1)
    if fail_on_anomaly and states["normal"] < states.total():
        raise typer.Exit(3)
