import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]


@pytest.mark.parametrize(
    ("system", "machine", "release", "has_build"),
    [
        ("linux", "x86_64", "6.1.0-18-amd64", True),
        ("linux", "aarch64", "6.6.22.1+rpt-rpi-v8", True),
        ("linux", "armv7l", "6.6.20+rpt-rpi-v7", False),
        ("win32", "AMD64", "10", True),
        ("darwin", "arm64", "23.6.0", True),
        ("darwin", "arm64", "22.6.0", False),
        ("darwin", "x86_64", "24.1.0", False),
    ],
)
def test_onnx_runtime_is_required_only_where_it_has_a_build(system, machine, release, has_build):
    computer = {"sys_platform": system, "platform_machine": machine, "platform_release": release}
    requirements = map(Requirement, PROJECT["dependencies"])
    needed = {
        each.name
        for each in requirements
        if not each.marker or each.marker.evaluate(computer | {"python_version": "3.12"})
    }
    assert ("onnxruntime" in needed) == has_build
