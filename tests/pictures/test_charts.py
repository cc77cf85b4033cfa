from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from offkey.pictures.charts import trend_svg

WEEK = 60_480  # segments of 10 s
MONDAY = datetime(2025, 3, 3, tzinfo=UTC)


def healthy(count, seed=0):
    return np.where(np.random.default_rng(seed).random(count) < 0.01, 1.1, 0.0)


def test_a_trend_stays_small_and_marks_only_lasting_anomalies():
    times, scores = MONDAY.timestamp() + 10 * np.arange(10 * WEEK), healthy(10 * WEEK)
    chart = trend_svg(times, scores, np.where(np.arange(len(times)) % 7, "normal", "stopped"))
    assert len(chart) < 20_000
    assert 'class="flagged"' not in chart
    scores[-WEEK:] = 3
    assert 'class="flagged"' in trend_svg(times, scores)


@pytest.mark.parametrize("span", [0, 1, 45, 4000, 3e5, 3e6, 4e7, 4e8])
def test_a_trend_takes_any_span_of_time_and_missing_scores(span):
    times = [MONDAY + timedelta(seconds=span * share) for share in (0, 0.5, 1)]
    assert "1 of 2 above the threshold" in trend_svg(times, [0.2, None, 1e6])
    assert "0 of 0 above the threshold" in trend_svg(times, [None] * 3)
