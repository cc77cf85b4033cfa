import json
import sys
from pathlib import Path

import pytest

import offkey
from offkey.methods.registry import BUILT_IN
from offkey.model.manifest import FORMAT_VERSION

MODELS = sorted(Path(__file__).parent.glob("format-*/*.offkey"))


def test_every_method_has_a_stored_model_in_todays_format():
    assert {path.stem for path in MODELS if path.parent.name == f"format-{FORMAT_VERSION}"} >= set(BUILT_IN)


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_stored_model_opens_and_gives_the_same_scores(path):
    model = offkey.load(path)
    for sound, (score, state) in json.loads(path.with_suffix(".json").read_text()).items():
        (row,) = model.score(path.parent / sound)
        assert (row.score, row.state) == (pytest.approx(score, rel=2e-3, abs=2e-3), state)
        assert str(offkey.explain(model, path.parent / sound))


def test_without_onnx_runtime_a_profile_scores_and_a_network_names_what_it_needs(monkeypatch):
    folder = Path(__file__).parent / "format-1"
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert offkey.load(folder / "profile.offkey").score(folder / "faulty.wav")[0].state == "anomalous"
    with pytest.raises(offkey.OffkeyError, match="pip install onnxruntime"):
        offkey.load(folder / "aithu.offkey")
