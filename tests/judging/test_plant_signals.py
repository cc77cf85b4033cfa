import pytest
from timelines import LOUD, followed, rows, story

from offkey.judging.rules import Rules, Settings
from offkey.judging.verdict import judge

RUNS = {"state": "normal", "score": 0.0, "running": True}
RESTS = {"state": "stopped", "score": 0.0, "running": False}
SILENT, HEARD = RESTS | {"running": True}, RUNS | {"running": False}
NEW = {"state": "shifted", "score": 0.2, "operating_point": 80.0, "unlearned": True}


def test_starts_stops_and_run_downs_that_were_meant_are_no_events(rules):
    timeline = rows(([SILENT] * 5 + [RUNS] * 20 + [HEARD] * 5 + [RESTS] * 500) * 3 + [HEARD] * 5 + [SILENT] * 5)
    assert story(rules, timeline) == []


@pytest.mark.parametrize(("contrary", "words"), [(SILENT, "broken belt"), (HEARD, "stuck or inverted")])
def test_sound_that_contradicts_the_signal_for_a_minute_is_one_event(rules, contrary, words):
    timeline = rows([RUNS] * 10 + [contrary] * 100 + [RUNS] * 10)
    assert story(rules, timeline) == [(15, "mismatch", "began"), (112, "mismatch", "ended")]
    assert words in followed(rules, timeline)[1][0][1].text


def test_a_slow_starter_can_be_given_longer(model):
    rules = Rules.of(model, "machine", Settings(mismatch_after=300))
    assert story(rules, rows([SILENT] * 29 + [RUNS] * 10 + [SILENT] * 30)) == [(68, "mismatch", "began")]


def test_a_stuck_signal_holds_back_no_alarm(rules):
    faulty = {"state": "anomalous", "score": LOUD}
    alone = story(rules, rows([faulty] * 20))
    said = story(rules, rows([faulty | {"running": False}] * 20))
    assert [each for each in said if each[1] != "mismatch"] == alone and alone[-1][1] == "alarm"


def test_a_new_operating_point_is_one_warning_and_a_fault_there_alarms(rules):
    assert story(rules, rows(([NEW] * 5 + [RUNS] * 10) * 10)) == [], "a ramp passes through"
    tracker, ((_, warning),) = followed(rules, rows([NEW] * 500))
    assert (warning.episode.topic, tracker.concern) == ("operating_point", "warning")
    assert "condition 80, which was never learned" in warning.text
    assert followed(rules, rows([NEW | {"state": "anomalous", "score": LOUD}] * 10), tracker)[0].concern == "alarm"
    assert tracker.accepted("operating_point")[0].concern == "healthy"
    assert followed(rules, rows([RUNS] * 30), tracker)[0].concern == "healthy"


def test_a_verdict_names_what_the_signals_show(model):
    tripped = judge(model, "machine", rows([RUNS] * 20 + [SILENT] * 20))
    assert tripped.outcome == "changed" and "meant to run, but not been heard since" in tripped.text
    assert "never learned" in judge(model, "machine", rows([RUNS] * 20 + [NEW] * 20)).text
