from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import offkey
from offkey.datasets.recording import Recording
from offkey.pictures.charts import trend_svg
from offkey.reporting.history import STATES, History
from offkey.reporting.verdict import verdict

WEEK = 60_480  # segments of 10 s
MONDAY = datetime(2025, 3, 3, tzinfo=UTC)


@pytest.fixture(scope="module")
def judge(pump_model):
    model = offkey.load(pump_model)

    def judged(scores, **states):
        history = History(model, [Recording("week.wav", model.machines[0])])
        history.segments = segments = np.zeros(len(scores), history.segments.dtype)
        segments["start"] = 10 * np.arange(len(scores))
        segments["end"], segments["time"] = segments["start"] + 10, segments["start"] + MONDAY.timestamp()
        segments["score"] = scores
        segments["state"] = np.where(segments["score"] > 1, STATES.index("anomalous"), STATES.index("normal"))
        for state, where in states.items():
            segments["state"][where] = STATES.index(state)
        return verdict(history)

    return judged


def healthy(count, seed=0):
    return np.where(np.random.default_rng(seed).random(count) < 0.01, 1.1, 0.0)


@pytest.mark.parametrize("count", [20, 360, WEEK])
def test_chance_alone_raises_no_alarm(judge, count):
    assert {judge(healthy(count, seed)).outcome for seed in range(20)} == {"normal"}


def test_ten_bad_minutes_in_a_week_are_found_and_dated(judge):
    scores = healthy(WEEK)
    scores[8640:8700] = 1.3
    assert judge(scores).outcome == "recovered"
    assert "from 2025-03-04 00:00 to 2025-03-04 00:09" in judge(scores).text
    assert judge(scores[:8700]).outcome == "changed"


def test_an_intermittent_fault_is_a_change(judge):
    scores = healthy(2000)
    scores[1000::8] = 1.3
    assert judge(scores).outcome == "changed"


def test_one_loud_moment_is_unusual_and_one_loud_clip_is_a_change(judge):
    assert judge(np.r_[healthy(500), 50, healthy(500)]).outcome == "unusual"
    assert judge([50]).outcome == "changed"


def test_stops_and_sensor_faults(judge):
    scores = np.r_[np.zeros(100), np.full(100, 30)]
    assert judge(scores, stopped=slice(100, None)).outcome == "normal"
    assert judge(scores, stopped=slice(None)).outcome == "stopped"
    assert judge(scores, sensor_fault=slice(100, None)).outcome == "sensor_fault"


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
