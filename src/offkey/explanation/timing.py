"""When, within a segment, a change is heard."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from offkey.arrays import Flags, Floats
from offkey.explanation.changes import Change, from_to
from offkey.explanation.comparison import Comparison
from offkey.features.segment import FLOOR
from offkey.features.spectra import decibels

_LOCAL_KINDS = ("tone", "noise", "impacts", "level", "quieter")


def spans(active: Flags, frame_rate: float, gap: float) -> Floats:
    """(runs, 2): the start and end in seconds of each run of active frames, joined over pauses below `gap`."""
    edges = np.flatnonzero(np.diff(active, prepend=False, append=False)).reshape(-1, 2) / frame_rate
    if not len(edges):
        return edges
    apart = edges[1:, 0] - edges[:-1, 1] >= gap
    return np.column_stack([edges[np.r_[True, apart], 0], edges[np.r_[apart, True], 1]])


def timed(change: Change, comparison: Comparison) -> Change:
    """With its start and end, and `{when}` in its text filled in."""
    if change.end:
        return change
    segment = comparison.segment
    first, last, words = 0.0, segment.seconds, "throughout"
    heard = _heard(change, comparison) if change.kind in _LOCAL_KINDS else np.empty((0, 2))
    if len(heard) and heard[-1, 1] - heard[0, 0] < 0.8 * segment.seconds:
        first, last = float(heard[0, 0]), min(float(heard[-1, 1]), segment.seconds)
        words = from_to(comparison.start + first, comparison.start + last, comparison.file_length)
    elif len(heard) > 1 and change.kind != "impacts" and np.diff(heard).sum() < 0.7 * segment.seconds:
        words = "on and off"
    text = change.text.format(when=words)
    return replace(change, text=text, start=comparison.start + first, end=comparison.start + last)


def _heard(change: Change, comparison: Comparison) -> Floats:
    """The spans in which the change's frequencies stand apart from the rest of the segment, if they do."""
    segment = comparison.segment
    length = segment.framing.length
    frame_rate, bin_width = 2 * segment.sample_rate / length, segment.sample_rate / length
    power = segment.power[:, int(change.low_hz / bin_width) : int(change.high_hz / bin_width) + 2].sum(axis=1)
    if change.kind == "impacts":
        power = ndimage.uniform_filter1d(power, round(frame_rate * max(0.3, 2 / (change.rate_hz or 1))))
    # The median passes over the machine's own clicks.
    levels = ndimage.median_filter(decibels(power, FLOOR), round(0.45 * frame_rate) | 1, mode="mirror")
    levels *= np.sign(change.decibels)
    low, high = np.quantile(levels, [0.1, 0.97])
    if high - low < max(4.0, 0.9 * abs(change.decibels)):
        return np.empty((0, 2))
    return spans(levels > (low + high) / 2, frame_rate, 0.2) + 0.5 / frame_rate
