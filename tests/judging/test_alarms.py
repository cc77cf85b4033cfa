from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter
from timelines import LOUD, START, followed, rows, shifted, story

from offkey.judging.rules import MONTH, Rules, Settings
from offkey.judging.tracker import Tracker
from offkey.model.rows import scaled


def raised(rules, timeline, kind="alarm"):
    said = story(rules, timeline)
    return [number for number, own, change in said if own == kind and change in ("began", "escalated")]


@pytest.mark.parametrize("seconds", [1, 2, 10, 30])
def test_a_step_alarms_after_the_same_sound_at_any_segment_length(rules, seconds):
    assert [(each + 1) * seconds for each in raised(rules, rows([LOUD] * 100, seconds))] == [90]


def test_the_settings_set_the_waits(model):
    rules = Rules.of(model, "machine", Settings(alarm_after=30, clear_after=60))
    expected = [(1, "warning", "began"), (2, "alarm", "escalated"), (10, "alarm", "ended")]
    assert story(rules, rows([LOUD] * 5 + [0] * 9)) == expected


def test_a_smaller_budget_raises_the_levels(model):
    strict, loose = (Rules.of(model, "machine", Settings(budget)) for budget in (0.1, 10))
    assert all(high.level > low.level >= 1 - 1e-9 for high, low in zip(strict.alarm, loose.alarm, strict=True))


def test_a_single_bang_raises_nothing(rules):
    assert story(rules, rows([0, 0, 1000] + [0] * 50)) == []


def test_a_segment_that_reaches_back_counts_only_its_new_sound(rules):
    timeline = rows([LOUD] * 9)
    timeline[-1] = replace(timeline[-1], start=71.0, end=81.0)
    assert raised(rules, timeline) == []


def test_a_faint_lasting_fault_warns_and_then_alarms(rules):
    timeline = rows([rules.alarm[3].level + 0.01] * 800)
    assert raised(rules, timeline, "warning")[0] < 180
    assert raised(rules, timeline) == [719]


def test_an_alarm_holds_through_lulls_and_ends_after_normal_sound(rules):
    assert story(rules, rows([LOUD] * 9 + [0.5, 0.5, 0.5, 1.1] * 500))[2:] == []
    assert story(rules, rows([LOUD] * 100 + [0] * 30))[-1] == (129, "alarm", "ended")


@pytest.mark.parametrize("pause", ["stopped", "disturbed", "sensor_fault"])
def test_only_running_undisturbed_sound_adds_evidence_or_takes_it_away(cycling, pause):
    said = story(cycling, rows(([20] * 6 + [pause] * 12) * 10 + [pause] * 100))
    assert [each for each in said if each[1] == "alarm"] == [(20, "alarm", "escalated")]


@pytest.mark.parametrize(("on", "seconds"), [(1, 2), (1, 10), (3, 10), (6, 10), (8, 10), (1, 30)])
def test_a_loud_fault_for_a_third_of_the_time_alarms_within_15_minutes(rules, on, seconds):
    timeline = rows((([0] * 2 * on + [LOUD] * on) * 500)[: 3600 // seconds], seconds)
    (_, _), (number, transition) = followed(rules, timeline)[1]
    assert (number + 1) * seconds <= 900
    assert (transition.episode.kind, transition.episode.began.row) == ("alarm", 2 * on)


def test_so_does_one_that_comes_at_random(rules):
    timelines = (np.where(np.random.default_rng(seed).random(90) < 1 / 3, LOUD, 0) for seed in range(40))
    assert all(raised(rules, rows(each)) for each in timelines)


@pytest.mark.parametrize("every", [600, 1800, 8 * 3600, 7 * 86_400])
@pytest.mark.parametrize(("seconds", "per_clip"), [(0.1, 1), (2, 1), (2, 5), (10, 3)])
def test_timed_clips_raise_and_clear_an_alarm_in_three(rules, every, seconds, per_clip):
    clips = [0] * 5 + [LOUD] + [0] * 12 + [LOUD] * 4 + [0] + [LOUD] + [0] * 4
    said = story(rules, rows(np.repeat(clips, per_clip), seconds, every, per_clip))
    expected = [(19, "warning", "began"), (20, "alarm", "escalated"), (26, "alarm", "ended")]
    assert [(number // per_clip, *rest) for number, *rest in said] == expected


def test_a_fault_from_the_very_first_clip_alarms_within_four(rules):
    assert raised(rules, rows([LOUD] * 6, 2, every=1800)) == [3]


def test_a_snapshot_stands_for_the_time_since_the_one_before(rules):
    assert raised(rules, rows([0] * 10 + [LOUD] * 20, 0.1, every=10)) == [18]


def test_clips_without_times_count_as_their_sound(rules):
    assert raised(rules, rows([LOUD] * 50, 2, every=1800, start=None)) == [44]


def test_bad_clips_on_both_sides_of_a_long_gap_are_unrelated(rules):
    before = rows([0] * 5 + [LOUD], 2, every=1800)
    assert story(rules, before + rows([LOUD, 0], 2, every=1800, start=START + timedelta(days=5))) == []


@pytest.mark.parametrize("every", [None, 1800])
@pytest.mark.parametrize("pause", [1, 2, 9, 25])
@pytest.mark.parametrize("stray", [1.2, 1000])
def test_a_stray_flag_does_not_date_a_later_fault(rules, every, pause, stray):
    tracker, _ = followed(rules, rows([0, 0, stray] + [0] * pause + [LOUD] * 20, every=every))
    assert tracker.open["sound"].began.row == 3 + pause


def test_a_fault_is_dated_from_when_it_was_faint(rules):
    tracker, _ = followed(rules, rows([0] * 10 + [1.1, 1.1, 0] * 20 + [LOUD] * 20))
    assert tracker.open["sound"].began.row == 10


def test_an_alarm_worsens_each_time_that_its_score_doubles_and_never_for_a_bang(rules):
    scores = [10] * 40 + [1000] + [10] * 40 + [15] * 40 + [21] * 40 + [10] * 40 + [21] * 40 + [45] * 40
    worsened = [number for number, _, change in story(rules, rows(scores)) if change == "worsened"]
    assert [number // 40 for number in worsened] == [3, 6]


def test_a_restless_score_does_not_worsen(rules):
    scores = 20 * np.exp(np.random.default_rng(0).normal(0, 0.3, 3000))
    assert [change for *_, change in story(rules, rows(scores))] == ["began", "escalated"]


def test_a_different_kind_of_sound_worsens_an_alarm_once_and_few_segments_are_explained(rules):
    heard = [["tone"]] * 100 + [["burst"]] * 2 + [["tone"]] * 100 + [["tone", "impacts"]] * 200
    tracker, worsened, explained = Tracker(), [], 0
    for number, (row, kinds) in enumerate(zip(rows([LOUD] * len(heard)), heard, strict=True)):
        tracker, _ = tracker.after(row, rules)
        if tracker.wants_explanation:
            tracker, transitions = tracker.after_explanation(kinds)
            worsened, explained = worsened + [number] * len(transitions), explained + 1
    assert len(worsened) == 1
    assert 202 < worsened[0] < 215
    assert explained < len(heard) / 7


@pytest.mark.parametrize("length", [40, 3000])
@pytest.mark.parametrize(
    ("knots", "direction", "since"),
    [
        ([10, 10, 10], "steady", 0),
        ([10, 20, 30], "rising", 0),
        ([10, 10, 40], "rising", 0.5),
        ([40, 40, 10], "fading", 0.5),
        ([10, 40, 40, 40, 40], "steady", 0.25),
    ],
)
def test_an_episode_is_rising_steady_or_fading_since_some_time(rules, length, knots, direction, since):
    course = np.interp(np.linspace(0, len(knots) - 1, length), range(len(knots)), knots)
    scores = course * np.exp(np.random.default_rng(0).normal(0, 0.05, length))
    trend = followed(rules, rows(scores, every=1800))[0].trend
    assert (trend.direction, trend.since.row / length) == (direction, pytest.approx(since, abs=0.15))


def test_an_episode_that_has_fallen_quiet_is_fading(rules):
    trend = followed(rules, rows([LOUD] * 30 + [0] * 20))[0].trend
    assert (trend.direction, trend.since.row) == ("fading", 29)


@pytest.mark.parametrize("run", [1, 5, 9, 27, 90])
def test_the_budgets_hold_however_long_the_runs_of_flags(model, run):
    """Scores with the model's own tail, each repeated `run` times. Runs as long as a rung are the worst case."""
    threshold, budget, months = model.machine("machine").calibration.threshold, 60, 0.5
    rates = np.random.default_rng(run).random(round(months * MONTH / 10 / run))
    runs = [[scaled(threshold.at(rate), threshold, 0.01)] * run + [0] * 31 for rate in rates[rates < 0.01][:150]]
    heard = len(runs) * run * 10 / 0.01 / MONTH  # most of the normal sound is left out, which can only add alarms
    timeline, rules = rows(np.concatenate(runs)), Rules.of(model, "machine", Settings(budget))
    assert len(raised(rules, timeline)) <= budget * heard
    assert len(raised(rules, timeline, "warning")) <= 4 * budget * heard


ITEMS = [0, 1.5, LOUD, "stopped", "disturbed", "sensor_fault", "error", shifted(3), shifted(9, 6), shifted(3, 0, 0.9)]


@given(st.lists(st.tuples(st.sampled_from(ITEMS), st.integers(1, 25)), max_size=8), st.sampled_from([None, 20, 1800]))
def test_any_timeline_gives_the_same_through_json_and_each_episode_ends_once(cycling, runs, every):
    timeline, adapter = rows([item for item, length in runs for _ in range(length)], every=every), TypeAdapter(Tracker)
    tracker, said, open_now = Tracker(), [], set()
    for number, row in enumerate(timeline):
        stored = adapter.dump_json(tracker, exclude_defaults=True)
        assert len(stored) < 5000
        tracker, transitions = adapter.validate_json(stored).after(row, cycling)
        for each in transitions:
            said.append((number, each))
            assert (each.episode.topic in open_now) == (each.change != "began")
            open_now ^= {each.episode.topic} if each.change in ("began", "ended") else set()
        assert open_now == set(tracker.open)
    assert (tracker, said) == followed(cycling, timeline)


@pytest.mark.parametrize("kind", ["alarm", "warning", "sensor_fault", "stopped", "disturbed"])
def test_an_episode_that_was_opened_by_hand_ends_as_any_other(rules, kind):
    ((_, transition),) = followed(rules, rows([0] * 40), Tracker().opened(kind, 1234.0))[1]
    assert (transition.change, transition.episode.kind, transition.episode.began.time) == ("ended", kind, 1234.0)


def test_an_older_alarm_is_not_raised_again_but_can_worsen(rules):
    said = story(rules, rows([10] * 30 + [30] * 30), Tracker().opened("alarm", 0.0))
    assert [change for *_, change in said] == ["worsened"]


def test_accepting_an_alarm_drops_its_evidence(rules):
    tracker, (ended,) = followed(rules, rows([LOUD] * 20))[0].accepted("sound")
    assert (ended.change, tracker.concern, tracker.is_gathering) == ("ended", "healthy", False)
    assert story(rules, rows([LOUD] * 4), tracker) == []
