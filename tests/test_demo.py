import shlex
from importlib import util

import pytest
from typer.testing import CliRunner

from offkey import demo
from offkey.cli import app
from offkey.errors import OffkeyError


@pytest.fixture(autouse=True)
def small(monkeypatch):
    for name, value in (("SECONDS", 2.0), ("HEALTHY_TAKES", 20), ("LATER_TAKES", 8), ("NETWORK_STEPS", 2)):
        monkeypatch.setattr(demo, name, value)


def hide(monkeypatch, module):
    find_spec = util.find_spec
    monkeypatch.setattr(util, "find_spec", lambda name, *more: None if name == module else find_spec(name, *more))


def offkey(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_the_tour_trains_every_method_and_ends_with_the_report(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    result = offkey("demo")
    assert result.exit_code == 0, result.exception
    lines = result.stdout.splitlines()
    assert "simulated" in lines[0]
    assert lines[-1].strip() == (tmp_path / "offkey-demo" / "report.html").resolve().as_uri()
    words = {line.split()[0]: line.split()[1:] for line in lines if line}
    assert float(words["profile"][-1]) > 80
    assert {"dptrans", "aithu"} <= set(words)
    assert words["fan-1"][0] == "Changed" != words["pump-2"][0]
    suggested = next(line for line in lines if "offkey explain" in line)
    assert "broadband noise" in offkey(*shlex.split(suggested.replace("\\", "/"))[1:]).stdout


def test_it_runs_again_without_pytorch_and_spares_the_users_files(tmp_path, monkeypatch):
    hide(monkeypatch, "torch")
    own = tmp_path / "healthy" / "fan-1" / "mine.wav"
    own.parent.mkdir(parents=True)
    own.write_text("mine")
    for _ in range(2):
        result = offkey("demo", tmp_path)
        assert (result.exit_code, own.read_text()) == (0, "mine")
        assert 'pip install ".[train]"' in result.stdout
    (tmp_path / "profile.offkey").write_text("my own model")
    assert isinstance(offkey("demo", tmp_path).exception, OffkeyError)
    assert (tmp_path / "profile.offkey").read_text() == "my own model"


def test_it_writes_nothing_where_a_users_file_is_in_the_way(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    assert "report.html" in str(offkey("demo", tmp_path).exception)
    assert [each.name for each in tmp_path.iterdir()] == ["report.html"]


def test_live_names_the_extra_that_it_needs(tmp_path, monkeypatch):
    hide(monkeypatch, "fastapi")
    error = offkey("demo", tmp_path, "--live").exception
    assert isinstance(error, OffkeyError)
    assert 'pip install ".[monitor]"' in str(error)
