import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import offkey
from offkey.datasets.recording import Recording
from offkey.features.views import floor
from offkey.methods.registry import configure


def test_embed_writes_each_segments_views_and_what_its_name_says(make_set, sounds, cli):
    test = make_set(2022) / "fan" / "test"
    (model := offkey.train(test.parent)).save("fan.offkey")
    (test / "section_00_source_test_normal_0099.wav").write_bytes(b"broken")
    for _ in range(2):  # the second replaces the first
        result = cli("embed", "fan.offkey", test, "-o", "fan.npz")
        assert result.code == 1 and "0099.wav" in result.err and "8 segments" in result.err
    stored = np.load("fan.npz")
    (row,) = np.flatnonzero(np.char.find(stored["file"], "0017") >= 0)
    said = [stored[name][row] for name in ("machine", "start", "label", "domain", "attributes")]
    assert said == ["section_00", 0, "anomalous", "target", "vel_1.5"]
    expected = floor(offkey.Segment(sounds[0][1][1], 16_000, model.front_end.band))
    np.testing.assert_allclose(stored["view_floor"][row], expected, atol=0.2)  # the file has 16 bits
    np.savez("mine.npz", mine=[1])
    assert cli("embed", "fan.offkey", test, "-o", "mine.npz").code == 2 and list(np.load("mine.npz")) == ["mine"]


def test_shares_add_up_to_one_and_their_table_may_be_replaced(pump, pump_model, cli):
    for _ in range(2):
        assert cli("score", pump_model, pump / "today", "--shares", "--per-file", "-o", "scores.json").code == 0
    for row in json.loads(Path("scores.json").read_text()):
        shares = [value for key, value in row.items() if key.startswith("share_")]
        assert len(shares) == 6 and sum(shares) == pytest.approx(1)


def test_evaluate_breaks_results_down_by_attributes(pump, pump_model, cli):
    files = sorted((pump / "today").rglob("*.wav"))
    labels, speeds = np.array([1, 1, 0, 0, 1, 0, 0, 0, 0]), np.array(["slow", "fast"] * 4 + ["idle"])
    rows = [f"{file},{label},{speed}" for file, label, speed in zip(files, labels, speeds, strict=True)]
    Path("list.csv").write_text("\n".join(["path,label,attributes", *rows]))
    for _ in range(2):
        assert cli("evaluate", pump_model, "list.csv", "--by-attributes", "-o", "figures.json").code == 0
    figures = {row["attributes"]: row for row in json.loads(Path("figures.json").read_text())}
    scores = np.array([row.score for row in offkey.load(pump_model).score(files)])
    for speed in ("slow", "fast"):
        assert figures[speed]["auc"] == pytest.approx(roc_auc_score(labels[speeds == speed], scores[speeds == speed]))
    assert (figures["idle"]["auc"], figures["idle"]["false_alarms"]) == (None, 0)
    assert figures["all"]["auc"] == pytest.approx(roc_auc_score(labels, scores))


def test_attributes_are_classes_for_tuned_networks_only():
    named = [("a", "slow")] * 3 + [("a", "fast")] * 3 + [("a", "once"), ("a", "")] + [("b", "slow")] * 3
    recordings = [Recording("", machine, attributes=attributes) for machine, attributes in named]
    assert configure("aithu", "tuned", {}).classes(recordings).tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 3, 3, 3]
    assert configure("dptrans", "tuned", {"attributes": False}).classes(recordings).tolist() == [0] * 8 + [1] * 3
    assert configure("aithu", "paper", {}).classes(recordings) is None
