import numpy as np
import pytest
from timelines import LOUD, followed, rows, shifted, story

from offkey.judging.rules import Rules, Settings


def kinds(rules, timeline, tracker=None):
    return [(kind, change) for _, kind, change in story(rules, timeline, tracker)]


def wavering(gains, seed=0, **more):
    return [shifted(gain + error, **more) for gain, error in zip(gains, noise(len(gains), seed), strict=True)]


def noise(length, seed):
    return np.random.default_rng(seed).normal(0, 0.3, length)


@pytest.mark.parametrize("every", [None, 1800])
@pytest.mark.parametrize("gain", [2, 4, -5.5])
def test_a_step_that_stays_put_is_one_warning_that_names_it(rules, every, gain):
    tracker, ((_, warning),) = followed(rules, rows([0] * 20 + wavering([gain] * 1500), every=every))
    assert (warning.episode.topic, warning.episode.kind, warning.episode.began.row) == ("shift", "warning", 20)
    assert ("dB louder" if gain > 0 else "dB quieter") in warning.text
    assert tracker.open["shift"].shift.gain_db == pytest.approx(gain, abs=0.3)


def test_a_brief_shift_is_nothing_and_a_lasting_one_ends_when_it_is_gone(rules):
    assert story(rules, rows([shifted(4)] * 12 + [0] * 50)) == []
    assert kinds(rules, rows([shifted(4)] * 40 + [0] * 30)) == [("warning", "began"), ("warning", "ended")]


def test_a_slight_shift_must_last_for_hours(rules):
    assert story(rules, rows([0] + [shifted(1.1)] * 1000)) == [(900, "warning", "began")]


def test_a_shift_that_shows_in_only_some_clips_does_not_warn_again_and_again(rules):
    months = (
        [shifted(2) if each < 0.3 else 0 for each in np.random.default_rng(seed).random(1440)] for seed in range(5)
    )
    warnings = [kinds(rules, rows(month, every=1800)).count(("warning", "began")) for month in months]
    assert 1 <= np.mean(warnings) <= 2


def test_a_fault_on_top_of_a_shift_alarms_from_its_own_start(rules):
    tracker, _ = followed(rules, rows([shifted(4)] * 40 + [LOUD] * 9))
    assert (tracker.concern, tracker.open["sound"].began.row) == ("alarm", 40)


@pytest.mark.parametrize(("every", "length"), [(None, 120), (None, 2000), (1800, 48)])
def test_a_shift_that_keeps_growing_alarms_within_its_bounds(rules, every, length):
    tracker, said = followed(rules, rows(wavering(np.linspace(0, 6.5, length)), every=every))
    assert (tracker.open["sound"].kind, tracker.open["sound"].grounds) == ("alarm", "growth")
    assert "dB louder" in said[-1][1].text


def test_a_shift_that_has_stopped_growing_is_steady(rules):
    ramp = np.linspace(0, 6, 300)
    assert followed(rules, rows([shifted(gain) for gain in ramp]))[0].trend.direction == "rising"
    assert followed(rules, rows([shifted(gain) for gain in [*ramp, *[6] * 300]]))[0].trend.direction == "steady"


def test_the_time_of_day_is_no_growth(rules):
    gains = 2 + 2 * np.sin(np.linspace(0, 10 * np.pi, 2000))
    assert ("alarm", "began") not in kinds(rules, rows(wavering(gains)))


def test_growth_counts_from_the_first_training_however_often_it_was_accepted(rules):
    tracker, concerns = None, []
    for gain in (2, 4, 6):
        tracker, _ = followed(rules, rows([shifted(gain, accepted=gain - 2)] * 40), tracker)
        concerns.append(tracker.concern)
        tracker, _ = tracker.accepted("sound", "shift")
        tracker, said = followed(rules, rows([shifted(gain, accepted=gain)] * 100), tracker)
        assert said == []
    assert concerns == ["warning", "warning", "alarm"]


def test_a_shift_beyond_the_bounds_of_the_first_training_alarms_unless_it_returns_towards_it(rules):
    assert followed(rules, rows([shifted(8, accepted=5)] * 9))[0].concern == "alarm"
    assert followed(rules, rows([shifted(9, accepted=12)] * 100))[0].concern == "warning"


def test_a_steadily_unusual_remainder_alarms_and_an_occasional_one_does_not(rules):
    assert followed(rules, rows([shifted(3, remainder=0.8)] * 100))[0].open["sound"].grounds == "remainder"
    occasional = [shifted(3, remainder=0.8), shifted(3), shifted(3)] * 300
    assert kinds(rules, rows(occasional)) == [("warning", "began")]
    assert ("alarm", "ended") in kinds(rules, rows([LOUD] * 9 + occasional))


def test_lasting_disturbance_says_that_the_machine_cannot_be_heard(rules):
    assert story(rules, rows(["disturbed"] * 18 + [0] * 50)) == []
    _, ((_, began), (_, ended)) = followed(rules, rows((["disturbed"] * 4 + [0]) * 40 + [0] * 30))
    assert "cannot be heard" in began.text
    assert (ended.change, ended.episode.kind) == ("ended", "disturbed")


@pytest.mark.parametrize("dead", ["sensor_fault", "error", "too_short"])
@pytest.mark.parametrize("every", [None, 1800])
def test_a_microphone_that_is_dead_two_thirds_of_the_time_is_one_sensor_fault(rules, dead, every):
    assert kinds(rules, rows([0, dead, dead] * 100, every=every)) == [("sensor_fault", "began")]


def test_a_sensor_fault_that_soon_returns_takes_longer_to_end(rules):
    said = story(rules, rows((["sensor_fault"] * 12 + [0] * 6) * 20 + [0] * 30))
    assert [(number, change) for number, _, change in said] == [
        (2, "began"),
        (14, "ended"),
        (20, "began"),
        (383, "ended"),
    ]


def test_a_rare_dropout_is_no_sensor_fault(rules):
    assert story(rules, rows((["sensor_fault"] + [0] * 9) * 50, every=1800)) == []


def test_a_sensor_is_judged_without_a_model():
    timeline = rows([{"state": "normal", "score": None}] * 3 + ["sensor_fault"] * 3)
    assert story(Rules.without_model(10, Settings()), timeline) == [(5, "sensor_fault", "began")]


def test_a_stop_must_last_and_so_must_its_end(rules):
    timeline = rows(["stopped", 0, "stopped", "stopped", "stopped", 0, "stopped", 0, 0, 0])
    assert story(rules, timeline) == [(4, "stopped", "began"), (9, "stopped", "ended")]


@pytest.mark.parametrize("run", [1, 6])
def test_routine_stops_are_a_state_and_no_episode(cycling, run):
    tracker, said = followed(cycling, rows(([0] * run + ["stopped"] * 14) * 30))
    assert (tracker.stopped, said) == (True, [])


def test_a_stop_clearly_longer_than_any_in_training_is_an_episode_and_bangs_in_it_are_none(cycling):
    tracker, ((number, began),) = followed(cycling, rows([0] * 6 + (["stopped"] * 60 + [LOUD]) * 20))
    assert (tracker.stopped, began.episode.kind, began.episode.began.row) == (True, "stopped", 6)
    assert 180 < 10 * (number - 6) < 260


def test_a_fault_in_runs_of_one_segment_alarms(cycling):
    assert kinds(cycling, rows(([LOUD] + ["stopped"] * 10) * 20)) == [("warning", "began"), ("alarm", "escalated")]


def test_clips_that_happen_to_fall_into_stops_are_no_long_stop(cycling):
    assert story(cycling, rows((["stopped"] * 10 + [0]) * 20, 2, every=1800)) == []
    assert kinds(cycling, rows(["stopped"] * 24, 2, every=1800)) == [("stopped", "began")]


def test_learning_afresh_ends_all_but_a_sensor_fault(rules):
    tracker, ended = followed(rules, rows([shifted(4)] * 40 + [LOUD] * 9 + ["sensor_fault"] * 3))[0].afresh()
    assert ({each.episode.topic for each in ended}, set(tracker.open)) == ({"sound", "shift"}, {"sensor"})
