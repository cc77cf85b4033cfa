from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import encode

import offkey
from offkey.audio.segments import cut, usual_length
from offkey.audio.times import recording_time


@given(st.lists(st.integers(0, 250), max_size=8), st.integers(1, 100))
def test_segments_do_not_depend_on_the_blocks_and_are_never_padded(sizes, length):
    total = sum(sizes)
    samples = np.arange(total, dtype=np.float32)
    starts = list(range(0, total - length + 1, length))
    if total and not starts:
        starts = [0]
    elif total % length > 0.05 * length:
        starts.append(total - length)
    found = list(cut(np.split(samples, np.cumsum(sizes, dtype=int)), length))
    assert [(start, part.tolist()) for start, part in found] == [
        (start, samples[start : start + length].tolist()) for start in starts
    ]


def test_short_clips_set_the_segment_and_long_ones_do_not():
    assert usual_length([6.4, 6.4, 3.0, 60.0, 6.4]) == 6.4
    assert usual_length([55.0, 60.0]) == 10


@pytest.mark.parametrize(
    "name", ["20270102_030000", "pump_20270102T030000_a", "2027-01-02 03.00.00", "Rec 2027-01-02 at 03.00.00"]
)
def test_a_time_in_a_name_has_no_zone(name):
    assert recording_time(name, {}) == datetime(2027, 1, 2, 3)


@pytest.mark.parametrize("name", ["normal_id_01_00000023", "20271302_030000", "19700101_000000", "take"])
def test_other_names_give_no_time(name):
    assert recording_time(name, {}) is None


def test_metadata_comes_before_the_name_and_keeps_its_zone(tmp_path):
    sound = np.random.default_rng(0).normal(0, 0.1, 16_000)
    comment = {"comment": "Recorded at 03:00:00 02/01/2027 (UTC-3:30) by AudioMoth 24E144085F256163"}
    moth = encode(tmp_path / "20200101_000000.WAV", sound, metadata=comment, form="wav")
    phone = encode(tmp_path / "memo.m4a", sound, codec="aac", metadata={"creation_time": "2027-01-02T03:00:00Z"})
    times = [each.time for each in offkey.inspect([moth, phone, encode(tmp_path / "undated.wav", sound)])]
    zone = timezone(-timedelta(hours=3, minutes=30))
    assert times == [datetime(2027, 1, 2, 3, tzinfo=zone), datetime(2027, 1, 2, 3, tzinfo=UTC), None]


@given(st.text("0123456789_-T:+Z. ", max_size=40), st.text(max_size=30))
def test_any_name_gives_a_plausible_time_or_none(name, text):
    time = recording_time(name, {"comment": text, "creation_time": text})
    assert time is None or 1990 <= time.year < 2100
