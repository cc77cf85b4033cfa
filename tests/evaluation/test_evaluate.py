import json
import shutil

import pytest
from sklearn.metrics import roc_auc_score
from support import csv_rows

import offkey
from offkey.datasets.simulator import write_wav


def test_figures_are_those_of_the_per_file_scores(pump, pump_model, tmp_path):
    """One normal clip is labelled as faulty, so that the figures are not all 1."""
    today = shutil.copytree(pump / "today", tmp_path / "today")
    (today / "normal" / "take_0100.wav").rename(today / "faulty" / "take_0100.wav")
    model = offkey.load(pump_model)
    rows = model.score(today, per_file=True)
    labels, scores = ["faulty" in row.file for row in rows], [row.score for row in rows]
    mean = offkey.evaluate(model, today).mean
    assert (mean.normal, mean.anomalous) == (5, 4)
    assert mean.auc == pytest.approx(roc_auc_score(labels, scores))
    assert mean.pauc == pytest.approx(roc_auc_score(labels, scores, max_fpr=0.1))
    assert mean.recall == sum(label and score > 1 for label, score in zip(labels, scores, strict=True)) / 4 < 1


def test_dcase_folder_gives_machines_domains_and_their_mean(make_set, cli):
    data = make_set(2021, units=(0, 1))
    offkey.train(data).save("fan.offkey")
    result = cli("evaluate", "fan.offkey", data, "--format", "json")
    rows = {(row["machine"], row["domain"]): row for row in json.loads(result.out)}
    assert result.code == 0 and "Left out 24 files in train" in result.err
    assert len(rows) == 7
    assert rows["section_01", "target"]["normal"] == 2 and rows["mean", "all"]["normal"] == 8
    assert "give the test folder" in cli("evaluate", "fan.offkey", data / "fan" / "train").err


def test_files_that_give_no_score_are_named(pump, pump_model, cli, tmp_path, sounds):
    today = shutil.copytree(pump / "today", tmp_path / "today")
    (today / "faulty" / "broken.wav").write_bytes(b"not sound")
    write_wav(today / "normal" / "short.wav", sounds[0][0][0][:4000])
    shutil.copy(today / "normal" / "take_0100.wav", today / "stray.wav")
    result = cli("evaluate", pump_model, today, "-o", "figures.csv")
    assert result.code == 1
    assert all(name in result.err for name in ("broken.wav", "short.wav", "stray.wav"))
    mean = csv_rows((tmp_path / "figures.csv").read_text(encoding="utf-8"))[-1]
    assert (mean["normal"], mean["anomalous"], float(mean["auc"])) == ("6", "3", 1)


def test_normal_clips_alone_give_false_alarms_and_no_auc(pump, pump_model, cli):
    result = cli("evaluate", pump_model, pump / "healthy")
    assert result.code == 1 and "false alarms" in result.out and "AUC" not in result.out
    assert "machine has no anomalous clips" in result.err and "learned from" in result.err


def test_no_labels(pump, pump_model, cli):
    result = cli("evaluate", pump_model, pump / "healthy" / "take_0000.wav")
    assert result.code == 1 and "has a label" in result.err and result.err.count("\n") == 1


def test_output_never_replaces_an_input(pump, pump_model, cli, tmp_path):
    manifest = tmp_path / "list.csv"
    manifest.write_text(f"path,label\n{pump / 'healthy' / 'take_0000.wav'},normal\n", encoding="utf-8")
    assert cli("evaluate", pump_model, manifest, "-o", manifest).code == 2
    assert manifest.read_text(encoding="utf-8").startswith("path")
