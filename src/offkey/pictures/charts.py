"""Charts as inline SVG. The plot stretches to the page's width and its text does not, so they suit any screen."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from offkey.arrays import Floats, Integers
from offkey.pictures.axes import Axis, date_axis, score_axis, sound_axis, unix_time
from offkey.pictures.pages import render

_COLUMNS = 300  # a trend with more points shows each column's median and range
_UNIX_TIMES = 1e8  # seconds; no recording is this long
# Drawn as strips along the bottom: the name in the key, and the states.
_STRIPS = {
    "shifted": ("shifted", ("shifted",)),
    "disturbed": ("disturbed", ("disturbed",)),
    "stopped": ("stopped", ("stopped",)),
    "sensor_fault": ("no usable sound", ("sensor_fault", "too_short", "error")),
}


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis

    def line(self, xs: ArrayLike, ys: ArrayLike) -> str:
        """An SVG path. A single point shows as a dot."""
        across, down = 1000 * self.x.place(xs), 1000 * (1 - self.y.place(ys))
        return "M" + " ".join(f"{x:.0f},{y:.0f}" for x, y in zip(across, down, strict=True)) + "h0"

    def dots(self, xs: Floats, ys: Floats) -> str:
        return self.line(xs, ys).replace(" ", "h0M") if len(xs) else ""

    def band(self, xs: Floats, lows: Floats, highs: Floats) -> str:
        return self.line(np.r_[xs, xs[::-1]], np.r_[highs, lows[::-1]]) + "z"

    def svg(
        self,
        description: str,
        marks: Sequence[tuple[str, str, str]] = (),
        *,
        height: int = 150,
        image: str = "",
        notes: Sequence[tuple[float, float, str]] = (),
    ) -> Markup:
        """Each mark is a CSS class, its name in the key (or none) and a path. Each note is x, y and text."""
        placed = [(float(self.x.place(x)), float(self.y.place(y)), text) for x, y, text in notes]
        drawn = [mark for mark in marks if mark[2]]
        return render(
            "chart.html", chart=self, description=description, marks=drawn, height=height, image=image, notes=placed
        )


def trend_svg(
    times: Sequence[datetime] | Sequence[float] | Floats,
    scores: Sequence[float | None] | Floats,
    states: Sequence[str] | np.ndarray | None = None,
    *,
    height: int = 150,
    title: str = "Score over time",
    notes: Sequence[tuple[datetime | float, float, str]] = (),
    axis: Axis | None = None,
) -> str:
    """Score against the threshold, in at most about 15 kB. It takes its looks from `cards.STYLE`.

    `times` are datetimes, Unix times (shown in the local zone) or seconds of sound. `notes` label points.
    """
    if not len(times):
        return Markup('<p class="muted">No scores yet.</p>')
    seconds = np.array([unix_time(each) for each in times] if isinstance(times[0], datetime) else times, float)
    across = axis or _time_axis(times[0], seconds)
    order = np.argsort(seconds, kind="stable")
    seconds, values = seconds[order], np.array(scores, float)[order]
    named = np.full(len(order), "") if states is None else np.asarray(states)[order]
    running = np.isfinite(values) & ~np.isin(named, ["stopped", "sensor_fault"])
    chart = Chart(across, score_axis(values[running]))
    marks = [(kind, name, _strip(chart, seconds, np.isin(named, own))) for kind, (name, own) in _STRIPS.items()]
    marks += _score_marks(chart, seconds[running], values[running])
    marks.append(("threshold", "threshold", chart.line([across.low, across.high], [1, 1])))
    description = f"{title}: {np.count_nonzero(values[running] > 1):,} of {running.sum():,} above the threshold"
    return chart.svg(
        description, marks, height=height, notes=[(unix_time(at), score, text) for at, score, text in notes]
    )


def _time_axis(first: datetime | float, seconds: Floats) -> Axis:
    if isinstance(first, datetime):
        return date_axis(seconds, first.tzinfo)
    if first > _UNIX_TIMES:
        return date_axis(seconds, datetime.fromtimestamp(seconds.max(), UTC).astimezone().tzinfo)
    return sound_axis(seconds)


def _columns(chart: Chart, seconds: Floats) -> Integers:
    return (chart.x.place(seconds) * _COLUMNS).astype(int)


def _score_marks(chart: Chart, seconds: Floats, scores: Floats) -> list[tuple[str, str, str]]:
    if not len(scores):
        return []
    pooled = len(scores) > _COLUMNS
    firsts = np.unique(_columns(chart, seconds), return_index=True)[1] if pooled else np.arange(len(scores))
    xs, middles = seconds[firsts], np.array([np.median(each) for each in np.split(scores, firsts[1:])])
    lows, highs = np.minimum.reduceat(scores, firsts), np.maximum.reduceat(scores, firsts)
    steps = np.diff(xs)
    runs = np.split(np.arange(len(xs)), np.flatnonzero(steps > 6 * np.median(steps)) + 1 if len(steps) else [])
    ranges = "".join(chart.band(xs[run], lows[run], highs[run]) for run in runs) if pooled else ""
    return [
        ("range", "lowest to highest", ranges),
        ("line", "median score" if pooled else "score", "".join(chart.line(xs[run], middles[run]) for run in runs)),
        ("points", "", chart.dots(xs, middles) if len(xs) <= 80 or len(runs) > len(xs) / 8 else ""),
        ("flagged", "above the threshold", chart.dots(xs[middles > 1], middles[middles > 1])),
    ]


def _strip(chart: Chart, seconds: Floats, chosen: np.ndarray) -> str:
    """A line along the bottom, under each run of chosen points."""
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False))
    firsts, lasts = _columns(chart, seconds[edges[::2]]), _columns(chart, seconds[edges[1::2] - 1])
    covered = np.zeros(_COLUMNS + 2, int)
    np.add.at(covered, firsts, 1)
    np.add.at(covered, lasts + 1, -1)
    ends = np.flatnonzero(np.diff(covered.cumsum() > 0, prepend=False)) * 1000 / _COLUMNS
    return "".join(f"M{first:.0f},975H{last:.0f}" for first, last in ends.reshape(-1, 2))
