"""Methods that train, and fusing."""

import runpy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from support import RATE, csv_rows, run, write_takes

import offkey
from offkey.datasets.simulator import Machine
from offkey.errors import UsageError
from offkey.methods.registry import METHODS, configure

EXAMPLE = Path(__file__).parents[2] / "examples" / "trainable_method.py"


def test_the_examples_network_is_stored_and_scores_without_its_code_or_pytorch(pump, tmp_path, monkeypatch):
    kept = []

    class Kept(runpy.run_path(str(EXAMPLE))["Mine"]):
        def fit(self, segments):
            kept.append(super().fit(segments))
            return kept[0]

    offkey.register("mine", Kept)
    model = offkey.train(pump / "healthy", "profile+mine", settings={"steps": "5", "mine.width": 6})
    assert model.manifest.settings == {"mine.width": 6, "mine.steps": 5}
    clip = np.random.default_rng(0).normal(size=2 * RATE).astype(np.float32) / 20
    log_mel = offkey.Segment(clip, RATE, model.front_end.band).log_mel
    views = model.embed([clip, clip[:20_000]], sample_rate=RATE).views
    assert list(views) == ["floor", "lines", "flux", "peaks", "rhythm", "level", "mine"]
    np.testing.assert_allclose(views["mine"][:1], kept[0](torch.tensor(log_mel[None])).detach(), atol=1e-4)

    model.save(tmp_path / "model.offkey")
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    rows = csv_rows(run("score", tmp_path / "model.offkey", pump / "today", "--format", "csv", "--shares").stdout)
    assert [float(row["score"]) for row in rows] == pytest.approx([row.score for row in model.score(pump / "today")])
    assert all(0 <= float(row["share_mine"]) <= 1 for row in rows)


def test_fit_gets_normal_segments_with_what_the_manifest_says(tmp_path):
    files = sorted(write_takes(tmp_path, Machine("fan"), range(9), seconds=2).iterdir())
    rows = [f"{file.name},fan-{index % 2},day,{index}rpm,{int(index == 8)}" for index, file in enumerate(files)]
    (tmp_path / "list.csv").write_text("\n".join(["path,machine,domain,attributes,label", *rows]))
    got = []

    class Listening:
        def __call__(self, segment):
            raise AssertionError("its fit must be used")

        def fit(self, segments, seed):
            got.extend([seed, list(segments), segments[-1], list(segments[::-1])])
            return lambda segment: segment.log_mel.max(axis=0)

    offkey.register("listening", Listening())
    model = offkey.train(tmp_path / "list.csv", "listening", segment=1, seed=7)
    seed, segments, last, backwards = got
    assert (seed, len(segments)) == (7, 12)
    for each in segments:
        index = files.index(Path(each.file))
        assert (each.machine, each.domain, each.attributes) == (f"fan-{index % 2}", "day", f"{index}rpm") and index < 8
    assert np.array_equal(last.samples, segments[-1].samples)
    assert [(each.file, each.start) for each in backwards] == [(each.file, each.start) for each in segments[::-1]]
    with pytest.raises(offkey.OffkeyError, match="cannot be saved"):
        model.save(tmp_path / "model.offkey")


@dataclass
class Lowest:
    bands: int = 4
    scale: float = 1
    limit: int | None = None

    def fit(self, segments):
        return lambda segment: self.scale * segment.log_mel.mean(axis=0)[: self.bands]


def test_an_objects_settings_are_its_constructors_and_it_is_never_changed(healthy):
    offkey.register("lowest", given := Lowest(bands=5))
    model = offkey.train(healthy, "lowest", settings={"scale": "0.5", "limit": "3"}, sample_rate=RATE)
    assert model.manifest.settings == {"bands": 5, "scale": 0.5, "limit": 3} and given == Lowest(bands=5)
    assert model.embed(healthy, sample_rate=RATE).vectors.shape == (16, 5)


@pytest.mark.parametrize(
    ("method", "settings", "cause"),
    [
        ("lowest", {"band": 3}, "did you mean 'bands'"),
        ("profile+lowest", {"bands": "many"}, "bands=many is wrong"),
        ("profile+lowest", {"profile.bands": 3}, "no setting"),
        ("profile+lowst", {}, "did you mean 'lowest'"),
        ("profile+ensemble", {}, "same view twice"),
        ("aithu+ensemble", {}, "same view twice"),
        ("profile+floor", {}, "one of offkey's own views"),
    ],
)
def test_wrong_names_and_settings_are_refused(method, settings, cause):
    offkey.register("lowest", Lowest)
    offkey.register("floor", lambda segment: segment.mel[0])
    with pytest.raises(UsageError, match=cause):
        configure(method, "tuned", settings)


@pytest.mark.parametrize(
    ("fit", "cause"),
    [
        (lambda self, segments: None, "must return a PyTorch module"),
        (lambda self, segments: 1 / 0, "ZeroDivisionError"),
        (lambda self, segments: torch.nn.Linear(3, 3), "shapes cannot be multiplied"),
    ],
)
def test_a_failing_fit_is_named(healthy, fit, cause):
    offkey.register("failing", type("Failing", (), {"fit": fit}))
    with pytest.raises(offkey.OffkeyError, match=cause):
        offkey.train(healthy, "failing", sample_rate=RATE)


def test_fused_functions_each_catch_their_own_fault_and_have_its_share(healthy, today, tmp_path):
    offkey.register("low", lambda segment: segment.log_mel.mean(axis=0)[:40])
    offkey.register("high", lambda segment: segment.log_mel.mean(axis=0)[80:])
    offkey.train(healthy, "low+high", sample_rate=RATE).save(tmp_path / "model.offkey")
    tones = [today[0] + 0.05 * np.sin(2 * np.pi * hertz * np.arange(RATE) / RATE) for hertz in (410, 5000)]
    scores = offkey.load(tmp_path / "model.offkey").score(tones, sample_rate=RATE)
    assert [row.state for row in scores] == ["anomalous"] * 2
    np.testing.assert_allclose(scores.to_pandas(shares=True)[["share_low", "share_high"]], np.eye(2), atol=0.01)
    del METHODS["high"]
    with pytest.raises(offkey.OffkeyError, match="needs the method 'high'"):
        offkey.load(tmp_path / "model.offkey")
