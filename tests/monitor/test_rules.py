import numpy as np
import pytest

import offkey
from offkey.model.rows import scaled
from offkey.monitor.config import Alarms
from offkey.monitor.rules import Activity, Evidence, Rule
from offkey.monitor.units import MONTH


@pytest.fixture(scope="module")
def model(pump_model):
    return offkey.load(pump_model)


def rule_of(model, **settings):
    return Rule.of(model, model.machines[0], Alarms(**settings))


def concerns(rule, scores, seconds=10):
    evidence, found = Evidence(), []
    for score in scores:
        evidence = rule.after(evidence, score, seconds)
        found.append(evidence.concern)
    return found


def alarms_in(found):
    return sum(after == "alarm" != before for before, after in zip(["healthy", *found], found, strict=False))


@pytest.mark.parametrize("seconds", [1, 2, 10, 30])
def test_a_step_alarms_after_the_same_sound_at_any_segment_length(model, seconds):
    assert (concerns(rule_of(model), [50] * 100, seconds).index("alarm") + 1) * seconds == 90


def test_a_single_bang_raises_nothing(model):
    assert set(concerns(rule_of(model), [0, 0, 1000, 0, 0] + [0] * 50)) == {"healthy"}


@pytest.mark.parametrize("score", [1.1, 50])
def test_intermittent_sound_is_one_lasting_warning(model, score):
    found = concerns(rule_of(model), [score, 0, 0] * 2000)
    assert set(found[found.index("warning") :]) == {"warning"}


def test_a_faint_lasting_fault_warns_and_then_alarms(model):
    rule = rule_of(model)
    found = concerns(rule, [rule.alarm[2].level + 0.01] * 1000)
    assert found.index("warning") < 30 < found.index("alarm") == 719


def test_an_alarm_holds_through_lulls_and_ends_after_normal_sound(model):
    rule = rule_of(model)
    assert set(concerns(rule, [50] * 9 + [0.5, 0.5, 0.5, 1.1] * 3000)[8:]) == {"alarm"}
    assert concerns(rule, [50] * 1000 + [0] * 30)[-2:] == ["alarm", "healthy"]


def test_a_smaller_budget_raises_the_levels(model):
    strict, loose = rule_of(model, false_alarms_per_month=0.1), rule_of(model, false_alarms_per_month=10)
    assert all(high.level > low.level >= 1 - 1e-9 for high, low in zip(strict.alarm, loose.alarm, strict=True))


@pytest.mark.parametrize("run", [1, 9, 90])
def test_the_budget_holds_however_long_the_runs_of_flags(model, run):
    """Scores with the model's own tail, each repeated `run` times. Runs as long as a rung are the worst case."""
    threshold, budget = model.machine(model.machines[0]).calibration.threshold, 60
    rates = np.random.default_rng(run).random(round(MONTH / 10 / run / 2))
    scores = np.repeat([scaled(threshold.at(rate), threshold, 0.01) if rate < 0.02 else 0 for rate in rates], run)
    alarms = alarms_in(concerns(rule_of(model, false_alarms_per_month=budget), scores.tolist()))
    assert alarms <= budget / 2
    assert (alarms > 0) == (run > 1)


def test_a_stop_must_last_and_so_must_its_end():
    activity, found = Activity(), []
    for state in ["stopped", "normal", "stopped", "stopped", "stopped", "normal", "stopped", "error", "error", "error"]:
        activity = activity.after(state, 10, Alarms())
        found.append(activity.doing)
    assert found == ["running"] * 4 + ["stopped"] * 5 + ["sensor_fault"]
