"""What every method must do, under each of its recipes."""

import json
import subprocess
import sys

import numpy as np
import pytest
from support import run, write_takes

import offkey
from offkey.datasets.simulator import OBVIOUS, Fault, Machine
from offkey.methods.registry import BUILT_IN, METHODS
from offkey.networks import export

QUICK = {
    ("profile", "tuned"): {},
    ("dptrans", "tuned"): {"steps": 10, "blocks": 1},
    ("aithu", "tuned"): {"steps": 10},
    ("ensemble", "tuned"): {"steps": 5},
    ("dptrans", "paper"): {"steps": 40, "frames": 16, "blocks": 1, "learning_rate": 3e-3, "score_stride": 8},
    ("aithu", "paper"): {"steps": 60, "frames": 16, "c": 8, "learning_rate": 1e-2, "score_stride": 8},
    ("autoencoder", "tuned"): {"epochs": 25, "batch": 128, "learning_rate": 0.05},
    ("autoencoder", "paper"): {"epochs": 25, "batch": 128, "learning_rate": 0.05, "mahalanobis": True},
    ("mobilenetv2", "tuned"): {"steps": 50, "frames": 16, "width": 0.1, "learning_rate": 3e-3, "score_stride": 8},
    ("mobilenetv2", "paper"): {"steps": 50, "frames": 16, "width": 0.1, "learning_rate": 3e-3, "score_stride": 8},
}


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    root = tmp_path_factory.mktemp("fleet")
    for name in ("fan", "pump"):
        write_takes(root / "healthy" / name, Machine(name), range(16), seconds=1)
    write_takes(root / "today" / "fan", Machine("fan"), range(100, 105), seconds=1)
    # A classifier notices only sound that is more like another machine's, so the fault is a loud knocking.
    write_takes(root / "today" / "fan", Machine("fan"), [200], Fault("impacts", OBVIOUS, rate=40), seconds=1)
    return root


@pytest.fixture(autouse=True)
def export_equal_weights_once(monkeypatch):
    """An export takes longer than these trainings."""
    graphs, to_onnx = {}, export.to_onnx

    def remembering(network, frames):
        weights = b"".join(each.numpy().tobytes() for each in network.state_dict().values())
        if weights not in graphs:
            graphs[weights] = to_onnx(network, frames)
        return graphs[weights]

    monkeypatch.setattr(export, "to_onnx", remembering)


def train(fleet, method, recipe, seed=0):
    return offkey.train(
        fleet / "healthy", method, recipe=recipe, settings=QUICK[method, recipe], by_folder=True, seed=seed
    )


def test_the_suite_covers_every_recipe():
    apart = {("pretrained", "tuned")}  # it needs an encoder, and has tests of its own
    assert set(QUICK) | apart == {(method, recipe) for method in BUILT_IN for recipe in METHODS[method]}


# Both recipes of `mobilenetv2` train one and the same network, which is slow to export.
@pytest.mark.parametrize(("method", "recipe"), [each for each in QUICK if each != ("mobilenetv2", "paper")])
def test_a_score_depends_on_the_sound_and_the_seed_alone(fleet, tmp_path, method, recipe):
    model, files = train(fleet, method, recipe), sorted((fleet / "today" / "fan").iterdir())
    model.save(tmp_path / "first.offkey")
    train(fleet, method, recipe).save(tmp_path / "again.offkey")
    assert (tmp_path / "first.offkey").read_bytes() == (tmp_path / "again.offkey").read_bytes()

    together = list(model.score(fleet / "today"))
    assert np.isfinite([row.score for row in together]).all()
    assert together[-1].score > max(row.score for row in together[:-1])
    assert [model.score(file)[0] for file in files] == together
    assert list(model.score(files[::-1])) == together[::-1]
    assert list(offkey.load(tmp_path / "first.offkey").score(files)) == together

    command = [sys.executable, "-X", "importtime", "-m", "offkey", "score", tmp_path / "first.offkey", *files]
    result = subprocess.run([*command, "--format", "json"], capture_output=True, text=True, check=True)
    assert [row["score"] for row in json.loads(result.stdout)] == [row.score for row in together]
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "numpy" in imported
    assert not {"torch", "scipy.fft"} & imported


def test_another_seed_gives_another_network(fleet):
    options = {"method": "autoencoder", "settings": {"steps": 1}}
    first, second = (offkey.train(fleet / "healthy", seed=seed, **options).graphs["score"].onnx for seed in (0, 1))
    assert first != second


@pytest.mark.parametrize(("method", "recipe"), [("aithu", "tuned"), ("dptrans", "paper")])
def test_networks_train_on_a_single_machine(fleet, method, recipe):
    model = offkey.train(fleet / "healthy" / "fan", method, recipe=recipe, settings=QUICK[method, recipe])
    assert len({row.raw_score for row in model.score(fleet / "today")}) == 6


def test_training_a_network_without_pytorch_says_how_to_install_it(fleet, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    result = run("train", fleet / "healthy", "--method", "aithu", "-o", tmp_path / "model.offkey")
    assert result.returncode == 1
    assert 'pip install ".[train]"' in result.stderr
