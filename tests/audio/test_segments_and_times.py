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


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("2027-01-02 at 11.00.00 PM", "2027-01-02T23:00:00"),
        ("Recording 2027-01-02 at 9.05.00\u202fp.m.", "2027-01-02T21:05:00"),
        ("2027-01-02 12.30.00 AM", "2027-01-02T00:30:00"),
        ("2027-01-02_12-30-00_PM_pump", "2027-01-02T12:30:00"),
        ("20270102_030000_PM1", "2027-01-02T03:00:00"),
        ("20270102_120000_amp", "2027-01-02T12:00:00"),
        ("site_20230502_010000_Z", "2023-05-02T01:00:00+00:00"),
        ("20230502_010000_123_UTC_left", "2023-05-02T01:00:00+00:00"),
        ("20230502T010000.5Z", "2023-05-02T01:00:00+00:00"),
        ("2023-05-02 01.00.00 (UTC-3)", "2023-05-02T01:00:00-03:00"),
        ("20230502_010000_GMT+0530", "2023-05-02T01:00:00+05:30"),
        ("20230502T010000+1000_rec", "2023-05-02T01:00:00+10:00"),
        ("20230502_010000_Zone4", "2023-05-02T01:00:00"),
        ("20230502_010000-01", "2023-05-02T01:00:00"),
        ("20230502_010000_12", "2023-05-02T01:00:00"),
        ("SM3_0+1_20230102$030000", "2023-01-02T03:00:00"),
        ("230102_030000_TrLR", "2023-01-02T03:00:00"),
        ("230102-030000", "2023-01-02T03:00:00"),
        ("20230102_030000T", "2023-01-02T03:00:00"),
    ],
)
def test_times_as_recorders_and_computers_write_them_in_names(name, time):
    assert recording_time(name, {}).isoformat() == time


@pytest.mark.parametrize(
    ("tag", "seconds", "time"),
    [
        ("03:01:01", 60.4, "03:00:00+00:00"),  # the end
        ("01:01:00", 60.4, "03:00:00+02:00"),
        ("04:00:00", 3600, "03:00:00+00:00"),
        ("02:00:00", 3600, "03:00:00"),  # the start in one zone, or the end in another
        ("01:00:00", 60.4, "01:00:00+00:00"),  # the start
        ("03:00:00", 2, "03:00:00+00:00"),
        ("03:00:02", 2, "03:00:00+00:00"),
        ("07:20:11", 60.4, "07:20:11+00:00"),  # the name says something else
    ],
)
def test_a_tag_that_marks_the_end_gives_way_to_the_name(tag, seconds, time):
    found = recording_time("VID_20270102_030000", {"creation_time": f"2027-01-02T{tag}.000000Z"}, seconds)
    assert found.isoformat() == f"2027-01-02T{time}"


@pytest.mark.parametrize("name", ["normal_id_01_00000023", "20271302_030000", "19700101_000000", "000101_000000"])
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
