import json

import numpy as np
import pytest
import soxr
from support import RATE, takes

import offkey
from offkey.datasets.simulator import KINDS, Fault, Machine, record
from offkey.features import pulses

TIME = np.arange(4 * RATE) / RATE


def take(kind, fault=None, seed=500):
    return record(Machine(kind), seed, seconds=4, fault=fault)


def explained(model, samples):
    explanation = offkey.explain(model, samples, sample_rate=RATE)
    json.dumps(explanation.to_dict(), allow_nan=False)
    return explanation


@pytest.mark.parametrize("machine", KINDS)
@pytest.mark.parametrize(
    ("fault", "figure", "truth", "words"),
    [
        (Fault("tone", 0.7, frequency=1830), "frequency_hz", pytest.approx(1830, rel=0.005), "new tone at 1,8"),
        (Fault("impacts", 0.8, rate=13.3), "rate_hz", pytest.approx(13.3, rel=0.01), "times a second"),
        (Fault("speed", 0.75), "speed_percent", pytest.approx(9, abs=1.5), "% faster"),
        (Fault("level", 0.5), "decibels", pytest.approx(4.5, abs=1), "at all frequencies"),
        (Fault("noise", 0.9, frequency=3000), "low_hz", pytest.approx(1900, abs=800), "broadband noise"),
    ],
    ids=lambda value: getattr(value, "kind", ""),
)
def test_names_each_fault_and_measures_it(model_of, machine, fault, figure, truth, words):
    explanation = explained(model_of(machine), take(machine, fault))
    assert explanation.kind == fault.kind
    assert getattr(explanation.changes[0], figure) == truth
    assert words in explanation.text


def test_a_surging_fan_is_a_new_rhythm_at_the_rate_of_its_surges(model_of):
    sound = take("fan")
    surges = 1 + 0.54 * np.sin(2 * np.pi * 2.7 * np.arange(len(sound)) / RATE)
    change = explained(model_of("fan"), sound * surges).changes[0]
    assert (change.kind, change.rate_hz) == ("rhythm", pytest.approx(2.7, abs=0.15))
    assert "swells and fades" in change.text


@pytest.mark.parametrize("machine", ["pump", "valve"])
def test_dropped_beats_are_a_weaker_rhythm_where_the_beats_ring(model_of, machine):
    change = explained(model_of(machine), take(machine, Fault("rhythm", 0.9))).changes[0]
    assert change.kind == "rhythm"
    assert "skips beats" in change.text
    assert change.decibels < -0.5
    assert 1500 < (change.low_hz + change.high_hz) / 2 < 6000


@pytest.mark.parametrize("machine", KINDS)
def test_healthy_sound_has_no_change(model_of, machine):
    kinds = [explained(model_of(machine), take(machine, seed=seed)).kind for seed in range(600, 606)]
    assert kinds.count("none") >= 5


@pytest.mark.parametrize("rate", [3.1, 87.0, 107.0, 162.0, 236.0])
def test_impacts_from_slow_to_faster_than_the_envelopes_frames(model_of, rate):
    change = explained(model_of("fan"), take("fan", Fault("impacts", 0.7, frequency=4000, rate=rate))).changes[0]
    assert (change.kind, change.rate_hz) == ("impacts", pytest.approx(rate, rel=0.02))


@pytest.mark.parametrize(("gain", "speed"), [(1.6, 1), (1, 1.03), (1, 0.985)])
def test_a_fault_on_top_of_a_shift_is_named_first(model_of, gain, speed):
    sound = gain * record(Machine("pump", speed=speed), 500, seconds=4, fault=Fault("tone", 0.9, frequency=1830))
    change = explained(model_of("pump"), sound).changes[0]
    assert (change.kind, change.frequency_hz) == ("tone", pytest.approx(1830, rel=0.005))


def test_says_when_a_tone_is_heard(model_of):
    squeal = 0.02 * np.sin(2 * np.pi * 4400 * TIME) * ((TIME > 1.5) & (TIME < 2.7))
    change = explained(model_of("pump"), take("pump") + squeal).changes[0]
    assert (change.kind, change.start, change.end) == ("tone", pytest.approx(1.5, abs=0.1), pytest.approx(2.7, abs=0.1))
    assert "from 1." in change.text


def test_a_tone_with_overtones_is_named_by_its_fundamental(model_of):
    buzz = sum(0.01 * np.sin(2 * np.pi * 910 * order * TIME) for order in (1, 2, 3))
    assert explained(model_of("pump"), take("pump") + buzz).changes[0].frequency_hz == pytest.approx(910, rel=0.005)


def test_one_bang_is_a_burst_at_its_time(model_of):
    bang = 0.3 * np.random.default_rng(0).standard_normal(len(TIME)) * (np.abs(TIME - 2.21) < 0.01)
    change = explained(model_of("fan"), take("fan") + bang).changes[0]
    assert (change.kind, change.start) == ("burst", pytest.approx(2.2, abs=0.05))


def test_harder_clicks_over_the_same_hiss():
    def valve(seed, strength):
        hiss, clicks = np.random.default_rng(seed).standard_normal((2, len(TIME)))
        return 0.003 * hiss + strength * clicks * np.exp(-(TIME % 1.9) / 0.004) * (TIME > 1)

    model = offkey.train([valve(seed, 0.2) for seed in range(16)], sample_rate=RATE)
    explanation = explained(model, valve(99, 0.5))
    assert (explanation.kind, explanation.changes[0].decibels) == ("clicks", pytest.approx(8, abs=3))


def test_slower_and_quieter(model_of):
    slower = soxr.resample(take("pump"), 0.94 * RATE, RATE)[: len(TIME)]
    assert explained(model_of("pump"), slower).changes[0].speed_percent == pytest.approx(-6, abs=1)
    assert "quieter at all frequencies" in explained(model_of("pump"), take("pump") / 2).text


def test_compares_with_the_nearest_operating_condition():
    slow, fast = Machine("fan", speed=0.8), Machine("fan", speed=1.2)
    model = offkey.train(takes(slow, range(12), seconds=4) + takes(fast, range(20, 32), seconds=4), sample_rate=RATE)
    change = explained(model, record(slow, 99, seconds=4, fault=Fault("level", 0.6))).changes[0]
    assert (change.kind, change.decibels) == ("level", pytest.approx(5.4, abs=1))


@pytest.mark.parametrize(("rate", "frequency"), [(1000, 310), (192_000, 41_000)])
def test_other_sample_rates_and_the_shortest_segments(rate, frequency):
    sound = np.random.default_rng(1).standard_normal((9, rate // 2)).astype(np.float32) / 50
    model = offkey.train(list(sound[1:]), sample_rate=rate, model_rate=rate)
    half = (sound[0] + 0.05 * np.sin(2 * np.pi * frequency * np.arange(rate // 2) / rate))[: rate // 4]
    explanation = offkey.explain(model, half, sample_rate=rate)
    assert explanation.changes[0].frequency_hz == pytest.approx(frequency, rel=0.01)
    assert ("times slower" in explanation._repr_html_()) == (rate > 48_000)


@pytest.mark.parametrize("rate", [1000, 22_050, 384_000])
def test_descriptors_keep_their_length_and_stay_finite(rate):
    noise = np.random.default_rng(0).standard_normal(2 * rate).astype(np.float32)
    for samples in (noise, noise[: rate // 4], 0 * noise):
        vectors = [describe(offkey.Segment(samples, rate, 0.43 * rate)) for describe in pulses.DESCRIPTORS.values()]
        assert [(len(each), each.dtype) for each in vectors] == [(336, np.float32), (48, np.float32)]
        assert all(np.isfinite(each).all() for each in vectors)
