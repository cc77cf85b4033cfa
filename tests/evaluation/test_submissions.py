import csv
import json

import pytest

import offkey
from offkey.errors import OffkeyError
from offkey.evaluation.dcase.judge import check_submission, evaluate_submission
from offkey.evaluation.dcase.sheets import read_sheet

NAMES = [f"section_00_{number:04}.wav" for number in range(4)]
SCORES, DECISIONS, TRUTH = (
    f"{kind}_fan_section_00_test.csv" for kind in ("anomaly_score", "decision_result", "ground_truth")
)
DOMAINS, LABELS = ("source", "target"), ("normal", "anomaly")
ROWS = [f"{name},{score}" for name, score in zip(NAMES, [0.5, 1.5, 2.5, 3.5], strict=True)]
OFFICIAL = 3 / (1 / 1 + 1 / 0.5 + 1 / (0.5 + 0.5 * 0.045 / 0.095))


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{row}\n" for row in rows), encoding="utf-8")
    return path


@pytest.fixture
def entry(tmp_path):
    """A submission of 2022 or later, with its ground truth in `truth` beside it."""
    files = {f"entry/{DECISIONS}": "0011", f"truth/ground_truth_data/{TRUTH}": "0101"}
    for name, values in (files | {f"truth/ground_truth_domain/{TRUTH}": "0011"}).items():
        write(tmp_path / name, map(",".join, zip(NAMES, values, strict=True)))
    return write(tmp_path / "entry" / SCORES, ROWS).parent


@pytest.mark.parametrize(("year", "expected"), [(2021, 0.5738507008), (2025, 0.5872587557)])
def test_real_submissions_get_their_official_score(shared, cli, year, expected):
    result = cli("dcase", "evaluate", shared / "dcase-scores" / str(year), "--year", year, "--format", "json")
    assert result.code == 0
    assert json.loads(result.out)["official_score"] == pytest.approx(expected, abs=1e-9)


def test_every_figure_of_the_official_evaluator(shared):
    folder = shared / "dcase-scores" / "2021"
    ours = {(each.type, each.machine, each.domain): each for each in evaluate_submission(folder).results}
    compared = 0
    for row in csv.reader((folder / "result.csv").read_text(encoding="utf-8").splitlines()):
        if len(row) == 1:
            (kind,) = row
        elif row and row[2] != "AUC":
            title, over_all, _ = row[0].partition(" over all")
            own = ours["all" if over_all else kind, f"section_{title}" if row[1] else title, row[1] or "all"]
            figures = [own.auc, own.pauc, own.precision, own.recall, own.f1]
            assert figures == pytest.approx(list(map(float, row[2:])), abs=1e-9)
            compared += 1
    assert compared == 7 * 8 + 2


@pytest.mark.parametrize("truth", ["truth", "truth/ground_truth_data"])
def test_rows_are_matched_with_the_truth_by_name(entry, cli, truth):
    write(entry / SCORES, [row.replace("_00_", "_00_test_") for row in reversed(ROWS)])
    result = cli("dcase", "evaluate", entry, "--truth", truth)
    assert (result.code, result.out.splitlines()[-1]) == (0, f"Official score: {OFFICIAL:.10f}")


def test_ground_truth_of_2020(tmp_path):
    write(tmp_path / "anomaly_score_fan_id_01.csv", ["id_01_00000000.wav,1", "id_01_00000001.wav,2"])
    write(tmp_path / "anomaly_score_pump_id_01.csv", ["id_01_00000000.wav,2", "id_01_00000001.wav,2"])
    rows = ["id_01_00000000.wav,normal_id_01_00000007.wav,0", "id_01_00000001.wav,anomaly_id_01_00000003.wav,1"]
    write(tmp_path / "eval_data_list.csv", ["fan", *rows, "pump,,", *rows])
    assert evaluate_submission(tmp_path, 2020, tmp_path).official_score == pytest.approx(0.75)


@pytest.mark.parametrize(
    "rows",
    [
        ["\ufeffScores of May", "", "File,Score", *ROWS, ",", ""],
        [row.replace(",", ";").replace(".5", ",5") for row in ROWS],
        [row.replace(",", "\t").upper() for row in ROWS],
        [f"{number},C:\\data\\{row}" for number, row in enumerate(ROWS)],
        ["0,1", *(row.replace(".wav", "") for row in ROWS)],
    ],
)
def test_files_as_people_save_them_are_scored_but_fail_the_check(entry, rows):
    write(entry / SCORES, rows)
    assert evaluate_submission(entry, truth=entry.parent / "truth").official_score == pytest.approx(OFFICIAL)
    (problem,) = check_submission(entry)
    assert "not a plain" in problem


def test_the_check_names_what_only_offkey_would_read(entry):
    write(entry / DECISIONS, [f"{name},True" for name in NAMES])
    (entry / SCORES).rename(entry / SCORES.replace("fan", "Fan"))
    misnamed, worded = check_submission(entry, truth=entry.parent / "truth")
    assert f"must be named {SCORES}" in misnamed and "True" in worded


def test_a_clip_with_a_decision_and_no_score_withholds_the_score(tmp_path):
    names = [f"section_00_{domain}_test_{label}_000{n}.wav" for domain in DOMAINS for label in LABELS for n in (0, 1)]
    rows = [f"{name},{int('anomaly' in name)}" for name in names]
    write(tmp_path / DECISIONS, rows)
    assert evaluate_submission(write(tmp_path / SCORES, rows).parent).official_score == pytest.approx(1)
    verdict = evaluate_submission(write(tmp_path / SCORES, rows[1:]).parent)
    assert verdict.official_score is None and verdict.problems[0] == f"{SCORES} is missing {names[0]}."


def test_unsorted_rows_pass_the_check(entry):
    write(entry / SCORES, reversed(ROWS))
    assert check_submission(entry) == []


TRUE_NAMES = [
    f"section_00_{domain}_test_{label}_0007_vel_1.5&loc_A" for domain in ("source", "target") for label in LABELS
]


@pytest.mark.parametrize("names", [NAMES, [f"{name}.wav" for name in TRUE_NAMES]], ids=["anonymous", "true"])
@pytest.mark.parametrize("truth", ["truth", "lists", "lists/eval_data_list_2024.csv"])
def test_the_baselines_own_files_are_scored_and_pass_the_check(entry, names, truth):
    root = entry.parent
    for kind, values in (("anomaly_score", [0.5, 1.5, 2.5, 3.5]), ("decision_result", [0, 0, 1, 1])):
        file = root / "baseline" / f"{kind}_DCASE2024T2fan_section_00_test_seed13711_id(0_)_Eval.csv"
        write(file, [f"{name},{value}" for name, value in zip(names, values, strict=True)])
    pairs = list(zip(NAMES, TRUE_NAMES, strict=True))
    write(root / "truth" / "ground_truth_attributes" / TRUTH, map(",".join, pairs))
    write(root / "lists" / "eval_data_list_2024.csv", ["fan", *(f"{name},{true}.wav" for name, true in pairs)])
    other_year = (f"{name},{true}.wav" for name, true in zip(NAMES, reversed(TRUE_NAMES), strict=True))
    write(root / "lists" / "eval_data_list_2023.csv", ["fan", *other_year])
    verdict = evaluate_submission(root / "baseline", truth=root / truth)
    assert (verdict.year, verdict.problems) == (2024, [])
    assert verdict.official_score == pytest.approx(OFFICIAL)
    assert check_submission(root / "baseline", truth=root / truth) == []


def test_lists_of_two_years_that_both_fit_are_not_guessed_between(entry):
    for year in (2023, 2024):
        rows = (f"{name},{true}.wav" for name, true in zip(NAMES, TRUE_NAMES, strict=True))
        lists = write(entry.parent / "lists" / f"eval_data_list_{year}.csv", ["fan", *rows]).parent
    with pytest.raises(OffkeyError, match="give --year"):
        evaluate_submission(entry, truth=lists)
    assert evaluate_submission(entry, 2023, lists).official_score == pytest.approx(OFFICIAL)


def test_a_clip_under_both_of_its_names_withholds_the_score(entry):
    write(entry.parent / "truth" / "ground_truth_attributes" / TRUTH, [f"{NAMES[0]},{TRUE_NAMES[0]}"])
    write(entry / SCORES, [*ROWS, f"{TRUE_NAMES[0]}.wav,9"])
    verdict = evaluate_submission(entry, truth=entry.parent / "truth")
    assert verdict.official_score is None and "the same clip" in verdict.problems[0]


@pytest.mark.parametrize("other", [1.5, 987])
def test_a_comma_that_may_separate_thousands_is_not_guessed_at(tmp_path, other):
    sheet = read_sheet(write(tmp_path / SCORES, [f"{NAMES[0]};{other}", f"{NAMES[1]};1,234"]), binary=False)
    assert list(sheet.values.values()) == [other] and "'1,234'" in sheet.problems[0]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (ROWS[1:], f"is missing {NAMES[0]}"),
        ([*ROWS, "section_00_0009.wav,1"], "match no clip in the ground truth: section_00_0009.wav"),
        ([*ROWS, ROWS[0]], f"line 5: {NAMES[0]} has a row already"),
        ([f"{NAMES[0]},nan", *ROWS[1:]], "'nan', which is not a finite"),
        ([f"{NAMES[0]},1e999", *ROWS[1:]], "not a finite"),
        ([f"{NAMES[0]},0,5", *ROWS[1:]], "2 values"),
        (["clip,1.0", *ROWS], "'clip' is not the name of a clip"),
    ],
)
def test_a_wrong_row_is_named_and_withholds_the_score(entry, cli, rows, cause):
    write(entry / SCORES, rows)
    evaluated = cli("dcase", "evaluate", entry, "--truth", "truth", "--format", "json")
    checked = cli("dcase", "check", entry, "--truth", "truth")
    assert json.loads(evaluated.out)["official_score"] is None
    assert evaluated.code == checked.code == 1 and cause in evaluated.err and cause in checked.err


def test_missing_files_and_classes_are_named(entry):
    truth = entry.parent / "truth"
    write(entry / SCORES.replace("fan", "pump"), ROWS)
    write(truth / "ground_truth_data" / TRUTH.replace("fan", "valve"), [f"{NAMES[0]},0"])
    write(truth / "ground_truth_data" / TRUTH, [f"{name},0" for name in NAMES])
    verdict = evaluate_submission(entry, truth=truth)
    assert verdict.official_score is None
    for cause in (
        "ground truth of anomaly_score_pump_section_00_test.csv is missing",
        "anomaly_score_valve_section_00_test.csv is missing",
        "ground_truth_valve_section_00_test.csv is missing",
        "fan section_00 has no anomalous clips",
    ):
        assert any(cause in problem for problem in verdict.problems)


def test_names_without_labels_ask_for_the_truth(entry):
    with pytest.raises(OffkeyError, match="needs --truth"):
        evaluate_submission(entry)


def test_the_year_must_fit_the_names(entry, cli):
    result = cli("dcase", "evaluate", entry, "--year", 2021)
    assert result.code == 2 and "2022 or later" in result.err


@pytest.mark.parametrize(
    ("year", "name", "files"),
    [(2020, "fan_id_00", 1), (2021, "fan_section_00_target_test", 4), (2024, "fan_section_00_test", 2)],
)
def test_a_submission_passes_the_check_and_scores_as_the_benchmark(make_set, cli, tmp_path, year, name, files):
    data = make_set(year)
    normal, faulty = (min(data.glob(f"fan/*test/*{label}*")) for label in ("normal", "anomaly"))
    faulty.write_bytes(normal.read_bytes())  # so that the score is not 1
    assert cli("dcase", "submit", data, "-o", "entry").code == 0
    written = [file.name for file in (tmp_path / "entry").iterdir()]
    assert len(written) == files and f"anomaly_score_{name}.csv" in written
    assert cli("dcase", "check", "entry", data).code == 0
    expected = offkey.benchmark(data).overview[0].official_score
    assert evaluate_submission(tmp_path / "entry", year).official_score == expected < 1
    assert cli("dcase", "submit", data, "-o", "entry").code == 2


def test_the_evaluation_set_is_what_is_submitted(make_set, cli, tmp_path):
    make_set(2023, root="both/dev_data")
    data = make_set(2023, "Vacuum", labelled=False, root="both/eval_data").parent
    (data / "eval_data" / "Vacuum" / "test" / "section_00_0099.wav").write_bytes(b"")
    result = cli("dcase", "submit", data, "-o", "entry")
    assert result.code == 1 and "section_00_0099.wav has no row" in result.err
    decisions = (tmp_path / "entry" / DECISIONS.replace("fan", "Vacuum")).read_text(encoding="utf-8").splitlines()
    assert decisions[-4:] == [f"section_00_{number:04}.wav,1" for number in range(16, 20)]
    assert check_submission(tmp_path / "entry", [data]) == [
        "anomaly_score_Vacuum_section_00_test.csv is missing section_00_0099.wav."
    ]
