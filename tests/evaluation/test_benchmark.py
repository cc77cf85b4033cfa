import json
import os
import runpy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support import csv_rows

import offkey
from offkey.datasets.recording import Recording
from offkey.datasets.simulator import write_wav
from offkey.errors import OffkeyError, UsageError
from offkey.evaluation import published, runs, summary
from offkey.evaluation.dataset import Task, find_types, tasks_of
from offkey.evaluation.results import Clip
from offkey.evaluation.systems import parse_systems
from offkey.evaluation.tables import escaped
from offkey.methods.registry import METHODS


@pytest.fixture(autouse=True)
def forget_own_methods():
    before = dict(METHODS)
    yield
    METHODS.clear()
    METHODS.update(before)


@pytest.mark.parametrize(("layout", "year"), [(2020, 2020), (2021, 2021), (2025, 2022), ("mimii", None)])
def test_layouts_are_recognised(make_set, layout, year):
    done = offkey.benchmark(make_set(layout), folds=None if year else 2)
    (row,) = done.overview
    assert (done.year, row.type, done.problems) == (year, "fan", [])
    assert row.auc > 0.9
    assert (row.official_score is None, row.target_auc is None) == (not year, layout in (2020, "mimii"))


def test_it_gives_what_train_and_evaluate_give(make_set):
    data = make_set(2020, units=(0, 1))
    (outcome,) = offkey.benchmark(data / "fan").runs["profile"]
    by_hand = offkey.evaluate(offkey.train(data), data).clips
    assert [replace(clip, machine_type="") for clip in outcome.clips] == by_hand


def test_command_writes_every_table(make_set, cli, tmp_path):
    make_set(2020, "=fan|1")
    result = cli("benchmark", make_set(2020, "pump", units=(1,)), "--seeds", "3,5", "--format", "csv")
    assert result.code == 0
    assert [row["type"] for row in csv_rows(result.out)] == ["'=fan|1", "pump", "all"]
    folder = tmp_path / "offkey-results"
    assert (folder / "overview.csv").read_text(encoding="utf-8") == result.out
    assert "harmonic mean" in (folder / "sections.csv").read_text(encoding="utf-8")
    assert r"| =fan\|1 |" in (folder / "benchmark.md").read_text(encoding="utf-8")
    assert (folder / "roc.png").read_bytes().startswith(b"\x89PNG")
    recorded = json.loads((folder / "benchmark.json").read_bytes())["runs"]
    assert [run["seed"] for run in recorded] == [3, 5, 3, 5]
    assert recorded[0]["versions"]["numpy"] == np.__version__


def test_a_stopped_benchmark_resumes(make_set, tmp_path, monkeypatch):
    data, perform, seeds = make_set(2020), runs.perform, []

    def stop_once(shared, together):
        seeds.append(together[0].seed)
        if seeds == [0, 1]:
            raise KeyboardInterrupt
        return perform(shared, together)

    monkeypatch.setattr(runs, "perform", stop_once)
    with pytest.raises(KeyboardInterrupt):
        offkey.benchmark(data, seeds=2, results=tmp_path / "kept")
    resumed = offkey.benchmark(data, seeds=2, results=tmp_path / "kept")
    assert (seeds, resumed.reused) == ([0, 1, 1], 1)
    assert offkey.benchmark(data, seeds=2, results=tmp_path / "kept").overview == resumed.overview


def test_a_run_is_not_reused_after_any_change(make_set, tmp_path, monkeypatch, sounds):
    data, kept = make_set(2020), tmp_path / "kept"

    def reused(**options):
        return offkey.benchmark(data, results=kept, **options).reused

    assert [reused(), reused(), reused(seeds=[1]), reused(channel="mean")] == [0, 1, 0, 0]
    clip = next((data / "fan" / "train").iterdir())
    before = clip.stat()
    write_wav(clip, sounds[0][0][15])
    os.utime(clip, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert [reused(), reused()] == [0, 1]
    for file in (kept / "runs").iterdir():
        file.write_text('{"method": 1}', encoding="utf-8")
    assert reused() == 0
    monkeypatch.setattr(runs, "versions", lambda: {"source": "edited"})
    assert reused() == 0


def test_settings_and_recipes_have_keys_of_their_own():
    systems = parse_systems("dptrans,dptrans:paper,dptrans:paper:frames=256,autoencoder,autoencoder:paper", "tuned", {})
    keys = {runs.Run(system, {}, Task("fan", 0, [], []), 0, "cpu", "").key() for system in systems}
    assert len(keys) == 5


def test_a_setting_goes_to_the_methods_that_have_it():
    systems = parse_systems("profile:tuned, AITHU,aithu:steps=7", "paper", {"steps": "2"})
    expected = [("tuned", {}), ("paper", {"steps": "2"}), ("paper", {"steps": "7"})]
    assert [(each.recipe, each.settings) for each in systems] == expected


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--method profil", "did you mean 'profile'"),
        ("--method aithu --set stepz=1", "did you mean 'steps'"),
        ("--seeds 0", "number of seeds"),
        ("--seeds many", "--seeds takes"),
        ("--seeds -1,", "seed must be"),
        ("--folds 1", "at least 2"),
        ("--folds 3", "has a train folder"),
        ("--year 2019", "from 2020 to 2026"),
        ("--year 2023", "those of 2020"),
    ],
)
def test_wrong_usage(make_set, cli, arguments, cause):
    result = cli("benchmark", make_set(2020), *arguments.split())
    assert result.code == 2 and cause in result.err and result.err.count("\n") == 1


def test_folds_are_contiguous_and_never_test_what_they_train_on(make_set):
    data = make_set("mimii", units=(0, 1))
    tasks, _ = tasks_of("fan", find_types([data])["fan"], 4)
    for fold, task in enumerate(tasks):
        tested = [int(each.path.stem) for each in task.test if each.machine == "id_01"]
        trained = [int(each.path.stem) for each in task.train if each.machine == "id_01"]
        assert sorted(tested) == [*range(4 * fold, 4 * fold + 4), 16, 17, 18, 19]
        assert sorted(tested + trained) == list(range(20))
    with pytest.raises(OffkeyError, match="id_00 has 16 normal recordings, too few for 17 folds"):
        offkey.benchmark(data, folds=17)


def test_plain_folders_and_manifests(sounds, tmp_path):
    normal, faulty = sounds[0]
    for folder, clips in {"train": normal[:12], "test/OK": normal[12:], "test/Faulty": faulty}.items():
        for number, samples in enumerate(clips):
            write_wav(tmp_path / "line" / folder / f"{number}.wav", samples)
    (split,) = offkey.benchmark(tmp_path / "line").runs["profile"]
    assert (split.type, len(split.clips)) == ("line", 8)
    for number, samples in enumerate(normal + faulty):
        write_wav(tmp_path / f"{number}.wav", samples)
    rows = [f"{number}.wav;press;{int(number > 15)}" for number in range(20)]
    (tmp_path / "list.csv").write_text("\n".join(["Path;Machine;Label", *rows]), encoding="utf-8")
    row = offkey.benchmark(tmp_path / "list.csv", folds=2).sections[0]
    assert (row.type, row.machine, row.normal, row.anomalous) == ("list", "press", 16, 4)


def test_it_asks_for_the_year_where_names_leave_it_open(make_set):
    fan = make_set(2022) / "fan"
    (fan / "test").rename(fan / "clips")
    with pytest.raises(UsageError, match="give --year"):
        offkey.benchmark(fan)
    (row,) = offkey.benchmark(fan, year=2021).overview
    assert row.official_score


def test_additional_sections_are_trained_on(make_set):
    make_set(2021, root="both/dev_data")
    data = make_set(2021, units=(1,), labelled=False, root="both/eval_data").parent
    (task,), notes = tasks_of("fan", find_types([data])["fan"], None)
    assert {each.machine for each in task.train} == {"section_00", "section_01"}
    assert {each.machine for each in task.test} == {"section_00"}
    assert "8 files without a label" in notes[0]


def test_two_sets_with_the_same_names_are_not_merged(make_set):
    make_set("mimii", root="mimii/0_dB")
    with pytest.raises(OffkeyError, match="one set at a time"):
        offkey.benchmark(make_set("mimii", root="mimii/6_dB").parent)


def test_what_is_missing_is_named_and_withholds_the_score(make_set, cli):
    data = make_set(2020, units=(0, 1))
    for clip in data.glob("fan/test/anomaly_id_01*"):
        clip.unlink()
    for clip in sorted(make_set(2020, "pump").glob("pump/train/*"))[2:]:
        clip.unlink()
    (data / "fan" / "test" / "normal_id_00_00000099.wav").write_bytes(b"")
    result = cli("benchmark", data, "--format", "json")
    assert result.code == 1
    assert all(text in result.err for text in ("fan id_01 has no anomalous", "no figures for pump", "00000099.wav"))
    (row,) = json.loads(result.out)["overview"]
    assert (row["type"], row["official_score"]) == ("fan", None)


def outcome_of(seed, normal, anomalous):
    scores = [(False, score) for score in normal] + [(True, score) for score in anomalous]
    clips = [Clip(str(name), "fan", "id_00", None, *each, False) for name, each in enumerate(scores)]
    return runs.Outcome("", "", {}, "fan", 0, seed, "", "", {}, 1.0, 1.0, [], [], clips)


def test_spread_over_seeds():
    row = summary.overview("", "fan", [outcome_of(0, [0, 1], [2, 3]), outcome_of(1, [0, 3], [1, 2])], None)
    assert (row.auc, row.auc_sd, row.train_seconds) == pytest.approx((0.75, 0.125**0.5, 1))


def test_interval_agrees_with_delong():
    rng = np.random.default_rng(1)
    normal, anomalous = rng.normal(0, 1, 150), rng.normal(1, 1, 150)
    wins = anomalous[:, None] > normal
    error = np.sqrt((wins.mean(axis=0).var(ddof=1) + wins.mean(axis=1).var(ddof=1)) / 150)
    row = summary.overview("", "fan", [outcome_of(0, normal, anomalous)], 2020)
    assert (row.auc_low, row.auc_high) == pytest.approx(stats.norm.interval(0.95, wins.mean(), error), abs=0.008)
    assert row.official_low < row.official_score < row.official_high


def test_published_figures_stand_beside_the_official_set_only(make_set, monkeypatch):
    def clips(number):
        pairs = [(f"section_0{section}", domain) for section in range(3) for domain in ("source", "target")]
        return [Recording("", machine, domain=domain) for machine, domain in pairs] * number

    rows = list(published.published_rows([Task(kind, 0, clips(500), clips(200)) for kind in published.TYPES]))
    *types, total = [row for row in rows if row.method == "aithu (published)"]
    parts = [figure for row in types for figure in (row.harmonic_auc, row.harmonic_pauc)]
    assert stats.hmean(parts) == pytest.approx(total.official_score, abs=1e-4)
    data = make_set(2021)
    assert "published" not in str(offkey.benchmark(data))
    monkeypatch.setattr(published, "is_official", lambda task: True)
    assert "72.05" in str(offkey.benchmark(data))


def test_markdown_keeps_names_as_text():
    assert escaped("id_00 _a_ <b>|[c](d)\n") == r"id_00 \_a\_ \<b\>\|\[c\](d) "


def test_the_example_of_an_own_method(make_set, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["", str(make_set(2020))])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "own_method.py"), run_name="__main__")
    assert "quartiles fan 100.0 " in " ".join(capsys.readouterr().out.split())


def test_an_own_method_reaches_workers_and_is_never_reused(make_set, tmp_path):
    offkey.register("loudest", lambda segment: segment.log_mel.max(axis=0))
    data = make_set(2020)
    here, there = (offkey.benchmark(data, "loudest", results=tmp_path / "kept", jobs=jobs) for jobs in (None, 2))
    assert there.reused == 0
    assert there.runs["loudest"][0].clips == here.runs["loudest"][0].clips


@pytest.mark.parametrize(
    ("view", "cause"),
    [(lambda _: 1 / 0, "ZeroDivisionError"), (lambda _: [1j], "complex"), (lambda _: [], "0 numbers")],
)
def test_a_failing_own_method_leaves_the_others_their_figures(make_set, view, cause):
    offkey.register("failing", view)
    done = offkey.benchmark(make_set(2020), ["failing", "profile"])
    assert list(done.to_pandas().method) == ["profile"]
    assert cause in str(done) and cause in done._repr_html_() and "<td>profile</td>" in done._repr_html_()
    assert "profile: the tuned recipe, seeds 0." in done.to_markdown()


def test_a_script_can_submit_its_own_method(make_set, tmp_path):
    script = "import offkey, runpy; offkey.register('mine', lambda segment: segment.log_mel.max(axis=0)); "
    script += "runpy.run_module('offkey', run_name='__main__')"
    arguments = ["dcase", "submit", make_set(2020), "--method", "mine", "-o", tmp_path / "entry"]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
    assert (tmp_path / "entry" / "anomaly_score_fan_id_00.csv").exists()


def test_types_of_different_years_get_their_own_figures_and_no_official_score(make_set):
    folders = make_set(2020, "fan", root="old"), make_set(2022, "pump", root="new")
    together, alone = offkey.benchmark(folders), [offkey.benchmark(folder).overview[0] for folder in folders]
    assert [(row.type, row.auc) for row in together.overview[:2]] == [(row.type, row.auc) for row in alone]
    assert [row.official_score for row in together.overview] == [None] * 3
    assert all(row.official_score for row in alone)
    assert any("no official score" in note for note in together.notes)
