"""The command line: argument parsing and printing. Commands import what they need only when they run."""

import io
import os
import sys
from typing import Annotated

import typer

import offkey
from offkey.cli import benchmark, dcase, demo, embed, evaluate, explain, inspect, learn, monitor, score, tune
from offkey.cli.output import note
from offkey.errors import OffkeyError, UsageError
from offkey.files import naming_failures

app = typer.Typer(
    help="Learn a machine's healthy sound, and detect when it changes.",
    epilog="Example: offkey demo",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for commands in (demo, inspect, learn, score, evaluate, tune, explain, benchmark, embed, monitor):
    app.add_typer(commands.app)
app.add_typer(dcase.app, name="dcase")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"offkey {offkey.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def _flush() -> None:
    with naming_failures("to standard output"):
        try:
            sys.stdout.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries again as it exits
            raise


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # data is UTF-8 in every locale, as it is under -o
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        try:
            app(prog_name="offkey")
        finally:
            _flush()
    except BrokenPipeError:
        sys.exit(1)
    except OffkeyError as error:
        note(f"offkey: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        note(f"offkey: {error.filename}: {error.strerror}" if error.filename else f"offkey: {error.strerror or error}")
        sys.exit(1)
