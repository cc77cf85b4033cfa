"""`offkey demo`."""

import os
import shlex
import subprocess
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from offkey.cli.output import write_table

if TYPE_CHECKING:
    from offkey.demo import Demo, Trial

app = typer.Typer()


@app.command(epilog="Example: offkey demo")
def demo(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Where its files go.")] = Path("offkey-demo"),
    live: Annotated[bool, Option("--live", help="Run the dashboard on a simulated fleet instead.")] = False,
    port: Annotated[int, Option(min=1, max=65535, help="The dashboard's port, for --live.")] = 8750,
) -> None:
    """Simulate a small fleet, train, score and report."""
    if live:
        _run_live(folder, port)
    else:
        _run_tour(folder)


def _run_live(folder: Path, port: int) -> None:
    from offkey.monitor.extra import check_installed

    check_installed()
    from offkey.monitor.live_demo import run

    run(folder, port)


def _run_tour(folder: Path) -> None:
    from offkey.demo import FLEET, NETWORK_STEPS, Demo

    tour = Demo(folder)
    print("All the sound in this demo is simulated. Its figures say nothing about real machines.\n")
    print(f"1. Simulating {', '.join(unit.name for unit in FLEET)} in {folder}")
    print(f"   healthy: {len(tour.healthy)} recordings to learn from")
    print(
        f"   today:   {len(tour.later)} more, in which some machines develop a fault, from faint to obvious", flush=True
    )
    tour.simulate()

    print(f"\n2. Training {', '.join(tour.methods)} on the healthy sound, and scoring today's\n", flush=True)
    columns = ("method", "training", "faults caught", "false alarms", "AUC")
    write_table(columns, (_figures(tour.try_method(method)) for method in tour.methods))
    print("\nAUC says how well scores rank faulty above healthy sound: 100 is perfect, and 50 is chance.")
    if len(tour.methods) > 1:
        print(f"To keep this short, the networks train for only {NETWORK_STEPS} steps.")
    else:
        print('To try the networks dptrans and aithu too, install PyTorch: pip install ".[train]"')

    print("\n3. The verdicts of profile, the default method\n", flush=True)
    verdicts = tour.write_report().verdicts
    write_table(("machine", "verdict", "why"), ((each.machine, each.label, each.text) for each in verdicts))
    _print_next_steps(tour)


def _figures(trial: "Trial") -> tuple[str, ...]:
    result = trial.result
    shares = (f"{share or 0:.0%}" for share in (result.recall, result.false_alarms))
    return (trial.method, f"{trial.seconds:.1f} s", *shares, f"{100 * (result.auc or 0):.1f}")


def _print_next_steps(tour: "Demo") -> None:
    faulty = [take.recording.file for take in tour.later if take.fault][-1]
    quoted = subprocess.list2cmdline if os.name == "nt" else shlex.join
    print("\nTry this on the demo's files:")
    print(f"  {quoted(['offkey', 'explain', str(tour.model_path('profile')), faulty])}")
    print("\nAnd on your own:")
    print("  offkey train recordings/healthy -o machine.offkey")
    print("  offkey score machine.offkey recordings/today")
    print("  offkey report machine.offkey recordings/today -o report.html")
    print(f"\nOpen the report to see and hear what changed:\n  {tour.report_path.resolve().as_uri()}")
