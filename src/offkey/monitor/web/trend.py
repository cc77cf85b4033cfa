"""A machine's scores as a chart, with its events marked, a readout, and links that zoom."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from sqlite3 import Row
from typing import Annotated

import numpy as np
from fastapi import Depends, HTTPException, Query
from markupsafe import Markup

from offkey.monitor.history import scores, search
from offkey.monitor.history.events import Event
from offkey.monitor.history.scores import TREND_POINTS, TrendPoint
from offkey.monitor.history.search import Search
from offkey.monitor.status import WORST_FIRST
from offkey.monitor.units import HOUR, MINUTE
from offkey.monitor.watch import Watch
from offkey.monitor.web.rendering import fragment, when
from offkey.pictures.axes import Axis, date_axis, score_axis
from offkey.pictures.charts import Chart, trend_svg
from offkey.scoring.states import RUNNING
from offkey.text import count

_HEIGHT = 200
_SHORTEST = MINUTE  # of a zoomed trend
_FIRST_TIME, _LAST_TIME = 86_400, 32_500_000_000  # from 1970 to about 3000, in any zone
_SCORES_AROUND = 10  # on each side of an event, however long ago they were recorded
_MOST_MARKS = 200  # more would only hide each other, and slow the page

Reading = tuple[float, str]  # a time, and what was heard then


@dataclass(frozen=True)
class Window:
    """In Unix time."""

    start: float
    end: float

    @property
    def span(self) -> float:
        return self.end - self.start

    def scaled(self, factor: float, around: float) -> "Window":
        half = max(factor * self.span, _SHORTEST) / 2
        return Window(around - half, around + half)

    @property
    def query(self) -> str:
        return f"?from={max(self.start, _FIRST_TIME):.0f}&to={min(self.end, _LAST_TIME):.0f}"


async def _zoom(
    start: Annotated[int | None, Query(alias="from", ge=_FIRST_TIME, le=_LAST_TIME)] = None,
    end: Annotated[int | None, Query(alias="to", ge=_FIRST_TIME, le=_LAST_TIME)] = None,
) -> Window | None:
    if start is None and end is None:
        return None
    if start is None or end is None or end < start:
        raise HTTPException(422, "a zoomed trend needs a time `from` and a later one `to`")
    return Window(start, end).scaled(1, (start + end) / 2)


Zoom = Annotated[Window | None, Depends(_zoom)]


def latest_trend(watch: Watch, span: float, zoom: Window | None = None) -> Markup:
    """Up to its latest sound. The axis covers only as much of `span` as has scores."""
    end = watch.status.time or 0
    return _trend(watch, zoom, Window(end - span, end), [], end)


def event_trend(watch: Watch, event: Event, zoom: Window | None = None) -> Markup:
    """The whole event, with some of the time and some of the scores before and after it."""
    began = event.began.timestamp()
    latest = event.ended.timestamp() if event.ended else max(watch.status.time or began, began)
    margin = max(HOUR / 2, (latest - began) / 4)
    before, after = scores.times_around(watch.database, watch.id, began, latest, _SCORES_AROUND)
    whole = Window(min(began - margin, before - 1), max(latest + margin, after))
    return _trend(watch, zoom, whole, [began, latest], began)


def _trend(watch: Watch, zoom: Window | None, whole: Window, shown: list[float], focus: float) -> Markup:
    """The axis covers the scores and the times in `shown`. Zooming in keeps `focus` in view, if it is."""
    window, database = zoom or whole, watch.database
    shown = [zoom.start, zoom.end] if zoom else shown
    if scores.needs_hours(database, watch.id, window.end, window.span):
        points = scores.trend(database, watch.id, window.end, window.span)
        times = [point.time.timestamp() for point in points]
        across = _axis([*times, *shown])
        chart, readings = _summed_chart(points, across), list(zip(times, map(_summed_reading, points), strict=True))
    elif rows := scores.within(database, watch.id, window.end, window.span):
        times, values, states = ([row[column] for row in rows] for column in range(3))
        across = _axis([*times, *shown])
        chart = Markup(trend_svg(times, values, states, height=_HEIGHT, axis=across))
        readings = _readings(rows, across)
    elif shown:
        across, times, readings = _axis(shown), [], []
        chart = Chart(across, score_axis(np.zeros(0))).svg("No scores in this time", height=_HEIGHT)
    else:
        return Markup('<p class="muted">No scores yet.</p>')
    found = search.find(database, Search(watch.id, since=across.low, until=across.high))
    marked = sorted(found, key=lambda each: WORST_FIRST.index(each.kind))[:_MOST_MARKS]
    return fragment(
        "trend.html",
        chart=chart,
        axis=across,
        readings=json.dumps([(round(float(across.place(time)), 4), _dated(time, text)) for time, text in readings]),
        marks=[(each, *_places(each, across)) for each in reversed(marked)],
        kinds=list(dict.fromkeys(each.kind for each in marked)),
        unmarked=len(found) - len(marked),
        moves=_moves(zoom or Window(min([*times, *shown]), max([*times, *shown])), focus),
        is_zoomed=zoom is not None,
    )


def _axis(times: list[float]) -> Axis:
    return date_axis(np.array(times), datetime.fromtimestamp(max(times), UTC).astimezone().tzinfo)


def _places(event: Event, across: Axis) -> list[float]:
    """Of its two ends, from 0 to 1."""
    return list(across.place([event.began.timestamp(), event.ended.timestamp() if event.ended else across.high]))


def _moves(window: Window, focus: float) -> dict[str, str]:
    """The query of each link under the chart."""
    middle = (window.start + window.end) / 2
    towards = focus if window.start <= focus <= window.end else middle
    return {
        "earlier": window.scaled(1, window.start).query,
        "later": window.scaled(1, window.end).query,
        "in": window.scaled(1 / 3, towards + (middle - towards) / 3).query,
        "out": window.scaled(3, middle).query,
    }


def _dated(time: float, text: str) -> str:
    return f"{when(datetime.fromtimestamp(time, UTC))}: {text}"


def _readings(rows: Sequence[Row], across: Axis) -> list[Reading]:
    """One for each segment, or for each of the chart's steps where there are more segments than those."""
    steps = np.arange(len(rows))
    if len(rows) > TREND_POINTS:
        steps = (across.place([row["time"] for row in rows]) * TREND_POINTS).astype(int)
    firsts = np.unique(steps, return_index=True)[1].tolist()
    groups = [rows[first:last] for first, last in zip(firsts, [*firsts[1:], len(rows)], strict=True)]
    return [(group[0]["time"], _reading(group)) for group in groups]


def _reading(rows: Sequence[Row]) -> str:
    values = [score for _, score, state in rows if state in RUNNING and score is not None]
    states = Counter(state.replace("_", " ") for _, _, state in rows)
    if len(rows) == 1:
        return ", ".join([*(f"score {value:z.2f}" for value in values), *states])
    tally = ", ".join(f"{number:,} {state}" for state, number in states.most_common())
    return f"scores from {min(values):z.2f} to {max(values):z.2f}; {tally}" if values else tally


def _summed_reading(point: TrendPoint) -> str:
    extremes = f"from {point.lowest:z.2f} to {point.highest:z.2f}"
    return f"mean score {point.mean:z.2f}, {extremes} in {count(point.segments, 'segment')}"


def _summed_chart(points: list[TrendPoint], across: Axis) -> Markup:
    times, lows, means, highs = np.array([(p.time.timestamp(), p.lowest, p.mean, p.highest) for p in points]).T
    chart, steps = Chart(across, score_axis(np.r_[lows, highs])), np.diff(times)
    runs = np.split(np.arange(len(times)), np.flatnonzero(steps > 3 * np.median(steps)) + 1 if len(steps) else [])
    shifted = np.array([2 * point.shifted > point.segments for point in points])
    disturbed = np.array([2 * point.disturbed > point.segments for point in points])
    marks = [
        ("range", "lowest to highest", "".join(chart.band(times[run], lows[run], highs[run]) for run in runs)),
        ("line", "mean score", "".join(chart.line(times[run], means[run]) for run in runs)),
        ("mostly-shifted", "mostly shifted", chart.dots(times[shifted], means[shifted])),
        ("mostly-disturbed", "mostly disturbed", chart.dots(times[disturbed], means[disturbed])),
        ("flagged", "mean above the threshold", chart.dots(times[means > 1], means[means > 1])),
        ("threshold", "threshold", chart.line([across.low, across.high], [1, 1])),
    ]
    return chart.svg("Score over time", marks, height=_HEIGHT)
