from datetime import timedelta

import numpy as np
import pytest
from timelines import LOUD, START, followed, rows, shifted

from offkey.judging.verdict import judge, with_undated

DAY = 86_400


@pytest.fixture
def judged(model):
    return lambda items, *more, **named: judge(model, "machine", rows(items, *more, **named))


def healthy(count, seed=0):
    return np.where(np.random.default_rng(seed).random(count) < 0.01, 1.1, 0.0).tolist()


@pytest.mark.parametrize(("count", "seeds"), [(20, 20), (360, 20), (8640, 2)])
def test_chance_alone_is_normal(judged, count, seeds):
    assert {judged(healthy(count, seed)).outcome for seed in range(seeds)} == {"normal"}


def test_its_episodes_are_those_of_the_tracker(model, rules):
    timeline = rows([0] * 9 + [LOUD] * 20 + [0] * 40 + ["sensor_fault"] * 9 + [0] * 9)
    ended = [each.episode for _, each in followed(rules, timeline)[1] if each.change == "ended"]
    assert judge(model, "machine", timeline).episodes == ended
    assert len(ended) == 2


@pytest.mark.parametrize(("score", "afterwards"), [(LOUD, "recovered"), (1.3, "unusual")])
def test_ten_bad_minutes_in_a_day_are_found_and_dated(judged, score, afterwards):
    scores = healthy(4320) + [score] * 60
    assert judged(scores).outcome == "changed"
    assert "since 2026-03-02 12:00 (10 minutes)" in judged(scores).text
    later = judged(scores + [0] * 100 + healthy(2000))
    assert later.outcome == afterwards
    assert "from 2026-03-02 12:00 to 2026-03-02 12:09" in later.text


def test_normal_sound_is_said_to_come_before_a_failure_only_if_it_did(judged):
    failures = ["sensor_fault"] * 35
    assert "Before that it sounded normal." in judged([0, *failures], every=3600).text
    assert "Otherwise it sounded normal." in judged([*failures, 0], every=3600).text


def test_an_intermittent_faint_fault_is_a_change(judged):
    assert judged([0] * 1000 + ([0] * 5 + [1.3]) * 160 + [0, 0]).outcome == "changed"


def test_one_loud_moment_is_unusual_unless_it_is_the_newest_sound(judged):
    assert judged([*healthy(500), LOUD, *healthy(500)]).outcome == "unusual"
    assert judged([LOUD]).outcome == "changed"
    newest = judged([0] * 200 + [LOUD], every=1800)
    assert (newest.outcome, newest.episodes) == ("changed", [])
    assert "since 2026-03-06 04:00" in newest.text


def test_an_earlier_bang_does_not_date_the_change(judged):
    text = judged([0, 1000] + [0] * 3 + [LOUD] * 5, every=DAY).text
    assert "since 2026-03-07 00:00 (4 days): 5 of 5 segments" in text
    assert "2026-03-03" not in text


def test_two_bad_clips_five_days_apart_are_two_moments(model):
    timeline = rows([0] * 9 + [LOUD], every=1800) + rows([LOUD] + [0] * 9, every=1800, start=START + timedelta(days=5))
    verdict = judge(model, "machine", timeline)
    assert verdict.outcome == "unusual"
    assert "2 moments" in verdict.text


@pytest.mark.parametrize(
    ("latest", "outcome"),
    [("stopped", "stopped"), ("sensor_fault", "sensor_fault"), ("disturbed", "not_heard"), (shifted(4), "shifted")],
)
def test_the_verdict_is_the_latest_state_by_the_clock_and_an_open_alarm_outranks_it(judged, latest, outcome):
    verdict = judged([0] * 30 + [latest] * 16, 2, every=DAY / 3)
    assert verdict.outcome == outcome
    assert "since 2026-03-12 00:00 (5 days)" in verdict.text
    assert judged([latest] * 16 + [0] * 30, 2, every=DAY / 3).outcome == "normal"
    if outcome != "shifted":  # which is the usual sound again, and ends an alarm
        both = judged([0] * 24 + [LOUD] * 6 + [latest] * 16, 2, every=DAY / 3)
        assert both.outcome == "changed"
        assert "since 2026-03-10 00:00" in both.text
        assert "since 2026-03-12 00:00 (5 days)" in both.text


def test_a_bang_during_a_stop_is_no_change_but_a_fault_just_before_one_is(judged):
    assert judged([0] * 30 + ["stopped"] * 30 + [LOUD] + ["stopped"] * 30).outcome == "stopped"
    assert judged([0] * 30 + [LOUD] * 2 + ["stopped"] * 30).outcome == "changed"


def test_it_says_when_the_machine_was_last_heard(judged):
    verdict = judged([0] * 4 + ["sensor_fault"] * 4, every=DAY)
    assert verdict.last_heard == START + timedelta(days=3)
    assert verdict.text.endswith("Last heard 2026-03-05 00:00.")


def test_a_stop_in_the_past_is_measured_by_the_clock(judged):
    assert "stood still for 5 days" in judged([0] * 3 + ["stopped"] * 15 + [0] * 6, 2, every=DAY / 3).text


@pytest.mark.parametrize("start", [START, None])
@pytest.mark.parametrize("readable", [0, 17, 35])
def test_mostly_unreadable_files_are_not_normal(judged, start, readable):
    items = ["error"] * 36
    items[readable] = 0
    assert judged(items, 2, every=1200, start=start).outcome == "sensor_fault"


@pytest.mark.parametrize(("state", "outcome"), [("stopped", "stopped"), (shifted(4), "shifted"), ("error", "unjudged")])
def test_a_brief_recording_has_the_state_of_its_sound(judged, state, outcome):
    assert judged([state], start=None).outcome == outcome


def test_files_without_times_are_never_called_recovered(judged):
    assert judged([LOUD] * 20 + [0] * 60, every=60, start=None).outcome == "changed"
    in_one_file = judged([0] * 9 + [LOUD] * 20 + [0] * 60, start=None)
    assert in_one_file.outcome == "recovered"
    assert "from 0:01:30 to 0:04:50" in in_one_file.text


def test_files_without_times_can_only_make_a_verdict_more_urgent(judged):
    dated = judged([0] * 9 + ["stopped"] * 9)
    assert with_undated(dated, judged([0], start=None)).outcome == "stopped"
    assert with_undated(dated, judged([LOUD], start=None)).outcome == "changed"
