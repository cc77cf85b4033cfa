"""States and thresholds, on simulated machines."""

from dataclasses import replace

import numpy as np
import pytest
import soxr
from support import RATE, encode, takes

import offkey
from offkey.datasets.simulator import CLEAR, OBVIOUS, Fault, Machine, random_fault, record

PUMP = Machine("pump")
SOUND = record(PUMP, 500, seconds=2)
TIME = np.arange(len(SOUND)) / RATE
NOISE = np.random.default_rng(0).normal(size=len(SOUND))


@pytest.fixture(scope="module")
def model(pump_model):
    return offkey.load(pump_model)


def flagged(model, clips):
    return np.mean([row.state != "normal" for row in model.score(clips, sample_rate=RATE)])


@pytest.mark.parametrize(
    ("sound", "state"),
    [
        (SOUND, "normal"),
        (SOUND + 0.1, "normal"),
        (SOUND[:20_000], "normal"),
        (SOUND[:15_000], "too_short"),
        (np.zeros(2 * RATE), "sensor_fault"),
        (np.full(2 * RATE, 0.3), "sensor_fault"),
        (np.where(TIME < 1, SOUND, SOUND[RATE]), "sensor_fault"),
        (np.resize(SOUND[:1024], 2 * RATE), "sensor_fault"),
        ((40 * SOUND).clip(-1, 1), "sensor_fault"),
        (SOUND.clip(-0.02, 0.02), "sensor_fault"),
        (SOUND / 20, "stopped"),
        (NOISE / 5000, "sensor_fault"),
        (NOISE.cumsum() / 500_000, "stopped"),
        (SOUND * 1.7, "shifted"),
        (SOUND * 3, "anomalous"),
        ((SOUND + 1.2 * np.sin(2 * np.pi * 3111 * TIME)).clip(-1, 1), "anomalous"),
        ((SOUND + 3 * NOISE * (TIME % 0.25 < 0.03)).clip(-1, 1), "anomalous"),
    ],
)
def test_each_kind_of_change_gets_its_own_state(model, sound, state):
    (row,) = model.score(sound, sample_rate=RATE)
    assert row.state == state
    assert row.score is None if state == "too_short" else np.isfinite(row.score)


@pytest.mark.parametrize(
    ("name", "codec", "rate"),
    [
        ("a.wav", "pcm_s24le", 48_000),
        ("a.flac", "flac", 44_100),
        ("a.mp3", "libmp3lame", 44_100),
        ("a.m4a", "aac", 48_000),
    ],
)
def test_the_same_sound_gets_the_same_state_in_any_format(model, tmp_path, name, codec, rate):
    for sound in SOUND, record(PUMP, 501, seconds=2, fault=Fault("noise", CLEAR)):
        (original,) = model.score(sound, sample_rate=RATE)
        (copy,) = model.score(encode(tmp_path / name, [sound, sound], codec=codec, new_rate=rate))
        assert copy.state == original.state
        assert copy.score == pytest.approx(original.score, abs=0.35, rel=0.1)


def test_narrow_sound_is_an_error_and_no_anomaly_even_if_it_was_upsampled(model):
    narrow = soxr.resample(SOUND, RATE, 8000)
    for row in (
        *model.score(narrow, sample_rate=8000),
        *model.score(soxr.resample(narrow, 8000, RATE), sample_rate=RATE),
    ):
        assert (row.state, row.score) == ("error", None)
        assert "bandwidth" in row.note


def test_a_model_of_upsampled_sound_listens_only_where_there_is_sound():
    clips = [soxr.resample(record(PUMP, seed, seconds=1, sample_rate=8000), 8000, RATE) for seed in range(20)]
    model = offkey.train(clips, sample_rate=RATE)
    assert 3000 < model.front_end.band < 4000
    assert model.score(record(PUMP, 99, seconds=1, sample_rate=8000), sample_rate=8000)[0].state == "normal"


def test_a_model_at_an_ultrasonic_rate_hears_ultrasound():
    def clip(seed, fault=None):
        return record(PUMP, seed, seconds=0.5, sample_rate=384_000, fault=fault)

    model = offkey.train([clip(seed) for seed in range(12)], sample_rate=384_000, model_rate=384_000)
    rows = model.score([clip(50), clip(51, Fault("noise", CLEAR, frequency=60_000))], sample_rate=384_000)
    assert [row.state for row in rows] == ["normal", "anomalous"]


def test_arrays_and_files_of_the_same_sound_give_the_same_model(tmp_path):
    clips = [record(PUMP, seed, seconds=1, sample_rate=48_000) for seed in range(6)]
    files = [encode(tmp_path / f"{seed}.wav", clip, 48_000, "pcm_f32le") for seed, clip in enumerate(clips)]
    from_arrays, from_files = offkey.train(clips, sample_rate=48_000), offkey.train(files)
    assert from_arrays.front_end.sample_rate == 32_000
    assert from_arrays.manifest == from_files.manifest
    assert offkey.train(files, sample_rate=24_000).front_end.sample_rate == 24_000


def test_an_array_among_files_does_not_silently_change_what_sample_rate_means(tmp_path):
    array, *others = takes(PUMP, range(6), seconds=1)
    mixed = [array, *(encode(tmp_path / f"{number}.wav", clip) for number, clip in enumerate(others))]
    with pytest.raises(offkey.OffkeyError, match="give model_rate= too"):
        offkey.train(mixed, sample_rate=RATE)
    model = offkey.train(mixed, sample_rate=RATE, model_rate=12_000)
    assert (model.front_end.sample_rate, model.summary.seconds) == (12_000, pytest.approx(6))


def test_a_silent_first_channel_names_the_option(model):
    stereo = np.stack([np.zeros_like(SOUND), SOUND])
    (row,) = model.score([stereo], sample_rate=RATE)
    assert (row.state, "--channel 1" in row.note) == ("sensor_fault", True)
    assert model.score(stereo, sample_rate=RATE, channel=1)[0].state == "normal"
    with pytest.raises(offkey.OffkeyError, match="--channel 1"):
        offkey.train([stereo] * 6, sample_rate=RATE)


def test_a_long_file_is_normal_until_one_segment_is_faulty(model):
    clips = takes(PUMP, range(1000, 1150))
    assert flagged(model, clips) < 0.04
    (row,) = model.score(np.concatenate(clips), sample_rate=RATE, per_file=True)
    assert (row.state, row.start, row.end) == ("normal", 0, 300)
    clips[70] = record(PUMP, 7, seconds=2, fault=Fault("tone", CLEAR))
    (row,) = model.score(np.concatenate(clips), sample_rate=RATE, per_file=True)
    assert (row.state, row.note) == ("anomalous", "worst at 140 s")


def test_copies_of_training_clips_change_nothing():
    clips = takes(PUMP, range(12))
    once, often = (offkey.train(each, sample_rate=RATE) for each in (clips, clips * 4))
    assert often.summary.repeats == 36
    assert often.score(SOUND, sample_rate=RATE) == once.score(SOUND, sample_rate=RATE)
    with pytest.raises(offkey.OffkeyError, match="1 usable segment"):
        offkey.train([SOUND] * 20, sample_rate=RATE)


def test_five_segments_are_enough_to_train_but_not_to_vouch_for_the_rate():
    assert "Too few segments" in str(offkey.train(takes(PUMP, range(5)), sample_rate=RATE).summary)
    assert "enough sound" in str(offkey.train(takes(PUMP, range(10)), sample_rate=RATE, false_alarm_rate=0.1).summary)
    with pytest.raises(offkey.OffkeyError, match="4 usable segments"):
        offkey.train(takes(PUMP, range(4)), sample_rate=RATE)


def test_dirty_training_clips_are_left_out_or_named():
    clips = takes(PUMP, range(60))
    clips[3], clips[4] = np.zeros_like(SOUND), (60 * SOUND).clip(-1, 1)
    clips[20:22] = takes(PUMP, [20, 21], Fault("tone", CLEAR))
    clips[40:41] = takes(PUMP, [40], Fault("impacts", OBVIOUS))
    summary = offkey.train(clips, sample_rate=RATE).summary
    assert [each.file for each in summary.left_out] == ["array[3]", "array[4]"]
    assert {each.file for each in summary.outliers[:3]} == {"array[20]", "array[21]", "array[40]"}
    assert len(summary.outliers) <= 4


@pytest.mark.parametrize("change", [{"speed": 1.2}, {"position": 1}])
def test_three_clips_teach_a_new_condition_and_the_old_one_stays(model, change):
    changed = replace(PUMP, **change)
    fresh = takes(changed, range(300, 340))
    updated = model.update(takes(changed, range(3)), sample_rate=RATE)
    assert flagged(model, fresh) > 0.9
    assert flagged(updated, fresh) <= 0.1
    assert flagged(updated, takes(PUMP, range(300, 320))) <= 0.05
    rng = np.random.default_rng(0)
    faults = [record(changed, seed, seconds=2, fault=random_fault(rng, OBVIOUS)) for seed in range(20)]
    assert flagged(updated, faults) >= 0.8


def test_an_update_adds_a_machine_and_leaves_the_others_alone(model):
    updated = model.update(takes(Machine("fan"), range(20)), sample_rate=RATE, machine="fan")
    assert updated.machines == ["machine", "fan"]
    assert updated.score(SOUND, sample_rate=RATE, machine="machine") == model.score(SOUND, sample_rate=RATE)
    assert updated.score(SOUND, sample_rate=RATE, machine="fan")[0].state == "anomalous"


def test_a_baseline_learns_a_condition_under_tuned_and_refuses_under_paper(pump):
    settings = {"epochs": 10, "batch": 128, "learning_rate": 0.05}
    moved = [3 * clip for clip in takes(replace(PUMP, position=1), range(30))]
    tuned = offkey.train(pump / "healthy", "autoencoder", settings=settings)
    assert flagged(tuned, moved[5:]) > 0.9
    assert flagged(tuned.update(moved[:5], sample_rate=RATE), moved[5:]) < 0.3
    with pytest.raises(offkey.OffkeyError, match="cannot be updated"):
        offkey.train(pump / "healthy", "autoencoder", recipe="paper", settings={"steps": 1}).update(
            moved, sample_rate=RATE
        )
