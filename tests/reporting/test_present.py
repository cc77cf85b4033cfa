"""The report states the present, on folders as users have them."""

import html
import re
from datetime import datetime, timedelta

import numpy as np
import pytest
import soundfile
import soxr
from support import RATE, write_takes

import offkey
from offkey.datasets.simulator import OBVIOUS, Fault, Machine, record, write_wav

PUMP, START, EVERY = Machine("pump"), datetime(2026, 3, 2), timedelta(hours=8)
NAMES = ("fine", "standing", "unreadable", "unplugged", "silent", "missing")


def healthy(seed=0):
    return record(PUMP, seed, seconds=2)


def squeal(seed=0):
    return record(PUMP, seed, seconds=2, fault=Fault("tone", OBVIOUS))


def bang():
    sound = healthy()
    sound[8000:9600] += np.random.default_rng(0).normal(0, 0.25, 1600) * np.exp(-np.arange(1600) / 400)
    return sound


def write_clips(folder, clips):
    paths = [folder / f"{START + number * EVERY:%Y%m%d_%H%M%S}.wav" for number in range(len(clips))]
    for path, clip in zip(paths, clips, strict=True):
        write_wav(path, clip)
    return paths


def words(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", "", markup)).split())


def cards(report):
    return [words(each) for each in re.findall("<article.*?</article>", report.html, re.S)]


@pytest.fixture(scope="module")
def model(pump_model):
    return offkey.load(pump_model)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    root, week = tmp_path_factory.mktemp("fleet"), [healthy(seed) for seed in range(7)] * 3
    for name in NAMES:
        write_takes(root / "healthy" / name, PUMP, range(7))
    write_clips(root / "today" / "fine", week)
    write_clips(root / "today" / "standing", week[:5] + [0.02 * each for each in week[5:]])
    write_clips(root / "today" / "unplugged", week[:17] + [np.zeros(2 * RATE)] * 4)
    write_clips(root / "today" / "silent", week[:2])
    for path in write_clips(root / "today" / "unreadable", week)[1:]:
        path.write_bytes(b"RIFF")
    return offkey.train(root / "healthy", by_folder=True), root / "today"


def test_no_machine_of_a_troubled_fleet_gets_a_green_tick(fleet):
    report = offkey.report(*fleet, audio=False)
    verdicts = {each.machine: each for each in report.verdicts}
    outcomes = ["normal", "stopped", "sensor_fault", "sensor_fault", "not_heard", "not_heard"]
    assert [verdicts[name].outcome for name in NAMES] == outcomes
    assert "4 of 6 machines need a look" in report.html
    assert "since 2026-03-03 16:00 (5 days)" in verdicts["standing"].text
    assert "since 2026-03-02 08:00" in verdicts["unreadable"].text
    assert "Last heard 2026-03-07 08:00" in verdicts["unplugged"].text
    assert "6.33 days" in verdicts["silent"].text
    assert "Last heard 2026-03-02 08:00" in verdicts["silent"].text
    assert "no recordings" in verdicts["missing"].text


def test_a_report_on_chosen_machines_does_not_miss_the_others(fleet):
    model, today = fleet
    assert len(offkey.report(model, today / "silent", audio=False).verdicts) == 1
    assert len(offkey.report(model, [today / "silent", today / "fine"], audio=False).verdicts) == 2


@pytest.mark.parametrize("place", [2, 12])
def test_a_bang_neither_dates_nor_names_a_lasting_fault(model, tmp_path, place):
    clips = [healthy(seed) for seed in range(9)] + [squeal(seed) for seed in range(8)]
    clips[place] = bang()
    write_clips(tmp_path / "north-pump" / "today", clips)
    report = offkey.report(model, tmp_path / "north-pump" / "today", audio=False)
    assert "since 2026-03-05 00:00" in report.verdicts[0].text
    assert re.match(r"1A new tone.* north-pump · 2026-03-0[567] .*north-pump.today.2026030[567]_", cards(report)[0])
    assert words(re.search("<h1>.*</h1>", report.html, re.S)[0]) == "north-pump: changed"


def test_a_severe_fault_in_the_newest_clip_is_a_change(model, tmp_path):
    write_clips(tmp_path, [healthy(seed) for seed in range(30)] + [squeal()])
    report = offkey.report(model, tmp_path, audio=False)
    assert report.verdicts[0].outcome == "changed"
    assert "2026-03-12 00:00" in cards(report)[0]


def test_a_file_without_a_time_leaves_the_dates_and_a_cut_off_one_is_named(model, tmp_path):
    paths = write_clips(tmp_path, [healthy(seed) for seed in range(6)] + [squeal(seed) for seed in range(4)])
    write_wav(tmp_path / "spare.wav", healthy())
    paths[0].write_bytes(paths[0].read_bytes()[:-4000])
    report = offkey.report(model, tmp_path, audio=False)
    assert report.verdicts[0].outcome == "changed"
    assert "since 2026-03-04 00:00" in report.verdicts[0].text
    assert "1 recording is cut off" in words(report.html)
    assert f"{paths[0]}: ends at" in words(report.html)


def test_a_lasting_gain_is_a_shift_and_its_card_names_it(model, tmp_path):
    write_clips(tmp_path, [healthy(seed) * (1.6 if seed >= 4 else 1) for seed in range(10)])
    report = offkey.report(model, tmp_path, audio=False)
    assert report.verdicts[0].outcome == "shifted"
    assert "4 dB louder since 2026-03-03 08:00" in report.verdicts[0].text
    assert "The usual sound, 4 dB louder" in cards(report)[0]


def test_no_sound_with_talk_is_kept_not_even_as_the_normal_example(shared, tmp_path):
    voice, rate = soundfile.read(next((shared / "reference-data" / "speech").iterdir()))
    voice = soxr.resample(voice, rate, RATE)

    def with_talk(sound, second):
        talk = voice[second * RATE :][: len(sound)]
        return sound + talk * sound.std() / talk.std()

    takes = [record(PUMP, seed, seconds=4) for seed in range(8)]
    for folder, sounds in (("quiet", takes), ("talk", [with_talk(each, 2) for each in takes])):
        write_clips(tmp_path / folder, sounds)
    faulty = record(PUMP, 9, seconds=4, fault=Fault("tone", OBVIOUS))
    for learned, sound, players in (("quiet", faulty, 2), ("quiet", with_talk(faulty, 2), 1), ("talk", faulty, 1)):
        page = offkey.report(offkey.train(tmp_path / learned), sound, sample_rate=RATE).html
        assert (page.count("<audio"), page.count("someone talks")) == (players, 2 - players)
