"""A machine that stands still: far quieter than when it runs, and without its own tones."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from offkey.arrays import Flags, Floats
from offkey.features.edits import widened
from offkey.features.segment import FLOOR, Segment
from offkey.features.spectra import decibels, detail, smoothed

StoppedBelow: TypeAlias = float | Literal["never"] | None  # a user's ruling, as a level in dB; None leaves it to offkey

STOPPED_DB = 10.0  # below the quietest running: the least that a stop is
FAR_BELOW_DB = 15.0  # nothing that is this much quieter is laid to the machine

_LEVEL_STEP_DB = 2.0
_DENSE_SHARE = 0.02  # of the segments within one step of level: fewer are strays, which bridge no gap
_FEWEST_RUNNING = 5
_SURE_SHARE = 0.15  # with less sound than this above a gap, it may be a loud fault, and the gap must be twice as wide

_TONE_DB, _TRACE_DB = 8.0, 5.0  # how far a tone stands out when running, and when idling
_MOST_TONES = 8
_ROOM_DB = 6.0  # what falls by less than this when the machine goes quiet belongs to the room
_SAME_SHAPE = 0.75  # the correlation of two spectra's detail
_IDLE_SPEEDS = np.geomspace(0.25, 0.995, 280)
_DEEPEST_IDLE_DB = 22.0  # at a lower speed: deeper, and a room's hum passes for idling; less, and idling for a stop
_FIRST_BIN = 2  # a spectrum begins at 20 Hz, which is about this many bins above 0

_COURSE_STEPS = 10
_RAMP_SECONDS = 0.25


def find_stops(levels: Floats, spectra: Floats | Sequence[Floats], running: Flags | None = None) -> Flags:
    """Which of these segments are stops. `levels` are in dB, and `running` marks any that are known to be none."""
    running = np.zeros(len(levels), bool) if running is None else running.copy()
    stopped = np.zeros(len(levels), bool)
    quietest = float(np.quantile(levels[running], 0.05)) if running.any() else np.inf
    for group, is_dense in _level_groups(levels, ~running):
        drop = quietest - np.median(levels[group])
        needed = STOPPED_DB if running.mean() >= _SURE_SHARE else 2 * STOPPED_DB
        if np.isfinite(drop) and drop > needed:
            nearest = running & (levels < quietest + STOPPED_DB)
            has_tones = shares_tones(_typical(spectra, group), _typical(spectra, nearest))
            # A few clips in which the machine dies away have its tones too, but are no way of running.
            if not has_tones or (stopped.any() and not is_dense):
                stopped |= group
                continue
        running |= group
        if is_dense and running.sum() >= _FEWEST_RUNNING:
            quietest = min(quietest, float(np.quantile(levels[group], 0.05)))
    return stopped


def _level_groups(levels: Floats, among: Flags) -> list[tuple[Flags, bool]]:
    """From loud to quiet: each run of dense steps of level, and each sparse step, with whether it is dense."""
    steps = np.where(among, (levels.max() - levels) // _LEVEL_STEP_DB, -1).astype(int)
    counts = np.bincount(steps[among])
    dense = counts >= max(2, _DENSE_SHARE * among.sum())
    numbers = np.cumsum(~(dense & np.r_[False, dense[:-1]]))
    filled = np.flatnonzero(counts)
    firsts = filled[np.unique(numbers[filled], return_index=True)[1]]
    return [(among & (numbers[steps] == numbers[first]), bool(dense[first])) for first in firsts]


def _typical(spectra: Floats | Sequence[Floats], chosen: Flags) -> Floats:
    rows = np.flatnonzero(chosen)
    return np.mean([spectra[row] for row in rows[:: len(rows) // 256 + 1]], axis=0)


def shares_tones(quiet: Floats, running: Floats) -> bool:
    """Whether the `quiet` spectrum has the `running` one's tones, perhaps at a lower speed, or else all its shape."""
    is_machine = running - quiet > _ROOM_DB
    width = 2 * (len(quiet) // 16) + 1
    ripples = [detail(each, width) * is_machine for each in (quiet, running)]
    if ripples[0] @ ripples[1] > _SAME_SHAPE * np.linalg.norm(ripples[0]) * np.linalg.norm(ripples[1]):
        return True
    tones = np.flatnonzero(_tones(running, _TONE_DB) & is_machine)
    tones = tones[np.argsort(-running[tones])[:_MOST_TONES]]
    traces = _tones(quiet, _TRACE_DB)
    if len(tones) and widened(traces, 1)[tones].mean() > 0.5:
        return True
    # At some speed or other, the tones would meet the room's by chance. So they are sought only where idling is likely.
    if _total_level(running) - _total_level(quiet) > _DEEPEST_IDLE_DB:
        return False
    places = (tones + _FIRST_BIN) * _IDLE_SPEEDS[:, None] - _FIRST_BIN
    found = traces[np.floor(places).astype(int).clip(0)] | traces[np.ceil(places).astype(int).clip(0)]
    return bool(found.sum(axis=1).max(initial=0) >= max(2, 0.7 * len(tones)))


def _total_level(spectrum: Floats) -> float:
    """In dB. The typical bin says less: it may hold only the recorder's hiss, whether or not the machine runs."""
    return float(10 * np.log10(np.sum(10 ** (spectrum / 10))))


def _tones(spectrum: Floats, height: float) -> Flags:
    """The peaks that stand `height` dB above the dips on both sides."""
    around = sliding_window_view(np.pad(spectrum, 4, "edge"), 9)
    dips = np.maximum(around[:, :4].min(axis=1), around[:, 5:].min(axis=1))
    return (spectrum >= around[:, 3:6].max(axis=1)) & (spectrum > dips + height)


def frame_levels(segment: Segment) -> Floats:
    """In dB, on the scale of `segment.level`."""
    power = segment.power[:, segment.bins].sum(axis=1)
    return decibels(power / (power.mean() + FLOOR), FLOOR) + segment.level


def course(segment: Segment) -> Floats:
    """The level in ten steps through the segment."""
    power = 10 ** (frame_levels(segment) / 10)
    firsts = np.arange(_COURSE_STEPS) * len(power) // _COURSE_STEPS
    return decibels(np.add.reduceat(power, firsts) / np.diff(firsts, append=len(power)).clip(1), FLOOR)


def find_transitions(courses: Floats) -> Flags:
    """Which segments hold a start or a stop. None do if the machine pauses in most of them, as a valve does."""
    loudest = courses.max(axis=1)
    quiet = courses < loudest[:, None] - FAR_BELOW_DB
    loud = loudest > np.quantile(loudest, 0.98, method="lower") - STOPPED_DB
    if quiet[loud].any(axis=1).mean() > 0.6:
        return np.zeros(len(courses), bool)
    return loud & (quiet[:, 0] | quiet[:, -1])


def running_frames(segment: Segment, usual_level: float, loudest_stop: float | None) -> Flags | None:
    """The frames of steady running in a segment that holds a start or a stop, or None if it holds neither.

    `usual_level` is that of the machine's usual frame. A pause with running on both sides is a stop only for a machine
    whose stops are known, and so has a `loudest_stop`: in any other it is a fault.
    """
    ramp = round(_RAMP_SECONDS * 2 * segment.sample_rate / segment.framing.length)
    power = 10 ** (frame_levels(segment) / 10)
    if len(power) <= ramp:
        return None
    ceiling = usual_level - FAR_BELOW_DB
    if loudest_stop is not None:
        ceiling = np.clip(loudest_stop + STOPPED_DB / 2, ceiling, usual_level - STOPPED_DB / 2)
    quiet = decibels(smoothed(power, ramp // 4 * 2 + 1), FLOOR) < ceiling
    at_an_end = np.minimum.accumulate(quiet) | np.minimum.accumulate(quiet[::-1])[::-1]
    is_plain = quiet[0] != quiet[-1] and np.array_equal(quiet, at_an_end)
    if quiet.all() or not quiet.any() or (loudest_stop is None and not is_plain):
        return None
    slow = decibels(smoothed(power, ramp // 2 * 2 + 1), FLOOR) < usual_level - 3
    while (wider := quiet | (slow & widened(quiet, 1))).sum() > quiet.sum():  # the run-up, or the run-down
        quiet = wider
    return ~widened(quiet, ramp // 2)
