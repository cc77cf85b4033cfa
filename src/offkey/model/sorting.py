"""Sorting one machine's normal sound into running, stops, and what is of no use."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress, groupby, pairwise
from math import isfinite

import numpy as np

from offkey.arrays import Flags
from offkey.errors import UsageError
from offkey.model.manifest import FrontEnd
from offkey.model.summary import Finding, Summary
from offkey.model.survey import Heard
from offkey.scoring import flaws
from offkey.scoring.presence import is_heard_running
from offkey.scoring.references import STOP, References
from offkey.scoring.stops import STOPPED_DB, StoppedBelow, find_stops, find_transitions
from offkey.text import count


@dataclass(frozen=True)
class Sorted:
    running: list[Heard]
    stops: list[Heard]
    longest_stop: float = 0.0  # seconds


def checked_ruling(given: float | str | None) -> StoppedBelow:
    """From a number, or from text such as "-50", "-50 dB" or "never"."""
    if given is None:
        return None
    text = str(given).strip().lower().replace("\N{MINUS SIGN}", "-").replace(",", ".")
    if text == "never":
        return "never"
    with suppress(ValueError):
        if isfinite(level := float(text.removesuffix("db"))):
            return level
    raise UsageError(f"--stopped-below takes a level in dB, such as -50, or 'never', not {given!r}")


def usable(segments: Sequence[Heard], band: float, summary: Summary) -> list[Heard]:
    """Without the flaws that show only beside the machine's other segments."""
    usually_stuck = float(np.quantile([each.stuck for each in segments] or [0], 0.5, method="lower"))
    always_hums = sum(each.dead_input == flaws.HUM for each in segments) > len(segments) / 2

    def flaw(each: Heard) -> str:
        if each.dead_input == flaws.HUM and not always_hums:
            return flaws.HUM
        if each.bandwidth < band:
            return flaws.too_narrow(each.bandwidth, band)
        return flaws.interruption(each.stuck, usually_stuck)

    causes = [flaw(each) for each in segments]
    summary.left_out += [
        Finding(each.recording.file, each.start, cause) for each, cause in zip(segments, causes, strict=True) if cause
    ]
    return [each for each, cause in zip(segments, causes, strict=True) if not cause]


def sort_out(
    segments: list[Heard], ruling: StoppedBelow, front_end: FrontEnd, summary: Summary, known: References | None = None
) -> Sorted:
    """`known` are the machine's references, if this is an update: then a start or a stop is there to be learned."""
    sound = Sorted(segments, [])
    if segments and ruling != "never":
        sound = _by_sound(segments, ruling, front_end, summary, known)
    return replace(sound, running=_meant_to_run(sound.running, summary, known))


def _meant_to_run(segments: list[Heard], summary: Summary, known: References | None) -> list[Heard]:
    """Without the loud room that is heard while the plant says that the machine stands still."""
    off = [each for each in segments if each.recording.running is False]
    if not off:
        return segments
    if known is not None:
        running = known.take(known.regimes != STOP)
        off = [each for each in off if not is_heard_running(each.views["spectrum"], running)]
    else:
        others = [each.level for each in segments if each.recording.running is not False]
        if not others or np.median([each.level for each in off]) > np.median(others) + STOPPED_DB:
            summary.notes.append("The running signal says stopped while the machine is heard, so it was not used.")
            return segments
    if off:
        summary.notes.append(f"Left out {count(len(off), 'segment')} in which the running signal says stopped.")
    left_out = set(off)
    return [each for each in segments if each not in left_out]


def _by_sound(
    segments: list[Heard], ruling: float | None, front_end: FrontEnd, summary: Summary, known: References | None
) -> Sorted:
    changing = find_transitions(np.array([each.course for each in segments]))
    changing &= np.array([known is None and not each.recording.domain for each in segments])
    summary.transitions += int(changing.sum())
    steady = list(compress(segments, ~changing))
    levels = np.array([each.level for each in steady]) - front_end.gain_db
    stopped = _stopped(steady, known) if ruling is None else levels < ruling
    dead = stopped & np.array([ruling is None and each.dead_input == flaws.HISS for each in steady])
    summary.left_out += [Finding(each.recording.file, each.start, flaws.HISS) for each in compress(steady, dead)]
    stops = list(compress(steady, stopped & ~dead))
    return Sorted(list(compress(steady, ~stopped)), stops, _longest_stop(segments, stops))


def _stopped(segments: Sequence[Heard], known: References | None) -> Flags:
    levels, spectra = [each.level for each in segments], [each.views["spectrum"] for each in segments]
    if known is not None:
        running = known.regimes != STOP
        levels += known.views["level"][running, 0].tolist()
        spectra += list(known.views["spectrum"][running])
    return find_stops(np.array(levels), spectra, running=np.arange(len(levels)) >= len(segments))[: len(segments)]


def _longest_stop(segments: Sequence[Heard], stops: Sequence[Heard]) -> float:
    """By the clock where all have times. Otherwise a stop ends with its file."""
    stopped = set(stops)
    if not all(each.time for each in segments):
        runs = groupby(segments, key=lambda each: (each in stopped, each.recording))
        spans = (list(run) for (is_stop, _), run in runs if is_stop)
        return max((span[-1].end - span[0].start for span in spans), default=0.0)
    timeline = sorted((each.time.timestamp(), each.end - each.start, each in stopped) for each in segments if each.time)
    step = float(np.median([later[0] - earlier[0] for earlier, later in pairwise(timeline)] or [0]))
    stretches = (list(run) for is_stop, run in groupby(timeline, key=lambda entry: entry[2]) if is_stop)
    return max((run[-1][0] - run[0][0] + max(run[-1][1], step) for run in stretches), default=0.0)
