import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import RATE, encode

from offkey.datasets.discover import find_recordings
from offkey.datasets.machines import match_machines, name_machines
from offkey.datasets.names import named_recording
from offkey.datasets.reading import read_stretches
from offkey.datasets.recording import Recording
from offkey.errors import OffkeyError


def tree(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def test_a_folder_gives_its_audio_and_nothing_else(tmp_path):
    tree(tmp_path, "A.WAV", "насос/泵.flac", "._A.WAV", ".hidden/b.wav", "notes.txt", "scores.csv", "CONFIG.TXT")
    if os.name == "posix":
        (tmp_path / "насос" / "loop").symlink_to(tmp_path)
        (tmp_path / "above").symlink_to(tmp_path.parent)
    assert [each.path.name for each in find_recordings(tmp_path)] == ["A.WAV", "泵.flac"]


def test_labels_come_from_whole_folder_names_at_or_below_the_path(tmp_path):
    root = tree(tmp_path / "faulty" / "site", "OK/a.wav", "Abnormal/b.wav", "normal load/c.wav")
    assert {each.path.stem: each.label for each in find_recordings(root)} == {
        "a": "normal",
        "b": "anomalous",
        "c": None,
    }
    assert find_recordings(root / "OK")[0].label == "normal"


def test_an_empty_folder_and_a_missing_one_are_named(tmp_path):
    with pytest.raises(OffkeyError, match="no recordings in"):
        find_recordings(tmp_path)
    with pytest.raises(OffkeyError, match="absent: no such"):
        find_recordings(tmp_path / "absent")


def test_machines_in_training(tmp_path):
    found = find_recordings(tree(tmp_path / "plant", "pump-1/good/a.wav", "pump-2/monday/b.wav"))
    assert {each.machine for each in name_machines(found)} == {"machine"}
    assert [each.machine for each in name_machines(found, by_folder=True)] == ["pump-1", "pump-2"]
    types = tree(tmp_path / "mimii", "fan/id_00/normal/0.wav", "pump/id_02/normal/0.wav")
    assert name_machines(find_recordings(types / "pump"))[0].machine == "id_02"
    with pytest.raises(OffkeyError, match="several machine types"):
        name_machines(find_recordings(types))


def test_machines_in_scoring():
    def machine(file, machines, **stated):
        return match_machines(find_recordings(file, **stated), machines)[0].machine

    assert machine("x/Pump-2/today/a.wav", ["pump-1", "pump-2"]) == "pump-2"
    assert machine("x/pump-2/a.wav", ["pump-1", "pump-2"], machine="pump-1") == "pump-1"
    assert machine("a.wav", ["only"]) == "only"
    with pytest.raises(OffkeyError, match="give --machine"):
        machine("a.wav", ["pump-1", "pump-2"])
    with pytest.raises(OffkeyError, match="unknown machine 'id_09'"):
        machine("normal_id_09_00000001.wav", ["id_01"])


@given(st.lists(st.sampled_from(["section", "id", "00", "7", "source", "test", "normal", "anomaly", "é", ".", ""])))
def test_names_say_only_what_they_hold(parts):
    found = named_recording("_".join(parts) + ".wav")
    assert found.unit is None or found.unit in "_".join(parts)
    assert found.label is None or {"normal": "normal", "anomalous": "anomaly"}[found.label] in parts


CLEAN = "path,machine,label,start,end\nsub/é.wav,pump 1,normal,1.5,20\nb.wav,pump 2,anomalous,,\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        b"Pump survey;;;;\n;;;;\nPath; Machine ;LABEL;Start (s);End\n"
        + "sub\\é.wav;pump 1;OK;1,5;0:20\n;;;;\nb.wav;pump 2;Faulty\n".encode(),
        'sep=,\nnote,end,start,label,machine,path\n"a, b",2E+01,1.5,0,pump 1,sub/é.wav\n,,,1,pump 2,b.wav'.encode(),
    ],
)
def test_manifests_as_spreadsheets_save_them(tmp_path, content):
    (tmp_path / "list.CSV").write_bytes(content)
    assert [
        (each.path, each.machine, each.label, each.start, each.end) for each in find_recordings(tmp_path / "list.CSV")
    ] == [
        (tmp_path / "sub" / "é.wav", "pump 1", "normal", 1.5, 20),
        (tmp_path / "b.wav", "pump 2", "anomalous", 0, None),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("file\na.wav", "no column named 'path'"),
        ("path,label\na.wav,maybe", "line 2: unknown label 'maybe'"),
        ("path;start\na.wav;1,500", "decimal or thousands"),
        ("path,start\na.wav,1798761600", "from the start of its recording"),
        ("path,start,end\na.wav,5,2", "not after the start"),
    ],
)
def test_an_unclear_manifest_names_the_cause(tmp_path, content, cause):
    (tmp_path / "list.csv").write_text(content)
    with pytest.raises(OffkeyError, match=cause):
        find_recordings(tmp_path / "list.csv")


@pytest.mark.parametrize(("name", "codec"), [("a.wav", "pcm_s16le"), ("a.flac", "flac"), ("a.m4a", "alac")])
def test_a_stretch_of_one_channel_is_exactly_those_samples(tmp_path, name, codec):
    samples = np.random.default_rng(0).integers(-9000, 9000, (2, 12 * RATE)) / 32768
    path = encode(tmp_path / name, samples, codec=codec)
    first, second = read_stretches(Recording(str(path), channel=1, start=7.25, end=11.25), 2)
    assert (first.start, second.end) == (7.25, 11.25)
    np.testing.assert_array_equal(np.r_[first.samples, second.samples], samples[1, 116_000:180_000])
    (both,) = read_stretches(Recording(str(Path(path)), channel="mean"), 12)
    np.testing.assert_allclose(both.samples, samples.mean(axis=0), atol=1e-7)
