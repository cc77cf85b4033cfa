import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
import typer
from support import csv_rows, run

import offkey
from offkey.cli import app
from offkey.datasets.simulator import Machine, record, write_wav


def test_help_imports_no_numeric_library():
    command = [sys.executable, "-X", "importtime", "-m", "offkey", "train", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "scipy", "av", "torch", "pandas", "matplotlib"}


def test_every_command_has_an_example():
    commands = dict(typer.main.get_command(app).commands)
    commands |= commands.pop("dcase").commands
    assert [name for name, command in commands.items() if "offkey " not in (command.epilog or "")] == []


def test_version():
    assert run("--version").stdout == f"offkey {offkey.__version__}\n"


def test_train_update_inspect_and_score(pump, tmp_path):
    model = tmp_path / "models" / "pump.offkey"
    trained = run("train", pump / "healthy", pump / "today", "-o", model, "--false-alarm-rate", "5%", "--machine", "p1")
    assert (trained.returncode, trained.stdout) == (0, "")
    assert "Left out 3 anomalous recordings" in trained.stderr

    before = model.read_bytes()
    (clip := shutil.copy(pump / "today" / "faulty" / "take_0200.wav", tmp_path))
    assert run("score", model, clip, "--fail-on-anomaly").returncode == 3
    refused = run("update", model, clip, "-o", model)
    assert (refused.returncode, "--overwrite" in refused.stderr, model.read_bytes()) == (2, True, before)
    assert run("update", model, clip, "-o", model, "--overwrite").returncode == 0
    assert run("score", model, clip, "--fail-on-anomaly").returncode == 0

    (described,) = json.loads(run("inspect", model, "--format", "json").stdout)
    expected = {"method": "profile", "machine": "p1", "false_alarm_rate": 0.05, "training_segments": 47, "updates": 1}
    assert described.items() >= expected.items()


def test_machines_keep_their_names_in_an_ascii_locale_and_with_split_accents(pump, tmp_path):
    for name in ("Ku\u0308hler", "泵"):
        shutil.copytree(pump / "today" / "normal", tmp_path / "sound" / name)
    (tmp_path / "list.csv").write_text("path\nsound/泵/take_0100.wav", encoding="utf-8")
    plain = {"cwd": tmp_path, "env": os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}}
    assert "add --by-folder" in run("train", "sound", "-o", "both.offkey", **plain).stderr
    assert run("train", "sound", "--by-folder", "-o", "both.offkey", **plain).returncode == 0
    result = run("score", "both.offkey", "sound", "list.csv", "--format", "csv", **plain)
    assert result.returncode == 0
    assert [row["machine"] for row in csv_rows(result.stdout)] == ["K\u00fchler"] * 6 + ["泵"] * 7


def test_one_recording_of_a_lower_rate_is_left_out_and_named(pump, tmp_path):
    write_wav(tmp_path / "camera.wav", record(Machine("pump", 1), 0)[::2], 8000)
    result = run("train", pump / "healthy", tmp_path / "camera.wav", "-o", tmp_path / "pump.offkey")
    assert "camera.wav at 0 s: too little bandwidth" in result.stderr
    assert offkey.load(tmp_path / "pump.offkey").front_end.sample_rate == 16_000


def test_a_bad_file_gets_a_row_and_names_stay_text(pump, pump_model, tmp_path):
    shutil.copy(pump / "today" / "normal" / "take_0100.wav", tmp_path / "=1+1 泵 20270102_030000.wav")
    (tmp_path / "broken.wav").write_text("no sound here")
    ascii_locale = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    result = run("score", pump_model, ".", "--format", "csv", cwd=tmp_path, env=ascii_locale)
    good, bad = csv_rows(result.stdout)
    assert list(good) == ["file", "machine", "start", "end", "score", "raw_score", "state", "note", "time"]
    assert (good["file"], good["state"]) == ("'=1+1 泵 20270102_030000.wav", "normal")
    assert good["time"] == "2027-01-02T03:00:00"
    assert (bad["state"], bad["score"], result.returncode) == ("error", "", 1)
    assert "audio format" in bad["note"]

    inspected = run("inspect", tmp_path, "--format", "jsonl")
    columns = list(json.loads(inspected.stdout.splitlines()[0]))
    assert (columns[:4], columns[-1]) == (["file", "seconds", "sample_rate", "channels"], "error")
    assert inspected.returncode == 1


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("train healthy -o m.offkey --method aithu --set stpes=3", 2, "did you mean 'steps'"),
        ("train healthy -o m.offkey --method dptrans --set steps=many", 2, "steps=many"),
        ("train healthy -o m.offkey --method profil", 2, "did you mean 'profile'"),
        ("train healthy -o m.offkey --false-alarm-rate 5", 2, "0.01 is 1%"),
        ("train today/faulty -o m.offkey", 1, "anomalous"),
        ("train healthy -o healthy/take_0001.wav", 2, "not a model"),
        ("score pump.offkey today --machine fan", 1, "unknown machine 'fan'"),
        ("score pump.offkey today -o pump.offkey", 2, "one of the inputs"),
        ("score healthy/take_0001.wav today", 1, "not an offkey model"),
        ("score absent.offkey today", 1, "cannot read the model"),
    ],
)
def test_a_mistake_gets_one_clear_line(pump, pump_model, arguments, status, cause):
    result = run(*arguments.split(), cwd=pump)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (status, "", 1)
    assert cause in result.stderr


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("ending", ["closed pipe", "ctrl-c"])
def test_being_stopped_is_quiet(pump, pump_model, ending):
    command = [sys.executable, "-m", "offkey", "score", pump_model, *[pump / "healthy"] * 100, "--format", "csv"]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it, and so would its children
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"file,")
        process.stdout.readline()
        if ending == "ctrl-c":
            process.send_signal(signal.SIGINT)
            process.stdout.read()
        process.stdout.close()
        assert process.stderr.read().strip() == b""
    assert process.returncode == (130 if ending == "ctrl-c" else 1)


def test_scores_become_a_table_in_pandas_and_in_a_notebook(pump, pump_model):
    scores = offkey.load(pump_model).score(pump / "today")
    assert list(scores.to_pandas().state) == ["anomalous"] * 3 + ["normal"] * 6
    assert "<td>anomalous</td>" in scores._repr_html_()
    assert repr(scores[:4]) == "<Scores: 3 anomalous, 1 normal>"
