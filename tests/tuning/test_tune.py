from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import RATE, run, takes, write_takes

import offkey
from offkey.datasets.discover import find_recordings
from offkey.datasets.recording import Recording
from offkey.datasets.simulator import OBVIOUS, Fault, Machine, record, write_wav
from offkey.errors import OffkeyError
from offkey.judging.review import Review
from offkey.judging.verdict import verdict
from offkey.tuning.labels import with_fault_names
from offkey.tuning.naming import with_named_fault
from offkey.tuning.placing import Tally, flagged_out_of_sample, place

PUMP = Machine("pump")
BEARING, LEAK = Fault("impacts", OBVIOUS, 3000, 23), Fault("noise", OBVIOUS, 4500)
FAINT_WHINE = Fault("tone", 0.2, 2500)


def rare_above(scores):
    return 0.01**scores


def clips(seeds, fault=None, label=None, name=None):
    return [
        Recording(f"take {seed}", label=label, fault=name, samples=take[None], sample_rate=RATE)
        for seed, take in zip(seeds, takes(PUMP, seeds, fault), strict=True)
    ]


@pytest.fixture(scope="module")
def model(pump_model):
    return offkey.load(pump_model)


@pytest.fixture(scope="module")
def tuned(model):
    known = clips(range(100, 110), label="normal") + clips(range(110, 113), BEARING, "anomalous", "worn bearing")
    return offkey.tune(model, known + clips(range(113, 116), LEAK, "anomalous", "leak"), sensitivity=False)


@given(st.lists(st.floats(-1, 3), min_size=3, max_size=30), st.lists(st.floats(13, 500), min_size=1, max_size=30))
def test_the_threshold_lies_within_a_gap(healthy, faulty):
    assert max(*healthy, 1) < place(np.array(healthy), np.array(faulty), rare_above) < min(faulty)


def test_the_margin_is_wider_on_the_side_with_fewer_examples():
    few, many = (place(np.full(20, 2.0), np.full(number, 6.0), rare_above) for number in (2, 50))
    assert 2 < few < np.sqrt(2 * 6) < many < 6


def test_one_inaudible_fault_does_not_drag_the_threshold_down():
    assert place(np.linspace(0, 0.9, 10), np.array([0.3, 9, 12, 20]), rare_above) > 2


def test_an_example_is_judged_without_itself():
    healthy, faulty = np.array([0.1, 0.2, 0.3, 0.4, 9.0]), np.array([20.0, 25.0])
    assert place(healthy, faulty, rare_above) > 9
    assert [each.tolist() for each in flagged_out_of_sample(healthy, faulty, rare_above)] == [
        [False] * 4 + [True],
        [True] * 2,
    ]
    exact = stats.binomtest(1, 5, alternative="less").proportion_ci().high
    assert Tally(5, 5, 1, 1).at_most == pytest.approx(exact)


def test_a_raised_threshold_passes_faint_sound_still_finds_shifts_and_survives(model, tuned, tmp_path):
    factor = tuned.summary.machines["machine"].threshold
    assert factor > 2
    assert "too few recordings to claim much" in str(tuned.summary)
    tuned.update(clips(range(120, 124))).save(tmp_path / "model")
    faint, loud = clips(range(200, 203), FAINT_WHINE), clips(range(210, 213), BEARING)
    louder = [replace(each, samples=each.samples * 1.7) for each in clips(range(220, 223)) + faint]
    assert {row.state for row in model.score(faint)} == {"anomalous"}
    for old, new in zip(model.score(faint + loud), tuned.score(faint + loud), strict=True):
        assert new.score == pytest.approx(old.score / factor)
    for each in (tuned, offkey.load(tmp_path / "model")):
        assert {row.state for row in each.score(faint)} == {"normal"}
        assert {row.state for row in each.score(louder[:3])} == {"shifted"}
        assert "anomalous" not in {row.state for row in each.score(louder[3:])}
        assert {(row.state, row.note) for row in each.score(loud)} == {("anomalous", "like worn bearing")}


def test_a_lowered_threshold_catches_a_faint_fault_and_still_excuses_gain():
    blunt = offkey.train(clips(range(40)), false_alarm_rate=1e-7)
    known = clips(range(100, 110), label="normal") + clips(range(110, 115), FAINT_WHINE, "anomalous")
    sharp, faint = offkey.tune(blunt, known, sensitivity=False), clips(range(200, 204), FAINT_WHINE)
    assert {row.state for row in blunt.score(faint)} == {"normal"}
    assert {row.state for row in sharp.score(faint)} == {"anomalous"}
    louder = [replace(each, samples=each.samples * 1.7) for each in clips(range(220, 223))]
    assert {row.state for row in sharp.score(louder)} == {"shifted"}


@pytest.mark.parametrize("by_rate", [False, True])
def test_lasting_sound_between_the_thresholds_warns_and_never_alarms(model, tuned, by_rate):
    raised = offkey.tune(model, false_alarm_rate=1e-9, sensitivity=False) if by_rate else tuned
    between, loud, healthy = (raised.score(clips([200], fault))[0] for fault in (FAINT_WHINE, BEARING, None))
    review = Review(raised, "machine")

    def hear(rows):
        for row in rows:
            review.add(replace(row, start=2.0 * len(review), end=2.0 * len(review) + 2))
        return review.tracker.concern

    assert between.state == "normal"
    assert hear([between] * 1500) == "warning"
    assert "below the tuned threshold" in verdict(review).text
    assert hear(([between] + [healthy] * 6) * 50) == "healthy"
    assert hear([loud] * 600) == "alarm"
    assert hear([between] * 1500) == "warning"


def test_a_new_rate_gives_the_scores_of_training_with_it(pump, model, tuned):
    sound = clips(range(200, 203)) + clips([203], FAINT_WHINE)
    again = offkey.train(pump / "healthy", false_alarm_rate=0.001).score(sound)
    assert offkey.tune(tuned, false_alarm_rate=0.001, sensitivity=False).score(sound) == again != model.score(sound)


def test_a_fault_is_named_at_any_strength_and_a_new_one_is_not(tuned):
    def named(fault):
        rows = tuned.score(clips(range(300, 303), fault))
        assert {row.state for row in rows} == {"anomalous"}
        return {row.like for row in rows}

    assert named(replace(BEARING, severity=0.7, rate=23.4)) == {"worn bearing"}
    assert named(replace(LEAK, severity=0.7)) == {"leak"}
    for new in (Fault("tone", OBVIOUS, 4500), replace(BEARING, rate=7, frequency=900), replace(LEAK, frequency=700)):
        assert named(new) == {""}


def test_a_finding_names_a_fault_with_its_day(model):
    named = with_named_fault(model, "machine", " loose\nguard ", clips(range(300, 304), BEARING), date(2026, 3, 12))
    text = offkey.explain(named, record(PUMP, 400, seconds=2, fault=BEARING), sample_rate=RATE).text
    assert text.endswith("It sounds like loose guard, 12 March 2026.")
    assert with_named_fault(model, "machine", "nothing", clips(range(100, 102))) is None


def test_folders_name_faults(tmp_path):
    folders = ["good/a", "faulty", "faulty/Worn_bearing/2026-03-12", "faulty/pump-1", "leak", "bearing fault"]
    for folder in folders:
        write_wav(tmp_path / folder / "take.wav", np.zeros(9))
    named, presumed = with_fault_names(find_recordings(tmp_path), ["pump-1"])
    found = {each.path.parent.relative_to(tmp_path).as_posix(): (each.label, each.fault) for each in named}
    names = [None, "Worn bearing", None, "leak", "bearing fault"]
    assert [found[each] for each in folders] == [("normal", None), *(("anomalous", name) for name in names)]
    assert presumed == {"leak", "bearing fault"}


def test_what_cannot_be_tuned_on(tmp_path, pump, model):
    with pytest.raises(OffkeyError, match="is healthy or faulty"):
        offkey.tune(model, clips([100]))
    with pytest.raises(OffkeyError, match="none of these recordings is faulty"):
        offkey.tune(model, pump / "today" / "normal")
    folders = [write_takes(tmp_path / name, PUMP, range(100, 103)) for name in ("healthy", "more")]
    with pytest.raises(OffkeyError, match="whether the folder 'more' holds faults"):
        offkey.tune(model, folders)
    learned = offkey.tune(model, [pump / "healthy", pump / "today" / "faulty"])
    assert "Too few to move the threshold: 0 healthy" in str(learned.summary)
    assert learned.machine("machine").tuning is None


def test_the_command_prints_the_sensitivity_that_a_rate_costs(tmp_path):
    offkey.train(write_takes(tmp_path / "train", PUMP, range(32), seconds=0.5)).save(tmp_path / "old")
    result = run("tune", tmp_path / "old", "--false-alarm-rate", "0.001%", "-o", tmp_path / "new")
    lost = float(result.stderr.partition("Sensitivity lost: about ")[2].split()[0])
    assert 1 <= lost <= 20
    assert offkey.load(tmp_path / "new").manifest.false_alarm_rate == pytest.approx(1e-5)
