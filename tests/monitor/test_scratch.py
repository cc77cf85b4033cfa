import gc
import pickle
import weakref

from monitor.rig import RATE, faulty, fleet_in, healthy, hear, only

import offkey
from offkey.monitor import changes, scratch
from offkey.monitor.history import events


def test_a_model_with_its_references_on_disk_scores_explains_and_learns_the_same(tmp_path, pump_model, monkeypatch):
    monkeypatch.setattr(scratch, "_WORTH_A_FILE", 0)
    (folder := tmp_path / "history" / "scratch").mkdir(parents=True)
    (folder / "left-by-a-crash").touch()
    plain, takes = offkey.load(pump_model), healthy(2) + faulty(2)
    with fleet_in(tmp_path, pump_model) as fleet:
        light = only(fleet).judge.model
        (file,) = folder.iterdir()
        assert file.name != "left-by-a-crash"
        assert hear(only(fleet), faulty(6)) == "alarm" and "Hz" in events.latest(fleet.database)[0].text
        for model in (light, pickle.loads(pickle.dumps(light))):
            assert model.score(takes, sample_rate=RATE) == plain.score(takes, sample_rate=RATE)
        assert light.update(takes, sample_rate=RATE).score(takes, sample_rate=RATE) == (
            plain.update(takes, sample_rate=RATE).score(takes, sample_rate=RATE)
        )
        light.save(tmp_path / "again.offkey")
        assert (tmp_path / "again.offkey").read_bytes() == pump_model.read_bytes()
        del light
        changes.remove(fleet, "pump-1")
        gc.collect()
        assert not file.exists()


def test_a_model_is_freed_without_waiting_for_the_garbage_collector(pump_model):
    """Or the monitor would hold hundreds of whole models while it starts."""
    model = offkey.load(pump_model)
    references = weakref.ref(model.detectors[model.machines[0]].references)
    gc.disable()
    try:
        del model
        assert references() is None
    finally:
        gc.enable()
