"""Progress bars on standard error. They show on a terminal and stay silent in a pipe."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress


@cache
def _display() -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[detail]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )


@contextmanager
def progress_bar(title: str, total: float | None, *, show: bool = True) -> Iterator[Callable[..., None]]:
    """Give `advance(amount=1, detail="")`. Bars may nest."""
    if not (show and sys.stderr and sys.stderr.isatty()):
        yield lambda amount=1, detail="": None
        return
    display = _display()
    task = display.add_task(title, total=total, detail="")
    display.start()
    try:
        yield lambda amount=1, detail="": display.update(task, advance=amount, detail=detail)
    finally:
        display.remove_task(task)
        if not display.tasks:
            display.stop()
