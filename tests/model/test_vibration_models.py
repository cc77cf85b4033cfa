from collections import Counter

import numpy as np
import pytest
from scipy.io import wavfile
from support import csv_rows, run
from vibration import vibration, write_logs

import offkey
from offkey.features.framing import framing
from offkey.features.spectra import frame_length

RATE, SECONDS = 8000, 0.25


def states(rows):
    return Counter(row.state for row in rows)


def life(scale, offset):
    """Training sound; and then healthy, faulty, stopped, dead and saturated sound."""
    later = [vibration(100, RATE, SECONDS), vibration(101, RATE, SECONDS, fault=0.2)]
    later += [vibration(102, RATE, SECONDS, running=False), 0 * later[0], later[0].clip(-0.4, 0.4)]
    healthy = [vibration(seed, RATE, SECONDS) for seed in range(20)]
    return ([scale * (offset + each) for each in part] for part in (healthy, later))


def test_scores_and_states_are_the_same_in_any_unit():
    found = []
    for scale, offset in ((1, 0), (1e-6, 0), (1e6, 9.81), (1e-3, 1e6)):
        healthy, later = life(scale, offset)
        model = offkey.train(healthy, input_rate=RATE)
        rows = model.score(later, input_rate=RATE)
        assert model.summary.left_out == []
        assert [row.state for row in rows] == ["normal", "anomalous", "stopped", "sensor_fault", "sensor_fault"]
        level = 20 * np.log10(healthy[0].std())
        assert model.summary.regimes[0].level == pytest.approx(level, abs=0.5)
        (seen,) = offkey.inspect(healthy[0], input_rate=RATE)
        assert (seen.level_db, seen.clipped_percent, seen.silent_percent, seen.bandwidth_hz) == (
            pytest.approx(level, abs=0.01),
            0,
            0,
            RATE / 2,
        )
        found.append([row.score for row in rows[:2]])
    np.testing.assert_allclose(found, [found[0]] * len(found), rtol=0.01, atol=0.01)


@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1e6, 0), (1, 9.81)])
def test_float_files_outside_the_range_of_sound_are_in_physical_units(tmp_path, scale, offset):
    healthy, later = life(scale, offset)
    for number, samples in enumerate(healthy):
        wavfile.write(tmp_path / f"{number}.wav", RATE, samples.astype(np.float32))
    rows = offkey.train(tmp_path).score(later[:3], sample_rate=RATE)
    assert [row.state for row in rows] == ["normal", "anomalous", "stopped"]


def test_a_float_recorder_without_a_microphone_is_still_silent():
    hiss = [1e-3 * vibration(seed, RATE, 1, running=False) for seed in range(8)]
    with pytest.raises(offkey.OffkeyError, match="no signal"):
        offkey.train(hiss, sample_rate=RATE)


def test_a_level_for_stops_is_in_the_units_of_the_recordings():
    healthy, later = life(1e4, 0)  # it runs at 71 dB
    model = offkey.train([*healthy, *(each / 5 for each in later[:2])], input_rate=RATE, stopped_below=65)
    assert model.summary.stopped_seconds == 2 * SECONDS
    assert [row.state for row in model.score([later[0], later[0] / 3], input_rate=RATE)] == ["normal", "stopped"]


@pytest.mark.parametrize(("rate", "seconds"), [(200, 0.05), (200, 10), (1000, 0.05), (25_600, 0.05)])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_lowest_rates_and_shortest_segments_train_score_and_explain(tmp_path, rate, seconds):
    def sounds(seeds, **options):
        return [vibration(seed, rate, seconds, **options) for seed in seeds]

    offkey.train(sounds(range(40)), input_rate=rate).save(tmp_path / "model.offkey")
    model, faulty = offkey.load(tmp_path / "model.offkey"), sounds(range(200, 205), fault=1.0)
    assert states(model.score(sounds(range(100, 140)), input_rate=rate))["normal"] >= 36
    assert states(model.score(faulty, input_rate=rate)) == {"anomalous": 5}
    assert states(model.score(sounds([300], running=False), input_rate=rate)) == {"stopped": 1}
    explanation = offkey.explain(model, faulty[0], input_rate=rate)
    change, bin_width = explanation.changes[0], rate / model.front_end.framing.length
    assert change.low_hz - bin_width <= 0.33 * rate <= change.high_hz + bin_width
    assert explanation.kind in ("tone", "noise")
    assert explanation.title in offkey.report(model, faulty[0], input_rate=rate).html


@pytest.mark.parametrize(("rate", "seconds", "named"), [(199, 1, "200 Hz"), (8000, 0.04, "0.05")])
def test_less_is_refused(rate, seconds, named):
    with pytest.raises(offkey.OffkeyError, match=named):
        offkey.train(vibration(0, rate, 10), input_rate=rate, segment=seconds)


@pytest.mark.parametrize("rate", [1000, 11_025, 16_000, 384_000])
def test_the_frames_of_sound_do_not_depend_on_the_segment(rate):
    usual = frame_length(rate, 0.064), frame_length(rate, 0.008), 1, True
    assert framing(rate, 0.5) == framing(rate, 600) == usual


def test_the_commands_keep_the_column_and_ask_for_the_rate(tmp_path):
    model, rate = tmp_path / "model.offkey", ("--input-rate", 2000)
    healthy, faulty = write_logs(tmp_path / "healthy", range(20)), write_logs(tmp_path / "new", [20], fault=0.5)
    assert "--channel" in run("train", healthy, "-o", model, *rate).stderr
    assert run("train", healthy, "-o", model, "--channel", "y", *rate).returncode == 0
    (row,) = csv_rows(run("score", model, faulty, "--format", "csv", *rate).stdout)
    assert row["state"] == "anomalous"
    assert "--input-rate" in offkey.load(model).score(row["file"])[0].note
    assert "Normal spectrogram" in offkey.report(offkey.load(model), faulty, input_rate=2000).html
