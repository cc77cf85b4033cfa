import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from matplotlib import image
from support import RATE, run, takes, write_takes
from typer.testing import CliRunner

import offkey
from offkey.cli import app
from offkey.datasets.simulator import OBVIOUS, Fault, Machine, record, write_wav
from offkey.errors import OffkeyError, UsageError
from offkey.pictures.cards import event_card

PUMP, SQUEAL = Machine("pump"), Fault("tone", OBVIOUS)


@pytest.fixture(scope="module")
def model(pump_model):
    return offkey.load(pump_model)


@pytest.fixture
def faulty(pump):
    return pump / "today" / "faulty" / "take_0200.wav"


def stretch_of(model, path):
    return next(model.stretches(model.recordings(path)[0]))


def test_command_gives_the_same_as_python_and_draws(model, pump_model, faulty, tmp_path):
    odd = shutil.copy(faulty, tmp_path / "$a^^{$ 泵 पंप.wav")
    result = run("explain", pump_model, odd, "--format", "json", "-o", tmp_path / "change.png")
    assert (result.returncode, result.stderr.count("\n")) == (0, 1)
    assert json.loads(result.stdout) == offkey.explain(model, odd).to_dict()
    assert json.loads(result.stdout)["kind"] == "tone"
    assert image.imread(tmp_path / "change.png").std() > 0.1


def test_output_is_a_picture_and_never_an_input(pump_model, faulty, tmp_path):
    disguised = shutil.copy(faulty, tmp_path / "sound.png")
    for output, cause in ((disguised, "one of the inputs"), (tmp_path / "change.txt", ".png")):
        error = CliRunner().invoke(app, ["explain", str(pump_model), str(disguised), "-o", str(output)]).exception
        assert isinstance(error, UsageError)
        assert cause in str(error)
    assert disguised.read_bytes() == faulty.read_bytes()


def test_a_long_file_is_explained_where_it_is_worst(model):
    sound = np.concatenate([*takes(PUMP, range(300, 305)), *takes(PUMP, [1, 2, 3], SQUEAL), *takes(PUMP, [306, 307])])
    explanation = offkey.explain(model, sound, sample_rate=RATE)
    assert explanation.kind == "tone"
    assert 10 <= explanation.changes[0].start < 16
    assert explanation.anomalous_spans == [(10, 16)]
    assert "from 10 s to 16 s" in explanation.text
    assert offkey.explain(model, sound, sample_rate=RATE, at=5).row.start == 4
    with pytest.raises(OffkeyError, match="ends at 20 s"):
        offkey.explain(model, sound, sample_rate=RATE, at=21)


def test_places_in_a_long_file_have_one_format(model):
    healthy, faulty = record(PUMP, 300, seconds=2), record(PUMP, 1, seconds=2, fault=SQUEAL)
    text = offkey.explain(model, np.concatenate([healthy] * 55 + [faulty] * 10), sample_rate=RATE, at=111).text
    assert "from 0:01:50 to 0:01:52" in text
    assert "from 0:01:50 to 0:02:10" in text
    assert not re.search(r"(from|to|at|since) [\d.]+ s", text)


@pytest.mark.parametrize(("gain", "kind"), [(0.03, "stopped"), (0, "sensor_fault"), (200, "sensor_fault")])
def test_stops_and_sensor_faults_are_not_blamed_on_the_machine(model, gain, kind, tmp_path):
    explanation = offkey.explain(model, (gain * record(PUMP, 400, seconds=2)).clip(-1, 1), sample_rate=RATE)
    assert (explanation.kind, explanation.changes) == (kind, [])
    assert explanation.row.note in explanation._repr_html_()


def test_what_cannot_be_explained_is_one_clear_error(model, pump, tmp_path):
    (tmp_path / "text.wav").write_text("no sound")
    write_wav(tmp_path / "brief.wav", record(PUMP, 1, seconds=0.3))
    for name, cause in (("text.wav", "not a known audio format"), ("brief.wav", "shorter"), ("gone.wav", "open")):
        with pytest.raises(OffkeyError, match=cause):
            offkey.explain(model, tmp_path / name)
    with pytest.raises(UsageError, match="offkey report"):
        offkey.explain(model, pump / "today")


def test_the_words_do_not_need_the_training_recordings(faulty, tmp_path):
    model = offkey.train(write_takes(tmp_path / "healthy", PUMP, range(8)))
    stretch = stretch_of(model, faulty)
    text = offkey.explain(model, faulty).text
    assert event_card(model, stretch).count("<audio") == 2
    write_takes(tmp_path / "healthy", Machine("fan"), range(8))  # the same names, with other sound
    assert event_card(model, stretch).count("<audio") == 1
    shutil.rmtree(tmp_path / "healthy")
    assert "cannot be found" in event_card(model, stretch)
    assert offkey.explain(model, faulty).text == text
    offkey.explain(model, faulty).draw(tmp_path / "change.svg")
    assert "<svg" in (tmp_path / "change.svg").read_text(encoding="utf-8")


def test_cards_are_the_same_from_any_thread_and_can_do_without_audio(model, faulty):
    stretch = stretch_of(model, faulty)
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: event_card(model, stretch), range(4)))) == 1
    assert "audio" not in event_card(model, stretch, audio=False)


def test_a_network_with_a_papers_own_score_is_explained_alike(pump, faulty):
    pytest.importorskip("torch")
    model = offkey.train(pump / "healthy", "autoencoder", recipe="paper", settings={"epochs": 1})
    assert offkey.explain(model, faulty).changes[0].frequency_hz == pytest.approx(2500, rel=0.01)


def test_a_place_may_be_given_as_a_player_shows_it(pump_model, tmp_path):
    write_wav(tmp_path / "long.wav", record(Machine("pump", 1), 0, seconds=70))
    result = run("explain", pump_model, tmp_path / "long.wav", "--at", "0:01:03", "--format", "json")
    assert json.loads(result.stdout)["start"] == 62
