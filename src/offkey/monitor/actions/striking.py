"""Taking sound out of a model that should not have learned it."""

import numpy as np

from offkey.model.revising import without_references
from offkey.monitor.history.remarks import NOBODY, Remark
from offkey.monitor.learning.knowledge import example_named
from offkey.monitor.watch import Watch
from offkey.text import count


def strike_out(watch: Watch, key: str, remark: Remark = NOBODY) -> None:
    """A listed clip, and the segments that it stands for."""
    with watch.lock:
        example, judge = example_named(watch, key), watch.judge
        assert judge
        struck = np.isin(np.arange(len(judge.model.detectors[judge.name].references)), example.rows)
        detail = f"{count(len(example.rows), 'segment')} at {example.level:.0f} dB"
        watch.models.adopt(without_references(judge.model, judge.name, struck), "struck_out", remark, detail=detail)
        watch.refiner.discard_samples()
