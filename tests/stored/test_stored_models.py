import json
import sys
import zipfile
from pathlib import Path

import pytest

import offkey
from offkey.datasets.simulator import Machine, record
from offkey.methods.registry import BUILT_IN
from offkey.model.manifest import FORMAT_VERSION

FORMAT_1 = Path(__file__).parent / "format-1"
MODELS = sorted(Path(__file__).parent.glob("format-*/*.offkey"))


def test_every_method_has_a_stored_model():
    assert {path.stem for path in MODELS} >= set(BUILT_IN) - {"pretrained"}  # format 1 had no such method


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_stored_model_opens_and_gives_the_same_states(path):
    model = offkey.load(path)
    recalibrated = path.parent.name == "format-1" and model.manifest.recipe == "tuned"
    for sound, (score, state) in json.loads(path.with_suffix(".json").read_text()).items():
        (row,) = model.score(path.parent / sound)
        assert row.state == state
        if not recalibrated:
            assert row.score == pytest.approx(score, rel=2e-3, abs=2e-3)
        assert offkey.explain(model, path.parent / sound).row == row


@pytest.mark.parametrize("path", sorted(FORMAT_1.glob("*.offkey")), ids=lambda path: path.stem)
def test_a_model_of_format_1_keeps_all_that_it_holds_and_can_be_saved_again(path, tmp_path):
    model = offkey.load(path)
    model.save(tmp_path / "new.offkey")
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "new.offkey") as new:
        kept = set(old.namelist()) - {"manifest.json", "checksum.sha256"}
        assert [name for name in kept if old.read(name) != new.read(name)] == []
        assert json.loads(new.read("manifest.json"))["format_version"] == FORMAT_VERSION
    assert offkey.load(tmp_path / "new.offkey").score(FORMAT_1 / "faulty.wav") == model.score(FORMAT_1 / "faulty.wav")


def test_a_profile_of_format_1_excuses_a_shift_and_knows_its_update():
    model = offkey.load(FORMAT_1 / "profile.offkey")
    quieter, faster = 0.5 * record(Machine("pump"), 50, seconds=1), record(Machine("pump", speed=1.2), 50, seconds=1)
    assert [row.state for row in model.score([quieter, faster], sample_rate=16_000)] == ["shifted", "normal"]


def test_without_onnx_runtime_a_profile_scores_and_a_network_names_what_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert offkey.load(FORMAT_1 / "profile.offkey").score(FORMAT_1 / "faulty.wav")[0].state == "anomalous"
    with pytest.raises(offkey.OffkeyError, match="pip install onnxruntime"):
        offkey.load(FORMAT_1 / "aithu.offkey")
