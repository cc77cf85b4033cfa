import pytest

from offkey.datasets.manifest import read_manifest


def read(folder, heading, cells, *, label=""):
    header = f"path;{heading}" + ";label" * bool(label)
    rows = [f"{number}.wav;{cell}" + f";{label}" * bool(label) for number, cell in enumerate(cells)]
    (folder / "list.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
    return read_manifest(folder / "list.csv")


@pytest.mark.parametrize("heading", ["condition", "Condition (%)", "Operating point"])
def test_a_historians_numbers_are_operating_points_and_its_gaps_are_unknown(tmp_path, heading):
    cells = {"60": 60, "72,5": 72.5, "80 %": 80, "1,450.5": 1450.5, "1 450 rpm": 1450, "-3e1": -30}
    cells |= dict.fromkeys(["", "Bad", "#N/A", "NaN", "I/O Timeout"])
    recordings = read(tmp_path, heading, cells)
    assert [each.operating_point for each in recordings] == list(cells.values())
    assert not any(each.label or each.doubt for each in recordings)


def test_recipes_are_names_in_any_letter_case(tmp_path):
    assert [each.operating_point for each in read(tmp_path, "condition", ["PET", "pet", "Glass"])] == [
        *("pet", "pet", "glass")
    ]
    labelled = read(tmp_path, "condition", ["normal", "turbo"], label="healthy")
    assert [each.operating_point for each in labelled] == ["normal", "turbo"]


def test_a_condition_that_tells_health_is_never_learned_as_a_recipe(tmp_path):
    health = read(tmp_path, "condition", ["good", "bad"])
    assert [(each.label, each.operating_point) for each in health] == [("normal", None), ("anomalous", None)]
    assert [bool(each.doubt) for each in read(tmp_path, "condition", ["60", "70", "faulty"])] == [False, False, True]
    assert all(each.doubt for each in read(tmp_path, "condition", ["0", "1"]))


def test_running_takes_words_and_numbers(tmp_path):
    cells = {"TRUE": True, "0": False, "1.0": True, "Off": False, "": None, "Bad": None}
    assert [each.running for each in read(tmp_path, "running", cells)] == list(cells.values())
