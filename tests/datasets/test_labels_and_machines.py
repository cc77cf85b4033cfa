"""Nothing faulty is learned, and no sound goes to another machine."""

import pytest

from offkey.datasets.discover import find_recordings
from offkey.datasets.folders import audio_files
from offkey.datasets.labels import refuse_doubts
from offkey.datasets.machines import match_machines, name_machines
from offkey.errors import OffkeyError


def tree(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return [root / name for name in names]


def labels(sources):
    found = find_recordings(sources)
    refuse_doubts(found)
    return {each.path.stem: each.label for each in found}


@pytest.mark.parametrize(
    ("folder", "label"),
    [
        *((name, "anomalous") for name in ["bad", "Broken", "fault", "defect", "NG", "Anomalies", "n.i.O."]),
        *((name, "anomalous") for name in ["faulty_2025", "02 failures", "not OK", "BadSamples", "faulty/monday"]),
        *((name, "normal") for name in ["Good", "no_fault", "fault-free", "healthy 2", "Bad Homburg/ok"]),
        *((name, None) for name in ["default", "badger", "sing"]),
    ],
)
@pytest.mark.parametrize("pattern", ["", "*", "**/*.wav"])
def test_a_folders_name_labels_its_files_however_they_are_given(tmp_path, folder, label, pattern):
    tree(tmp_path, f"{folder}/a.wav", "monday/b.wav")
    assert labels(list(tmp_path.glob(pattern)) if pattern else tmp_path) == {"a": label, "b": None}


@pytest.mark.parametrize("folder", ["bearing_fault", "before failure", "NG-2", "fault no 2", "good/BrokenFan"])
@pytest.mark.parametrize("pattern", ["", "*", "**/*.wav"])
def test_a_folder_that_may_hold_faults_is_named(tmp_path, folder, pattern):
    tree(tmp_path, f"{folder}/a.wav", "monday/b.wav")
    with pytest.raises(OffkeyError, match=f"the folder '{folder.split('/')[-1]}' may hold faults"):
        labels(list(tmp_path.glob(pattern)) if pattern else tmp_path)


def test_the_folder_that_is_given_raises_no_doubt_and_those_above_it_say_nothing(tmp_path):
    files = tree(tmp_path / "faulty" / "fault detection", "a.wav", "b.wav")
    assert labels(files) == labels(files[0].parent) == {"a": None, "b": None}
    files = tree(tmp_path / "faulty", "c.wav", "d.wav")
    assert (labels(files), labels(files[0])) == ({"c": "anomalous", "d": "anomalous"}, {"c": None})


def test_a_wildcard_keeps_dcase_splits_apart(tmp_path):
    files = tree(tmp_path / "fan", "train/normal_id_00_00000000.wav", "test/normal_id_00_00000001.wav")
    assert [each.split for each in find_recordings(files)] == ["train", "test"]


@pytest.mark.parametrize("pattern", ["", "*", "**/*.*"])
def test_bins_thumbnails_and_notes_are_left_out(tmp_path, pattern):
    bins = ["#recycle/x.wav", "@Recycle/x.wav", "sub/@eaDir/b.wav/x.wav", "$Recycle.Bin/x.wav", "__MACOSX/x.wav"]
    tree(tmp_path, "a.wav", "sub/b.wav", "recycler/c.wav", "._a.wav", "photo.jpg", "docs/plan.pdf", *bins)
    (tmp_path / "notes.txt").write_text("The pump rattles in a.wav")
    sources = [each for each in tmp_path.glob(pattern) if pattern == "*" or each.is_file()] if pattern else tmp_path
    assert labels(sources).keys() == {"a", "b", "c"}


def test_a_faulty_manifest_is_not_taken_for_a_stray(tmp_path, caplog):
    tree(tmp_path, "sound/a.wav")
    (tmp_path / "list.csv").write_text("file\nb.wav")
    (tmp_path / "notes.txt").write_text("Nothing to report")
    with pytest.raises(OffkeyError, match="no column named 'path'"):
        find_recordings([tmp_path / "sound", tmp_path / "list.csv"])
    assert labels([tmp_path / "sound", tmp_path / "notes.txt"]) == {"a": None}
    assert "notes.txt is not a manifest" in caplog.text


def test_a_walk_can_go_on_past_a_folder_that_has_gone(tmp_path):
    _, gone, _ = tree(tmp_path, "a/1.wav", "b/2.wav", "c/3.wav")
    problems = []
    walk = audio_files(tmp_path, problems.append)
    assert next(walk) == ("a", "1.wav")
    gone.unlink()
    gone.parent.rmdir()
    assert (list(walk), len(problems)) == ([("c", "3.wav")], 1)


def manifest(tmp_path, text):
    (tmp_path / "list.csv").write_text(text)
    return tmp_path / "list.csv"


@pytest.mark.parametrize(
    ("heading", "healthy", "faulty"),
    [
        ("labels", "normal", "faulty"),
        ("Status", "OK", "NG"),
        ("machine_condition", "good", "not ok"),
        ("class", "0", "1"),
        ("is_anomaly", "FALSE", "TRUE"),
        ("Healthy?", "yes", "no"),
    ],
)
def test_labels_under_other_headings(tmp_path, heading, healthy, faulty):
    listed = manifest(tmp_path, f"path,{heading},weather\na.wav,{healthy},bad storm\nb.wav,{faulty},good")
    assert labels(listed) == {"a": "normal", "b": "anomalous"}
    assert find_recordings([tmp_path / "b.wav", listed])[0].label == "anomalous"


@pytest.mark.parametrize(
    ("heading", "cells"),
    [("status", "0 1"), ("status", "green red"), ("condition", "ok imbalance"), ("faulty", "no gear"), ("x", "a bad")],
)
def test_a_column_that_may_mean_faults_is_named_unless_a_label_settles_it(tmp_path, heading, cells):
    rows = [f"{name}.wav,{cell}" for name, cell in zip("ab", cells.split(), strict=True)]
    with pytest.raises(OffkeyError, match=f"in the column '{heading}'"):
        labels(manifest(tmp_path, "\n".join([f"path,{heading}", *rows])))
    settled = manifest(tmp_path, "\n".join([f"label,path,{heading}", *(f"ok,{row}" for row in rows)]))
    assert labels(settled) == {"a": "normal", "b": "normal"}


def test_a_row_without_a_label_has_its_folders(tmp_path):
    listed = manifest(tmp_path, "path,label,status\nbad/a.wav,,done\nbad/b.wav,ok,done\nc.wav,,done")
    assert labels(listed) == {"a": "anomalous", "b": "normal", "c": None}


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("start time,end time", "1.5,0:20"),
        ("Begin Time (s),End Time (s)", "1.5,20"),
        ("start_ms,stop_ms", "1500,20000"),
        ("startTime,duration", "1.5,18.5"),
        ("onset,offset", "1.5,20"),
        ("offset,duration", "1.5,18.5"),
        ("start,end,start time,start date", "1.5,20,08:00,2027-01-02"),
    ],
)
def test_times_under_other_headings(tmp_path, headings, cells):
    (found,) = find_recordings(manifest(tmp_path, f"File Path,Machine ID,{headings}\na.wav,P1,{cells}"))
    assert (found.machine, found.start, found.end) == ("P1", 1.5, 20)


@pytest.mark.parametrize(("heading", "cell"), [("start sample", "16000"), ("start time", "2027-01-02 08:00")])
def test_an_unclear_time_names_its_column(tmp_path, heading, cell):
    with pytest.raises(OffkeyError, match=f"column '{heading}'"):
        find_recordings(manifest(tmp_path, f"path,{heading}\na.wav,{cell}"))


def test_a_machine_is_one_in_any_letter_case(tmp_path):
    found = find_recordings(manifest(tmp_path, "path,machine\na.wav,Pump-1\nb.wav,pump-1\nc.wav,pump-11"))
    assert [each.machine for each in name_machines(found)] == ["Pump-1", "Pump-1", "pump-11"]
    assert [each.machine for each in match_machines(found, ["fan"], allow_new=True)] == ["Pump-1", "Pump-1", "pump-11"]
    with pytest.raises(OffkeyError, match="'pump 01' and 'Pump-1' one machine"):
        match_machines(found, ["pump 01"], allow_new=True)


@pytest.mark.parametrize(
    ("trained", "path", "below", "machine"),
    [
        ("healthy/{}/2025/01", "healthy", "02/2025/01", "02"),
        ("healthy/{}/2025/01", "today", "02/2025/01", "02"),
        ("healthy/{}/2025/01", "today/02/2025", "01", "02"),
        ("healthy/{}/2025/01", "far/away/01/today/02/2025/01/a.wav", "", "02"),
        ("healthy/{}/2025/01", "today", "01/2025/02/02", "01"),
        ("healthy/{}", "today", "02/2025/01", "02"),
        ("healthy/{}", "far/away", "2025/02/normal", "02"),
        ("2025/01/{}", "2025", "02/01", "01"),
        ("healthy/{}/2025/01", "today", "03/2025/01", None),  # a machine that the model lacks
        ("healthy/{}/2025/01", "today", "fan/2025/01", None),
        ("healthy/{}/2025/01", "far/away/02/01/a.wav", "", None),
    ],
)
def test_the_folder_at_trainings_depth_names_the_machine(tmp_path, trained, path, below, machine):
    files = {name: [str(tmp_path / trained.format(name) / "a.wav")] for name in ("01", "02")}
    tree(tmp_path, f"{path}/{below}/a.wav" if below else path)
    found = find_recordings(tmp_path / path)
    if machine:
        assert match_machines(found, files, training_files=files)[0].machine == machine
    else:
        with pytest.raises(OffkeyError, match="cannot tell the machine"):
            match_machines(found, files, training_files=files)


def test_training_by_folder_from_a_wildcard(tmp_path):
    files = tree(tmp_path, "01/2025/01/a.wav", "02/2025/01/b.wav")
    assert [each.machine for each in name_machines(find_recordings(files), by_folder=True)] == ["01", "02"]
    with pytest.raises(OffkeyError, match="one machine of the folders '2025' in 01 and 02"):
        name_machines(find_recordings(sorted(tmp_path.iterdir())), by_folder=True)
