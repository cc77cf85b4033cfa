"""Simulated pumps, with what a PLC would say of them."""

from dataclasses import replace

import numpy as np
import pytest

import offkey
from offkey.datasets.reading import Stretch
from offkey.datasets.recording import Recording
from offkey.datasets.simulator import CLEAR, OBVIOUS, Fault, Machine, record, write_wav

RATE = 16_000
FAULTS = [Fault(kind, CLEAR, frequency=3000) for kind in ("tone", "noise", "impacts")]


def pump(seed, speed=100, fault=None):
    return record(Machine("pump", speed=speed / 100), seed, seconds=2, fault=fault)


def loud_room(seed):
    """Another machine, as loud as the pump is when it runs."""
    return record(Machine("fan", 3), seed, seconds=2)


def taken(samples, **said):
    return Recording("take", samples=samples[None], sample_rate=RATE, **said)


def row(model, samples, **said):
    return model.score_stretch(Stretch(Recording("take", model.machines[0], **said), samples, RATE, 0.0))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """From a manifest, and through its file: 56 to 64%, and full speed."""
    folder, lines = tmp_path_factory.mktemp("speeds"), ["path,condition"]
    for seed, speed in enumerate([*np.linspace(56, 64, 40), *[100] * 25]):
        write_wav(folder / f"{seed}.wav", pump(seed, speed))
        lines.append(f"{seed}.wav,{speed:.1f}")
    (folder / "list.csv").write_text("\n".join(lines))
    offkey.train(folder / "list.csv").save(folder / "model.offkey")
    return offkey.load(folder / "model.offkey")


def states(model, sounds, **said):
    return [row(model, each, **said).state for each in sounds]


@pytest.mark.parametrize(("speed", "other"), [(60, 100), (100, 60)])
def test_sound_is_normal_only_at_its_own_operating_point(model, speed, other):
    healthy = [pump(100 + seed, speed) for seed in range(6)]
    assert states(model, healthy, operating_point=float(speed)).count("normal") >= 5
    assert states(model, healthy).count("normal") >= 5, "without the signal, any learned sound is normal"
    assert states(model, healthy, operating_point=float(other)) == ["anomalous"] * 6
    assert f"but not at {other}" in row(model, healthy[0], operating_point=float(other)).note
    faulty = [pump(200, speed, each) for each in FAULTS]
    assert states(model, faulty, operating_point=float(speed)) == states(model, faulty) == ["anomalous"] * 3


@pytest.mark.parametrize(("speed", "nearest"), [(72, 64), (88, 100)])
def test_at_a_new_operating_point_only_a_clear_fault_is_anomalous(model, speed, nearest):
    for seed in range(4):
        found = row(model, pump(300 + seed, speed), operating_point=float(speed))
        assert (found.state, found.unlearned, found.drift) == ("shifted", True, None)
        assert f"condition {speed} was never learned, so it is compared with {nearest}" in found.note
    assert all(row(model, pump(200, speed, each), operating_point=float(speed)).state == "anomalous" for each in FAULTS)


def test_an_update_learns_a_new_operating_point_and_no_other(model):
    updated = model.update([taken(pump(400 + seed, 80), operating_point=80.0) for seed in range(10)])
    fresh = [pump(420 + seed, 80) for seed in range(5)]
    rows = [row(updated, each, operating_point=80.0) for each in fresh]
    assert [each.state for each in rows].count("normal") >= 4 and not any(each.unlearned for each in rows)
    assert states(updated, fresh, operating_point=60.0) == ["anomalous"] * 5
    assert row(updated, pump(1, 90), operating_point=90.0).unlearned


def test_recipes_are_apart_and_a_new_one_is_named():
    takes = [taken(pump(seed, 100 - seed % 2 * 30), operating_point=["glass", "pet"][seed % 2]) for seed in range(30)]
    model = offkey.train(takes)
    assert "(condition 'glass')" in str(model.summary)
    assert [row(model, pump(50), operating_point=each).state for each in ("glass", "pet")] == ["normal", "anomalous"]
    assert [row(model, pump(50), operating_point=each).unlearned for each in ("glass", "tin", 3.0)] == [0, 1, 1]


def test_a_machine_that_is_meant_to_stand_still_is_stopped_whatever_the_room_does(model):
    rooms = [loud_room(1), loud_room(2) * 4, loud_room(3) * 60, record(Machine("valve"), 1, seconds=2), pump(1) * 0.01]
    rooms = [each.clip(-1, 1) for each in rooms]
    assert states(model, rooms[:2]) == ["anomalous"] * 2
    assert states(model, rooms, running=False) == ["stopped"] * len(rooms)
    assert row(model, np.zeros(2 * RATE, np.float32), running=False).state == "sensor_fault"


def test_a_machine_that_is_heard_is_judged_whatever_its_signal_says(model):
    assert row(model, pump(100), running=False, operating_point=0.0).state == "normal"
    faults = [Fault(kind, severity) for kind in ("tone", "noise", "impacts") for severity in (CLEAR, OBVIOUS)]
    faulty = [pump(200, speed, each) for each in faults for speed in (60, 100)]
    assert states(model, faulty, running=False) == ["anomalous"] * len(faulty)


def test_training_leaves_out_the_room_of_a_stop_unless_the_signal_is_inverted():
    running = [taken(pump(seed), running=True) for seed in range(15)]
    model = offkey.train(running + [taken(loud_room(seed), running=False) for seed in range(15)])
    assert states(model, [pump(50), loud_room(50)]) == ["normal", "anomalous"]
    still = [taken(loud_room(seed) * 0.02, running=True) for seed in range(15)]
    inverted = offkey.train([replace(each, running=False) for each in running] + still)
    assert states(inverted, [pump(50), loud_room(50) * 0.02]) == ["normal", "stopped"]
    assert "signal says stopped while the machine is heard" in str(inverted.summary)


def test_a_model_without_operating_points_judges_by_sound_also_after_an_update():
    model = offkey.train([taken(pump(seed)) for seed in range(15)])
    model = model.update([taken(pump(20 + seed, 80), operating_point=80.0) for seed in range(6)])
    found = row(model, pump(50), operating_point=100.0)
    assert (found.state, found.unlearned) == ("normal", False)
