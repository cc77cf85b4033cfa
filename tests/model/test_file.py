import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

import offkey
from offkey.methods.registry import METHODS
from offkey.model import file


def rewritten(model, target, change):
    with zipfile.ZipFile(model) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(name, json.dumps(json.loads(content) | change) if name == "manifest.json" else content)
    return target


def test_a_model_holds_no_audio_and_no_pickle(pump_model):
    with zipfile.ZipFile(pump_model) as archive:
        assert {name.rsplit(".")[-1] for name in archive.namelist()} == {"json", "npy", "sha256"}
        assert not any(b"'|O'" in archive.read(name)[:128] for name in archive.namelist())


def test_newer_and_altered_models_are_told_apart(pump_model, tmp_path):
    with pytest.raises(offkey.OffkeyError, match="newer offkey"):
        offkey.load(rewritten(pump_model, tmp_path / "newer", {"format_version": 99}))
    with pytest.raises(offkey.OffkeyError, match="altered"):
        offkey.load(rewritten(pump_model, tmp_path / "altered", {"false_alarm_rate": 0.2}))


def test_a_model_past_the_limit_is_refused_before_it_is_unpacked(pump_model, monkeypatch):
    monkeypatch.setattr(file, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(offkey.OffkeyError, match="limit"):
        offkey.load(pump_model)


@given(data=st.data())
def test_a_damaged_model_is_refused_or_scores_as_before(pump, pump_model, tmp_path_factory, data):
    content = bytearray(pump_model.read_bytes())
    anywhere = st.integers(0, len(content) - 1) | st.integers(len(content) - 1200, len(content) - 1)
    if data.draw(st.booleans()):
        del content[data.draw(anywhere) :]
    else:
        content[data.draw(anywhere)] ^= data.draw(st.integers(1, 255))
    (damaged := tmp_path_factory.getbasetemp() / "damaged.offkey").write_bytes(content)
    try:
        model = offkey.load(damaged)
    except offkey.OffkeyError as error:
        assert "damaged.offkey" in str(error)
    else:
        clip = pump / "healthy" / "take_0000.wav"
        assert model.score(clip) == offkey.load(pump_model).score(clip)


def test_an_interrupted_save_leaves_the_old_model_whole(pump_model, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    model, path = offkey.load(pump_model), tmp_path / "model.offkey"
    path.write_bytes(pump_model.read_bytes())
    monkeypatch.setattr(file.np, "save", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.save(path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [pump_model.read_bytes()]


def test_a_model_of_ones_own_method_loads_only_where_that_is_registered(pump, tmp_path):
    offkey.register("loudest", lambda segment: segment.log_mel.max(axis=0))
    offkey.train(pump / "healthy", "loudest").save(tmp_path / "own.offkey")
    assert {row.state for row in offkey.load(tmp_path / "own.offkey").score(pump / "today" / "faulty")} == {"anomalous"}
    for edited in (lambda segment: segment.mel.max(axis=0), lambda segment: segment.log_mel.max(axis=0)[1:]):
        offkey.register("loudest", edited)
        with pytest.raises(offkey.OffkeyError, match="another function"):
            offkey.load(tmp_path / "own.offkey")
    del METHODS["loudest"]
    with pytest.raises(offkey.OffkeyError, match=r"offkey\.register"):
        offkey.load(tmp_path / "own.offkey")
