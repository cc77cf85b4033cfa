"""A machine's scores as a chart: each segment for up to a day, and the hourly sums beyond that."""

import numpy as np
from markupsafe import Markup

from offkey.monitor.history import scores
from offkey.monitor.history.scores import TrendPoint
from offkey.monitor.watch import Watch
from offkey.pictures.axes import date_axis, score_axis
from offkey.pictures.charts import Chart, trend_svg

_HEIGHT = 200


def trend_chart(watch: Watch, end: float, span: float) -> Markup:
    if scores.needs_hours(watch.database, watch.id, end, span):
        return _summed(scores.trend(watch.database, watch.id, end, span))
    rows = scores.within(watch.database, watch.id, end, span)
    times, values, states = ([row[column] for row in rows] for column in range(3))
    return Markup(trend_svg(times, values, states, height=_HEIGHT))


def _summed(points: list[TrendPoint]) -> Markup:
    times, lows, means, highs = np.array([(p.time.timestamp(), p.lowest, p.mean, p.highest) for p in points]).T
    across = date_axis(times, points[-1].time.astimezone().tzinfo)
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
