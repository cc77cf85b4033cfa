"""Ways of running, stops and strays, on simulated machines."""

import re
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest
from support import RATE, at_level, room, run, states, takes, tone, voice

import offkey
from offkey.datasets.simulator import OBVIOUS, Fault, Machine, record, write_wav

PUMP = Machine("pump")
HEALTHY = takes(PUMP, range(100))
FRESH = takes(PUMP, range(200, 220))
FAINT_FAULTS = takes(PUMP, range(300, 330), Fault("noise", 0.42))
ROOMS = [room(seed) for seed in range(25)]
NOISE = np.random.default_rng(0).normal(size=2 * RATE)


def train(clips, **options):
    return offkey.train(clips, sample_rate=RATE, **options)


def caught(model):
    return states(model, FAINT_FAULTS).count("anomalous")


@pytest.fixture(scope="module")
def steady():
    return train(HEALTHY)


@pytest.fixture(scope="module")
def cycling():
    return train(HEALTHY + ROOMS)


@pytest.mark.parametrize(
    "added",
    [
        ROOMS[:1],
        ROOMS,
        [3 * each for each in takes(PUMP, [500], Fault("impacts", OBVIOUS))],
        takes(replace(PUMP, speed=0.6), range(500, 505)),
        [np.r_[each[:cut], room(cut)[cut:]] for cut, each in zip((4000, 12_000, 25_000), FRESH, strict=False)],
    ],
    ids=["one stop", "a fifth of stops", "a loud fault", "a rare speed", "three run-downs"],
)
def test_other_sound_in_training_does_not_blunt_the_usual_regime(steady, added):
    model = train(HEALTHY + added)
    assert caught(model) >= 0.9 * caught(steady) >= 15
    assert states(model, ROOMS[:5]) == ["stopped"] * 5


def test_speeds_are_listed_with_their_share_and_level_and_the_rare_one_is_named():
    slow, fast = takes(replace(PUMP, speed=0.7), range(5)), takes(replace(PUMP, speed=1.2), range(35))
    model = train(HEALTHY[:60] + fast + slow + ROOMS)
    found = [(each.stopped, round(each.share * 125), each.level) for each in model.summary.regimes]
    levels = [pytest.approx(20 * np.log10(np.std(each)), abs=1.5) for each in (HEALTHY, fast, slow, ROOMS)]
    assert found == list(zip([False, False, False, True], [60, 35, 5, 25], levels, strict=True))
    assert [each.file in {f"array[{n}]" for n in range(95, 100)} for each in model.summary.small_regimes] == [True]
    assert model.summary.segments == 100
    assert states(model, takes(replace(PUMP, speed=0.7), range(50, 60))).count("normal") >= 9


def test_a_speed_that_wanders_is_one_regime():
    speeds = np.random.default_rng(0).uniform(0.8, 1, 80)
    model = train([record(replace(PUMP, speed=speed), seed, seconds=1) for seed, speed in enumerate(speeds)])
    assert len(model.summary.regimes) == 1


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize(
    ("sound", "state"),
    [
        (room(90), "stopped"),
        (room(90, level=-49), "stopped"),
        (room(90) + at_level(tone(1234), -50), "stopped"),
        (room(90) + 0.03 * np.r_[voice(0, 1), np.zeros(RATE)], "stopped"),
        (room(90) + at_level(NOISE, -35), "anomalous"),
        (room(90) + at_level(tone(100) + 0.3 * tone(200), -33), "anomalous"),
        (room(90) + at_level(tone(50) + 0.3 * tone(150), -33), "anomalous"),
        (FRESH[0] / 4, "anomalous"),
        (at_level(NOISE, -70), "sensor_fault"),
        (at_level(NOISE, -80) + at_level(tone(60) + 0.4 * tone(180), -35), "sensor_fault"),
        (at_level(tone(50) + 0.2 * tone(100) + 0.3 * tone(150), -55), "sensor_fault"),
    ],
    ids=[
        "room",
        "busier",
        "neighbour",
        "talk",
        "leak",
        "stall",
        "stall-at-mains",
        "quieter-machine",
        "hiss",
        "hum",
        "bare-hum",
    ],
)
def test_what_is_heard_while_the_machine_is_not(steady, cycling, known, sound, state):
    assert states(cycling if known else steady, sound) == [state]


@pytest.mark.parametrize("cut", [2000, 9000, 16_000, 27_000])
def test_a_start_or_a_stop_is_no_fault_and_hides_none(steady, cycling, cut):
    def stopping(sound):
        return np.r_[sound[:cut], room(cut)[cut:]]

    for model in steady, cycling:
        assert set(states(model, [stopping(FRESH[0]), stopping(FRESH[1])[::-1]])) <= {"normal", "stopped"}
        if cut >= 16_000:
            assert states(model, stopping(takes(PUMP, [7], Fault("tone"))[0])) == ["anomalous"]


def test_a_machine_that_never_stops_must_not_cut_out_for_a_moment(steady):
    assert states(steady, np.r_[FRESH[0][:12_000], room(0, 0.5), FRESH[0][20_000:]]) == ["anomalous"]


def test_a_test_cycle_is_normal_only_if_stops_are_known(steady, cycling):
    cycle = np.concatenate([*FRESH[:3], room(50, 5), *FRESH[3:6], room(51, 3)])
    assert [states(each, cycle, per_file=True) for each in (cycling, steady)] == [["normal"], ["stopped"]]
    assert states(cycling, room(52, 10), per_file=True) == ["stopped"]


@pytest.mark.parametrize("idling", [PUMP, replace(PUMP, speed=0.6, noise=-15), Machine("valve")], ids=str)
def test_quiet_idling_is_running(idling):
    loaded = HEALTHY[:40] if idling.kind == "pump" else takes(idling, range(100, 140))

    def idle(seeds, fault=None):
        return [at_level(each, -48) for each in takes(idling, seeds, fault)]

    model = train(loaded + idle(range(500, 530)))
    assert [each.stopped for each in model.summary.regimes] == [False, False]
    assert states(model, idle(range(600, 610))).count("normal") >= 9
    assert states(model, idle(range(3), Fault("tone", OBVIOUS))) == ["anomalous"] * 3
    assert states(model, room(0, level=-54)) == ["stopped"]


def test_a_rooms_hum_is_not_the_machine_at_a_lower_speed():
    def humming(hertz, level, seed):
        return room(seed, level=level - 10) + at_level(tone(hertz) + tone(2 * hertz) + tone(3 * hertz), level)

    model = train([humming(500, -17, seed) for seed in range(30)] + [humming(180, -49, seed) for seed in range(30, 40)])
    assert [each.stopped for each in model.summary.regimes] == [False, True]
    assert states(model, humming(180, -49, 99)) == ["stopped"]


def test_users_can_overrule_either_finding():
    idle = [each / 8 for each in FRESH]
    assert states(train(HEALTHY[:30] + ROOMS, stopped_below="never"), [room(99), 30 * room(99)])[0] == "normal"
    ruled = train(HEALTHY[:30] + idle[:15], stopped_below="-40 dB")
    assert states(ruled, [idle[-1], FRESH[-1]]) == ["stopped", "normal"]
    assert ruled.summary.segments == 30
    with pytest.raises(offkey.OffkeyError, match="--stopped-below takes"):
        train(HEALTHY[:30], stopped_below="quiet")


def test_an_outlier_is_not_learned_unless_the_user_vouches_for_it(steady):
    odd, again = takes(PUMP, [500, 501], Fault("tone", OBVIOUS))
    model = train([*HEALTHY, odd])
    assert [each.file for each in model.summary.outliers] == ["array[100]"]
    assert states(model, [odd, again]) == ["anomalous"] * 2
    updated = steady.update(odd, sample_rate=RATE)
    assert (updated.summary.outliers, states(updated, odd)) == ([], ["normal"])


def test_an_update_can_teach_that_a_machine_stops(steady):
    updated = steady.update(room(1, 20), sample_rate=RATE)
    assert (updated.machine("machine").longest_stop, updated.summary.segments) == (20, 0)
    assert updated.score(FRESH, sample_rate=RATE) == steady.score(FRESH, sample_rate=RATE)


def recorded(folder, first, days, clips):
    """Spread evenly over the first ten hours of each day."""
    for number, clip in enumerate(clips):
        day, part = divmod(number * days / len(clips), 1)
        write_wav(folder / f"{first + timedelta(days=day, hours=10 * part):%Y%m%d_%H%M%S}.wav", clip)
    return folder


@pytest.mark.parametrize(
    ("days", "heard", "verdict"),
    [
        (2, "2 days (Sat 2026-03-28 to Sun 2026-03-29), in the hours 06-16", "Too few days to support"),
        (4, "4 days (Sat 2026-03-28 to Tue 2026-03-31), in the hours 06-16", "enough sound for a false-alarm rate"),
    ],
)
def test_the_rate_is_promised_only_for_enough_days(tmp_path, days, heard, verdict):
    folder = recorded(tmp_path / "pump", datetime(2026, 3, 28, 6), days, HEALTHY[:40] + ROOMS[:2] + HEALTHY[40:])
    printed = run("train", folder, "-o", tmp_path / "m.offkey").stderr
    assert heard in printed
    assert verdict in printed
    assert re.search(r"running 98% at -29 dB; stopped 2% at -6\d dB", run("inspect", tmp_path / "m.offkey").stdout)


def test_a_speed_that_was_heard_on_one_day_only_does_not_blunt_the_threshold(tmp_path):
    clips = HEALTHY[:40] + takes(replace(PUMP, speed=1.08), range(40))
    assert (
        caught(offkey.train(recorded(tmp_path, datetime(2026, 3, 2, 6), 2, clips))) >= 0.9 * caught(train(clips)) > 10
    )


def test_whole_days_are_held_out(tmp_path):
    def day(number, count):
        """The room has other faint tones each day."""
        rng = np.random.default_rng(number)
        background = at_level(sum(tone(hertz) for hertz in rng.uniform(500, 6000, 150)), -48)
        return [each + background for each in takes(PUMP, range(50 * number, 50 * number + count))]

    clips = [clip for number in range(4) for clip in day(number, 25)]
    files = sorted(recorded(tmp_path, datetime(2026, 3, 2, 6), 4, clips).iterdir())
    mixed = np.random.default_rng(0).permutation(len(clips))
    timed, untimed = offkey.train([files[each] for each in mixed]), train([clips[each] for each in mixed])
    other_days = [clip for number in range(5, 10) for clip in day(number, 4)]
    assert states(timed, other_days).count("normal") >= 18
    scores = [np.mean([row.score for row in each.score(other_days, sample_rate=RATE)]) for each in (timed, untimed)]
    assert scores[0] < scores[1] - 0.2
