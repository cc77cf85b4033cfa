"""What the room, the microphone and the recorder do to a simulated machine is no fault, and hides none."""

import re

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal
from support import RATE, at_level, encode, run, states, takes, tone, voice

import offkey
from offkey.datasets.simulator import CLEAR, Fault, Machine, write_wav
from offkey.features.talk import has_talk

PUMP = Machine("pump")
HEALTHY = takes(PUMP, range(80), seconds=4)
FRESH = takes(PUMP, range(200, 212), seconds=4)
FAULTY = [takes(PUMP, [300], Fault(kind, CLEAR), seconds=4)[0] for kind in ("tone", "noise", "impacts")]
TIME = np.arange(4 * RATE) / RATE


def train(clips=HEALTHY, **options):
    return offkey.train(clips, sample_rate=RATE, **options)


@pytest.fixture(scope="module")
def model():
    return train()


def louder(decibels):
    return lambda sound: sound * 10 ** (decibels / 20)


def faster(percent):
    return lambda sound: signal.resample(sound, round(len(sound) / (1 + percent / 100)))[: len(sound)]


def brighter(sound):
    return signal.lfilter(*signal.bilinear([1.4, 2500 / 1.4], [1, 2500], RATE), sound)


def talking(sound, seconds=1.6):
    spoken = voice(round(1e6 * abs(sound[0])), seconds)
    return sound + sound.std() * np.pad(spoken, (0, len(sound) - len(spoken)))


def ringing(seed, direct=1.0):
    """A room's response: the direct sound, and a tail that has died away after a quarter of a second."""
    tail = np.random.default_rng(seed).normal(size=RATE // 4) * np.exp(-np.arange(RATE // 4) / 580)
    return np.r_[direct, np.zeros(60), 0.6 * tail / np.linalg.norm(tail)]


def through(response, sound):
    return signal.fftconvolve(np.r_[sound[1 - len(response) :], sound], response, "valid")


@pytest.mark.parametrize(
    ("change", "note"),
    [
        (louder(4), r"the usual sound, [345] dB louder"),
        (louder(-5.5), r"the usual sound, [56] dB quieter"),
        (faster(3), r"the usual sound, (.* and )?3% faster"),
        (faster(-4), r"the usual sound, (.* and )?4% slower"),
        (brighter, r"the usual sound, .*dB brighter in tone"),
        (lambda sound: louder(4)(faster(4)(sound)), r"the usual sound, [345] dB louder and .*4% faster"),
    ],
)
def test_a_shift_is_named_and_hides_no_fault(model, change, note):
    rows = model.score([change(each) for each in FRESH], sample_rate=RATE)
    named = [row for row in rows if row.state == "shifted" and re.fullmatch(note, row.note) and row.score <= 1]
    assert len(named) >= len(rows) - 2, [row.note for row in rows]
    assert states(model, [change(each) for each in FAULTY]) == ["anomalous"] * 3


@pytest.mark.parametrize("change", [louder(9), louder(-9), faster(-8), faster(15)])
def test_a_shift_beyond_the_bounds_is_anomalous(model, change):
    rows = model.score([change(each) for each in FRESH[:4]], sample_rate=RATE)
    assert [(row.state, row.score > 1) for row in rows] == [("anomalous", True)] * 4


@settings(max_examples=15)
@given(gain=st.floats(-12, 12), speed=st.floats(-8, 9), talk=st.booleans())
def test_anomalous_means_above_one(model, gain, speed, talk):
    sound = louder(gain)(faster(speed)(FRESH[0]))
    (row,) = model.score(talking(sound) if talk else sound, sample_rate=RATE)
    assert row.state == "stopped" or (row.state == "anomalous") == (row.score > 1)


def test_a_strict_model_excuses_talk_but_no_shift():
    strict = train(strict=True)
    assert states(strict, [louder(4)(FRESH[0]), faster(4)(FRESH[0]), FRESH[0]]) == ["anomalous", "anomalous", "normal"]
    assert states(strict, [talking(each) for each in FRESH]).count("disturbed") >= 10


def test_a_shift_fails_the_command_and_gives_a_file_its_state_only_if_it_holds(model, tmp_path):
    model.save(tmp_path / "m.offkey")
    write_wav(tmp_path / "a.wav", louder(5)(FRESH[0]))
    assert run("score", tmp_path / "m.offkey", tmp_path / "a.wav", "--fail-on-anomaly").returncode == 3
    loud = [louder(5)(each) for each in FRESH]
    files = [FRESH[:4] + loud[4:6], FRESH[:2] + loud[2:6], [*loud[:5], FAULTY[0]], [*loud[:4], np.zeros(4 * RATE)]]
    found = states(model, [np.concatenate(each) for each in files], per_file=True)
    assert found == ["normal", "shifted", "anomalous", "sensor_fault"]


def test_accepted_shifts_add_up_from_the_first_training(model):
    for step in (4, 8):
        model = model.update([louder(step)(each) for each in FRESH[:6]], sample_rate=RATE)
    accepted, further = model.score([louder(8)(FRESH[7]), louder(12)(FRESH[7])], sample_rate=RATE)
    assert (accepted.state, further.state) == ("normal", "shifted")
    assert [accepted.drift.gain_db, further.drift.gain_db] == pytest.approx([8, 12], abs=1.5)


def test_a_moved_microphone_is_a_shift_but_new_harmonics_are_not():
    model = train([through(ringing(0), each) for each in HEALTHY])
    rows = model.score([through(ringing(seed), each) for seed, each in enumerate(FRESH, 1)], sample_rate=RATE)
    assert sum("another microphone position" in row.note and row.state == "shifted" for row in rows) >= 10
    buzz = at_level(np.diff(np.floor(TIME * 173.3), prepend=0), -42)
    faults = [through(ringing(0), FRESH[0] + buzz), *(through(ringing(7), each) for each in FAULTY)]
    assert states(model, faults) == ["anomalous"] * 4


@pytest.mark.parametrize("seconds", [1.6, 3.9])
def test_talk_is_no_fault_and_hides_none(model, seconds):
    rows = model.score([talking(each, seconds) for each in FRESH], sample_rate=RATE)
    assert all(row.talk for row in rows)
    if seconds < 3:
        assert [row.state for row in rows].count("disturbed") >= 11
    assert states(model, [talking(each, seconds) for each in FAULTY]) == ["anomalous"] * 3


def test_real_voices_are_found_and_excused(model, shared):
    for path in sorted((shared / "reference-data" / "speech").glob("*.flac")):
        spoken = soxr.resample(*soundfile.read(path), RATE)
        parts = [spoken[number * 2 * RATE :][: round(1.6 * RATE)] for number in range(8)]
        mixed = [
            each + np.pad(at_level(part, -29), (RATE, round(1.4 * RATE)))
            for each, part in zip(FRESH, parts, strict=False)
        ]
        assert states(model, mixed).count("disturbed") >= 7, path.name
    assert path


@pytest.mark.parametrize("pitch", [100, 137, 240])
def test_a_buzz_that_comes_and_goes_is_a_fault_and_no_voice(model, pitch):
    buzz = sum(tone(pitch * order, 4) / order for order in range(1, 12)) * (TIME % 1 < 0.3)
    sound = FRESH[0] + at_level(buzz, -32)
    assert (has_talk(sound.astype(np.float32), RATE), states(model, sound)) == (False, ["anomalous"])
    assert states(model, talking(sound)) == ["anomalous"]


def test_the_rooms_microphone_excuses_a_neighbour_and_no_fault(tmp_path):
    def both(sound, near, far):
        return np.stack([through(near, sound), through(far, sound)])

    def own(sound):
        return both(sound, 0.9 * ringing(1, direct=2), 0.4 * ringing(2))

    def beside(sound, seed):
        other = takes(Machine("fan", 3), [seed], seconds=4)[0]
        return own(sound) + both(at_level(other, -30), ringing(3, direct=0.5), 1.5 * ringing(4))

    train([own(each) for each in HEALTHY], room_channel=1).save(tmp_path / "m.offkey")
    model = offkey.load(tmp_path / "m.offkey")
    crowded = [beside(each, seed) for seed, each in enumerate(FRESH)]
    assert states(model, crowded).count("disturbed") >= 11
    assert states(model, [each[0] for each in crowded]).count("anomalous") >= 11
    assert states(model, [beside(each, 0) for each in FAULTY] + [own(each) for each in FAULTY]) == ["anomalous"] * 6
    leak = both(at_level(np.random.default_rng(0).normal(size=4 * RATE), -38), ringing(5, direct=2), 0.4 * ringing(6))
    assert states(model, [own(FRESH[0]) + leak]) == ["anomalous"]  # from another part of the same machine


@pytest.mark.parametrize(
    ("options", "message"), [({"room_channel": 1}, "no channel 1"), ({"room_channel": 0}, "not the machine's")]
)
def test_a_room_channel_that_cannot_be_is_refused(options, message):
    with pytest.raises(offkey.OffkeyError, match=message):
        train(HEALTHY[:5], **options)


@pytest.mark.parametrize(
    ("options", "ignored"),
    [
        ({"ignore": "1180-1220"}, 1200),
        ({"ignore": [(40, 60), "1.1k-1.3 kHz"]}, 1200),
        ({"band": "300-4000"}, 5000),
        ({"band": (300, 4000)}, 200),
    ],
)
def test_an_ignored_tone_is_not_heard_and_others_are(options, ignored):
    model = train(HEALTHY[:40], **options)
    beside = [each + at_level(tone(ignored, 4), -24) for each in FRESH]
    assert states(model, beside).count("normal") >= 11
    assert states(model, [louder(4)(beside[0]), FAULTY[0] + beside[0] - FRESH[0]]) == ["shifted", "anomalous"]


@pytest.mark.parametrize("options", [{"band": "4000"}, {"band": "4000-300"}, {"ignore": "a-b"}, {"band": "9000-12000"}])
def test_a_range_that_cannot_be_is_refused(options):
    with pytest.raises(offkey.OffkeyError, match=f"--{next(iter(options))}"):
        train(HEALTHY[:5], **options)


@pytest.mark.parametrize(("lost", "every"), [(0.02, 0.4), (0.1, 2), (0.01, 3), (1.5, 4)])
def test_lost_packets_are_the_sensors_fault_and_hide_none_of_the_machines(model, lost, every):
    arrived = (TIME - 0.3) % every >= lost
    rows = model.score([each * arrived for each in FRESH + FAULTY], sample_rate=RATE)
    assert [row.state for row in rows[:12]].count("sensor_fault") >= 11
    assert [(row.state, "lost" in row.note) for row in rows[12:]] == [("anomalous", True)] * 3


def test_an_encoders_padding_is_no_lost_packet(model):
    assert states(model, FRESH[0] * (TIME > 0.06) * (TIME < 3.9)) == ["normal"]


def test_training_leaves_out_lost_packets_and_a_dead_input():
    dead = [
        HEALTHY[0] * (TIME % 1 > 0.2),
        at_level(np.random.default_rng(0).normal(size=4 * RATE), -75),
        tone(50, 4) / 30,
    ]
    summary = train(HEALTHY[1:31] + dead).summary
    assert sorted(each.file for each in summary.left_out) == ["array[30]", "array[31]", "array[32]"]


@pytest.mark.parametrize(
    ("name", "codec", "rate"),
    [("a.mp3", "libmp3lame", 44_100), ("a.m4a", "aac", 16_000), ("a.opus", "libopus", 48_000)],
)
def test_a_64_kbit_codec_is_no_fault(model, tmp_path, name, codec, rate):
    path = encode(tmp_path / name, np.concatenate(FRESH), codec=codec, new_rate=rate, bit_rate=64_000)
    found = [row.state for row in model.score(path)]
    assert found.count("normal") + found.count("shifted") >= len(found) - 1, found


def test_a_machines_own_resonance_does_not_narrow_the_model():
    def hump(seed):
        rng = np.random.default_rng(seed)
        resonance = signal.butter(6, (1500, 2200), "bandpass", fs=RATE, output="sos")
        return signal.sosfilt(resonance, rng.normal(0, 0.2, RATE)) + rng.normal(0, 0.0005, RATE)

    model = train([hump(seed) for seed in range(20)])
    assert states(model, [hump(50), hump(51) + 0.02 * tone(5000, 1)]) == ["normal", "anomalous"]


def test_one_upsampled_file_does_not_narrow_the_model():
    narrow = soxr.resample(soxr.resample(np.concatenate(FRESH), RATE, 8000), 8000, RATE)
    model = train([*HEALTHY[:6], narrow], segment=4)
    assert (model.front_end.band, {each.file for each in model.summary.left_out}) == (7000, {"array[6]"})


def test_a_network_excuses_shifts_and_talk_too():
    model = train(HEALTHY[:40], method="aithu", settings={"steps": 30, "c": 4})
    changed = [louder(5)(FRESH[0]), louder(-5)(faster(4)(FRESH[1])), talking(FRESH[2]), louder(5)(FAULTY[1])]
    # So brief a training may leave it deaf to a change, which is then normal.
    found = states(model, changed)
    assert (found[1], found[3]) == ("shifted", "anomalous")
    assert {found[0], found[2]} <= {"normal", "shifted", "disturbed"}
