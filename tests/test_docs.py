import re
import shlex
import subprocess
import sys
from pathlib import Path

import typer
from support import run

import offkey
from offkey.cli import app

ROOT = Path(__file__).parents[1]


def text(name):
    return (ROOT / name).read_text(encoding="utf-8")


def test_the_first_pages_work_as_written_and_without_pytorch(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    blocks = re.findall(r"```(sh|python)\n(.*?)```", text("docs/getting-started.md") + text("README.md"), re.S)
    for language, code in blocks:
        if language == "python":
            results = [subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=False)]
        else:
            results = [run(*shlex.split(line)[1:], cwd=tmp_path) for line in code.splitlines()]
        assert [result.stderr for result in results if result.returncode] == [], code
    assert {"scores.csv", "report.html", "change.png", "plant-2.offkey"} <= {each.name for each in tmp_path.iterdir()}


def test_the_reference_lists_every_command_option_and_public_name():
    reference, commands = text("docs/reference.md"), dict(typer.main.get_command(app).commands)
    commands |= {f"dcase {name}": command for name, command in commands.pop("dcase").commands.items()}
    shared = {"--machine", "--channel", "--input-rate", "--format", "--output"}
    for name, command in commands.items():
        (row,) = [line for line in reference.splitlines() if line.startswith(f"| `offkey {name} ")]
        options = {option for each in command.params for option in each.opts if option.startswith("--")}
        assert [option for option in options - shared if f"`{option}`" not in row] == [], name
    assert [name for name in offkey.__all__ if f"`offkey.{name}" not in reference or not getattr(offkey, name)] == []


def test_links_lead_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
            target = page.parent / path if path else page
            headings = re.findall(r"^#+ (.*)", text(target), re.M) if anchor and target.exists() else []
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append((page.name, path, anchor))
    assert broken == []
