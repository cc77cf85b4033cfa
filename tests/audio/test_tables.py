import os
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas
import pytest
from vibration import vibration, write_log

import offkey
from offkey.datasets.discover import find_recordings
from offkey.datasets.reading import Unreadable, read_stretches
from offkey.datasets.simulator import write_wav
from offkey.errors import OffkeyError, UsageError

RATE = 2000
VALUES = vibration(0, RATE, 0.3).round(5)
TIMES = np.arange(len(VALUES)) / RATE


def read(path, seconds=10, **options):
    (recording,) = find_recordings(path, **options)
    return list(read_stretches(recording, seconds))


def saved(folder, text, encoding="utf-8"):
    (path := folder / "log.csv").write_bytes(text.encode(encoding))
    return path


def lines(pattern, times=TIMES):
    return "".join(
        pattern.format(n=n, t=t, ms=1000 * t, v=v) + "\n" for n, (t, v) in enumerate(zip(times, VALUES, strict=True))
    )


def assert_whole(stretches, values=VALUES, rate=RATE):
    (stretch,) = stretches
    assert not isinstance(stretch, Unreadable), stretch.cause
    assert (stretch.sample_rate, stretch.note) == (rate, "")
    np.testing.assert_allclose(
        stretch.samples - stretch.samples.mean(), values - values.mean(), atol=1e-6 * np.ptp(values)
    )


TIMED = {
    "commas": "time,accel\n" + lines("{t},{v}"),
    "no header": lines("{t},{v}"),
    "tabs": "t\tx\n" + lines("{t}\t{v}"),
    "spaces": "# time accel\n" + lines("  {t:8.4f}  {v:9.5f}"),
    "decimal commas": "Zeit [s];a [m/s²]\n" + lines("{t};{v}").replace(".", ","),
    "quoted decimal commas": "time,a\n" + lines('"{t}","{v}"').replace(".", ","),
    "spaces and decimal commas": lines("{t:.4f} {v:.5f}").replace(".", ","),
    "milliseconds": "Time (ms),Accel (g)\n" + lines("{ms:g},{v}"),
    "a row of units": "Time,Accel\nms,g\n" + lines("{ms:g},{v}"),
    "a title": 'Logger 3"\nPath,C:\\logs\\a.csv\nRate,2000\n\ntime,accel\n' + lines("{t},{v}"),
    "a footer": "time,accel\n" + lines("{t},{v}") + "\nTotal,812.5\nEnd of data\n",
    "empty rows": "time,accel\n" + lines("{t},{v},\n,,"),
    "an index": ",time,accel\n" + lines("{n},{t},{v}"),
    "a status": "time,accel,state,sensor id\n" + lines("{t},{v},OK,7"),
    "time last": "accel,time_s\n" + lines("{v},{t}"),
    "coarse times": "time,accel\n" + lines("{t:.3f},{v}"),
    "newest first": "time,accel\n" + "".join(reversed(lines("{t},{v}").splitlines(keepends=True))),
    "another minus": "time,accel\n" + lines("{t},{v:.5f}").replace("-", "\N{MINUS SIGN}"),
    "a clock": "when;accel\n" + lines("02.03.2026 08:00:{t:07.4f};{v}"),
    "old line ends": ("time,accel\n" + lines("{t},{v}")).replace("\n", "\r"),
}
UNTIMED = {
    "one column": lines("{v}"),
    "one column of decimal commas": lines("{v:.5f}").replace(".", ","),
    "a heading over decimal commas": "accel\n" + lines("{v:.5f}").replace(".", ","),
    "a count": "sample,accel\n" + lines("{n},{v}"),
    "a count without a header": lines("{n},{v}"),
    "pandas' headings": pandas.DataFrame(VALUES).to_csv(),
    "whole seconds": "time,accel\n" + lines("2026-03-02 08:00:00,{v}"),
}


@pytest.mark.parametrize("form", TIMED)
def test_the_rate_comes_from_a_time_column(tmp_path, form):
    assert_whole(read(saved(tmp_path, TIMED[form])))


@pytest.mark.parametrize("form", UNTIMED)
def test_without_plain_times_the_rate_is_asked_for(tmp_path, form):
    path = saved(tmp_path, UNTIMED[form])
    assert "--input-rate" in read(path)[0].cause
    assert_whole(read(path, input_rate=RATE))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_any_usual_encoding(tmp_path, encoding):
    text = "t [µs];Lager ä;b\r\n" + lines("{t:.0f};{v};{n}\r", TIMES * 1e6)
    assert_whole(read(saved(tmp_path, text, encoding), channel="lager Ä"))


def test_times_without_a_unit_are_not_guessed_to_be_milliseconds(tmp_path):
    path = saved(tmp_path, "time,accel\n" + lines("{ms:g},{v}"))
    assert "no unit" in read(path)[0].cause
    assert_whole(read(path, input_rate="2 kHz"))


def test_a_time_column_outranks_the_given_rate_and_says_so(tmp_path):
    (stretch,) = read(saved(tmp_path, TIMED["commas"]), input_rate=5000)
    assert stretch.sample_rate == RATE
    assert "5000 Hz" in stretch.note


def test_jittering_unix_times_give_the_round_rate_and_the_start(tmp_path):
    began = datetime(2026, 3, 2, 8, tzinfo=UTC)
    times = began.timestamp() + 0.01 + TIMES + np.random.default_rng(0).uniform(-1e-4, 1e-4, len(TIMES))
    stretches = read(saved(tmp_path, "timestamp,accel\n" + lines("{t:.6f},{v}", times)))
    assert_whole(stretches)
    assert stretches[0].time == began


def test_lost_rows_are_bridged_and_no_segment_reaches_over_a_pause(tmp_path):
    times = np.where(TIMES < 0.15, TIMES, TIMES + 60)
    path = write_log(tmp_path / "log.csv", [np.delete(each, [50, 51]) for each in (times, VALUES)], "time,accel")
    first, second = read(path)
    assert [(each.start, len(each.samples)) for each in (first, second)] == [(0, 300), (60.15, 300)]
    assert first.note.startswith("2 samples lost")
    np.testing.assert_allclose(np.diff(second.samples), np.diff(VALUES[300:]), atol=1e-6)


def test_cells_that_are_no_numbers_count_as_lost(tmp_path):
    cells = [*map(str, VALUES)]
    cells[100], cells[200] = "NaN", "9.9e37"
    (stretch,) = read(saved(tmp_path, "\n".join(cells)), input_rate=RATE)
    assert (len(stretch.samples), stretch.note[:14]) == (len(VALUES), "2 samples lost")


def test_a_damaged_cell_in_the_first_rows_does_not_hide_the_headings(tmp_path):
    rows = TIMED["commas"].splitlines()
    rows[2] = "0.0005,#DIV/0!"
    (stretch,) = read(saved(tmp_path, "\n".join(rows)), channel="accel")
    assert (len(stretch.samples), stretch.note[:15]) == (len(VALUES), "one sample lost")


def test_thousands_are_read_or_else_refused(tmp_path):
    large = (2000 * VALUES).round(2)
    assert_whole(read(saved(tmp_path, "a;b\n" + "".join(f"{v:,.2f};\n" for v in large)), input_rate=RATE), large)
    path = saved(tmp_path, "n;a\n" + "".join(f"{n};{v:,.0f}\n" for n, v in enumerate(large)))
    assert "decimal or thousands" in read(path, input_rate=RATE)[0].cause


def test_a_column_is_never_guessed(tmp_path):
    path = write_log(tmp_path / "log.csv", [TIMES, 0 * VALUES, VALUES], "time,X (g),Y (g)")
    assert all(part in read(path)[0].cause for part in ("--channel", "1 ('X (g)')", "2 ('Y (g)')"))
    for channel in (2, "2", "Y (g)", "y"):
        assert_whole(read(path, channel=channel))
    assert_whole(read(path, channel="mean"), VALUES / 2)
    assert "holds times" in read(path, channel=0)[0].cause
    assert "no column 'z'" in read(path, channel="z")[0].cause


def test_only_tables_have_named_channels(tmp_path):
    write_wav(tmp_path / "a.wav", VALUES)
    with pytest.raises(UsageError, match="number from 0"):
        find_recordings(tmp_path, channel="y")


@pytest.mark.parametrize(
    ("array", "options"),
    [
        (VALUES + 1e6, {"input_rate": RATE}),
        (np.stack([0 * VALUES, VALUES]), {"input_rate": RATE, "channel": 1}),
        (np.column_stack([TIMES, VALUES]).astype(">f8"), {}),
        (np.rec.fromarrays([TIMES, -VALUES, VALUES], names="t,x,y"), {"channel": "y"}),
    ],
)
def test_arrays_in_files(tmp_path, array, options):
    np.save(path := tmp_path / "log.npy", array)
    assert_whole(read(path, **options))


@pytest.mark.parametrize(
    "array", [np.array([{}, {}]), np.zeros((5, 5, 5)), np.ones((99, 99)), VALUES * 1j, np.empty(0)]
)
def test_other_arrays_are_refused(tmp_path, array):
    np.save(path := tmp_path / "log.npy", array)
    assert isinstance(read(path, input_rate=RATE)[0], Unreadable)


def test_a_row_with_more_cells_is_named(tmp_path):
    rows = TIMED["commas"].splitlines()
    rows[20] += ",1,2,3"
    assert "line 21" in read(saved(tmp_path, "\n".join(rows)))[0].cause


def test_a_folder_yields_tables_only_on_request_and_never_its_lists(tmp_path):
    for name in "abc":
        write_log(tmp_path / f"{name}.csv", [TIMES, VALUES], "time,accel")
    (tmp_path / "list.csv").write_text(
        "path,start,end,channel\n" + "".join(f"{name}.csv,0,1,accel\n" for name in "abc")
    )
    (tmp_path / "states.csv").write_text("file,label\na.csv,0\nb.csv,0\nc.csv,1\n")
    (tmp_path / "notes.txt").write_text("Mounted on 2 March.\n")
    with pytest.raises(OffkeyError, match="--input-rate"):
        find_recordings(tmp_path)
    with pytest.raises(OffkeyError, match="no column named 'path'"):
        find_recordings(tmp_path / "states.csv", input_rate=RATE)
    for found in (find_recordings(tmp_path, input_rate="auto"), find_recordings(tmp_path / "list.csv")):
        assert [each.path.name for each in found] == ["a.csv", "b.csv", "c.csv"]
    write_wav(tmp_path / "sound.wav", VALUES)
    assert [each.path.name for each in find_recordings(tmp_path)] == ["sound.wav"]


@pytest.mark.skipif("OFFKEY_SHARED" not in os.environ, reason="OFFKEY_SHARED does not name the reference data")
@pytest.mark.parametrize(("name", "separator"), [("commas.csv", ","), ("semicolons.csv", ";")])
def test_the_files_of_a_real_rig(name, separator):
    path = Path(os.environ["OFFKEY_SHARED"], "reference-data/bearings/csv", name)
    assert all(option in offkey.inspect(path)[0].error for option in ("--channel", "--input-rate"))
    assert_whole(read(path, channel=4, input_rate=25_600), np.loadtxt(path, delimiter=separator)[:, 4], 25_600)
