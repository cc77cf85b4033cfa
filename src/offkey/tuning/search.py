"""Finding the first step at which nine trials in ten succeed, with few tries of each."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import TypeAlias

Trial: TypeAlias = Callable[[float], bool]


def first_reliable(trials: Sequence[Trial], steps: Sequence[float]) -> float | None:
    """None if there is none. A trial that succeeds at one step is taken to succeed at all later ones."""
    may_fail = len(trials) // 10
    # Before any of the first few succeeds, too many fail already.
    step = bisect_left(steps, True, key=lambda value: any(trial(value) for trial in trials[: may_fail + 1]))
    failing: list[Trial] = []
    for trial in trials:
        if step < len(steps) and not trial(steps[step]):
            failing.append(trial)
        while len(failing) > may_fail and (step := step + 1) < len(steps):
            failing = [each for each in failing if not each(steps[step])]
    return steps[step] if step < len(steps) else None
