import shutil
import sys
import zipfile
from dataclasses import fields

import pytest
from matplotlib.figure import Figure
from support import run

import offkey
from offkey.cli.evaluate import write_figures
from offkey.cli.options import Format
from offkey.cli.output import write_table
from offkey.evaluation import results, summary
from offkey.model import rows
from offkey.model.inspection import Inspection, describe_model
from offkey.outputs import check_output, save_figure, writing

KINDS = ("model", "table", "report", "picture", "progress file")


def may_replace(path):
    def allowed(kind):
        try:
            check_output(path, kind)
        except offkey.OffkeyError as error:
            assert path.name in str(error)
            return False
        return True

    return [kind for kind in KINDS if allowed(kind)]


@pytest.mark.parametrize("form", Format)
def test_each_table_is_known_again_in_each_format(tmp_path, pump_model, form):
    headers = [
        rows.COLUMNS,
        rows.COLUMNS[:-1],
        [field.name for field in fields(Inspection)],
        results.COLUMNS,
        results.COLUMNS[1:],
        summary.OVERVIEW_COLUMNS,
        summary.SECTION_COLUMNS,
    ]
    path = tmp_path / "table"
    for columns in headers:
        for cells in ([], [[1] * len(columns)] * 2):
            write_table(columns, cells, form, path)
            assert "table" in may_replace(path), columns
    write_figures(summary.OVERVIEW_COLUMNS, [summary.Overview("profile", "fan", 0.9)], form, path)
    assert may_replace(path) == ["table"]
    described = {"model": "pump.offkey"} | describe_model(offkey.load(pump_model))[0]
    write_table(list(described), [list(described.values())], form, path, sideways=True)
    assert may_replace(path) == ["table"]


def test_models_reports_and_pictures_replace_only_their_own_kind(tmp_path, pump, pump_model):
    assert may_replace(pump_model) == ["model"]
    offkey.report(offkey.load(pump_model), pump / "today" / "normal", tmp_path / "report.html", audio=False)
    assert may_replace(tmp_path / "report.html") == ["report"]
    for suffix in ("png", "JPG", "svg", "pdf"):
        save_figure(Figure((1, 1)), tmp_path / f"ours.{suffix}", 50)
        assert may_replace(tmp_path / f"ours.{suffix}") == ["picture"]
        Figure((1, 1)).savefig(tmp_path / f"theirs.{suffix}")
        assert may_replace(tmp_path / f"theirs.{suffix}") == []


@pytest.mark.parametrize(
    "content",
    [
        "path,label\na.wav,normal\n",
        "file,machine,start,end\na.wav,pump,0,10\n",
        "file,machine,start,end,score,raw_score,state,note,checked by\n",
        '[\n{"file": "a.wav", "label": "normal"}\n]\n',
        "[1, 2]",
        "<!doctype html>\n<title>Notes on offkey</title>",
        "## Overview\n\nMy notes",
    ],
)
def test_a_users_own_text_is_kept(tmp_path, content):
    (tmp_path / "mine.offkey").write_text(content)
    assert may_replace(tmp_path / "mine.offkey") == []


def test_recordings_and_archives_are_kept_and_an_empty_file_is_not(tmp_path, pump):
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w") as archive:
        archive.writestr("manifest.json", "{}")
    (tmp_path / "empty").touch()
    assert may_replace(tmp_path / "book.xlsx") == may_replace(pump / "healthy" / "take_0000.wav") == []
    assert may_replace(tmp_path / "empty") == list(KINDS)


def test_an_input_is_kept_under_any_name(tmp_path, pump_model):
    shutil.copy(pump_model, tmp_path / "a.offkey")
    (tmp_path / "b.offkey").hardlink_to(tmp_path / "a.offkey")
    with pytest.raises(offkey.OffkeyError, match="one of the inputs"):
        check_output(tmp_path / "b.offkey", "model", [tmp_path / "a.offkey"])


def test_a_file_that_comes_during_the_job_is_kept(tmp_path):
    with pytest.raises(offkey.OffkeyError, match="not a table"), writing(tmp_path / "a.csv", "table") as scratch:
        scratch.write_text("ours")
        (tmp_path / "a.csv").write_text("theirs")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["theirs"]


@pytest.mark.parametrize("kept", ["take_0100.wav", "scores.csv.resume"])
def test_score_leaves_other_files_as_they_are(tmp_path, pump, pump_model, kept):
    before = (pump / "today" / "normal" / "take_0100.wav").read_bytes()
    (tmp_path / kept).write_bytes(before)
    result = run("score", pump_model, "-o", kept.removesuffix(".resume"), pump / "today", cwd=tmp_path)
    assert (result.returncode, kept in result.stderr) == (2, True)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [before]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and a limit on the size of files")
def test_a_failed_write_names_its_file(tmp_path, pump):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    result = run("inspect", pump / "today", "-o", "files.csv", cwd=tmp_path, preexec_fn=limit)
    assert (result.returncode, result.stderr) == (1, "offkey: cannot write files.csv: File too large\n")
    assert list(tmp_path.iterdir()) == []
    result = run("inspect", pump / "today", "-o", "/dev/full")
    assert result.stderr == "offkey: cannot write /dev/full: No space left on device\n"
