"""The sensitivity that a new threshold costs, or gains."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from offkey.datasets.recording import Recording
from offkey.model.model import Model
from offkey.tuning.limits import LOUDEST_DB, Sensitivity, aligned
from offkey.tuning.measuring import measure, trial_count
from offkey.tuning.samples import healthy_sample

_SPARED_SHARE = 1 / 8  # of the references, as in calibration


@dataclass(frozen=True)
class Cost:
    before: Sensitivity
    after: Sensitivity

    @property
    def lost_db(self) -> float | None:
        """How much louder a fault must now be: the median over those that were caught before."""
        pairs = zip(self.before.faults, self.after.faults, strict=True)
        losses = [
            (LOUDEST_DB + 1 if after.decibels is None else after.decibels) - before.decibels
            for before, after in pairs
            if before.decibels is not None
        ]
        return median(losses) if losses else None

    def lines(self) -> list[str]:
        (headings, *before), (_, *after) = self.before.table, self.after.table
        rows = [
            [old[0], *(f"{was} -> {now}" for was, now in zip(old[1:], new[1:], strict=True))]
            for old, new in zip(before, after, strict=True)
        ]
        lost = self.lost_db or 0.0
        change = f"Sensitivity {'gained' if lost < 0 else 'lost'}: about {abs(lost):.0f} dB."
        title = f"{change} The faintest fault that is caught 9 times in 10, against the machine's own level:"
        return [title, *aligned([headings, *rows])]


def cost_of(before: Model, after: Model, machine: str, healthy: Sequence[Recording]) -> Cost | None:
    """Without `healthy` recordings, some of training's are unlearned and used. None if those files are gone."""
    if not healthy:
        before, healthy = _without_some(before, machine)
        after, _ = _without_some(after, machine)
    sample = healthy_sample(before, healthy, trial_count(before)).stretches
    if not (sample := [each for each in sample if after.score_stretch(each).state != "anomalous"]):
        return None
    return Cost(measure(before, sample, excuses=False), measure(after, sample, excuses=False))


def _without_some(model: Model, machine: str) -> tuple[Model, list[Recording]]:
    """The latest part of the first training's commonest sound, where enough of that is left."""
    references = {name: each.references for name, each in model.detectors.items()}
    own = references[machine]
    usual = np.flatnonzero((own.regimes == 0) & (own.conditions == own.conditions[own.regimes == 0][0]))
    spared = usual[len(usual) - int(_SPARED_SHARE * len(usual)) :]
    references[machine] = own.take(~np.isin(np.arange(len(own)), spared))
    seconds, input_rate = model.front_end.seconds, model.machine(machine).input_rate
    recordings = [
        Recording(str(own.files[row]), machine, start=start, end=start + seconds, input_rate=input_rate)
        for row, start in zip(spared, own.starts[spared].tolist(), strict=True)
    ]
    return Model(model.manifest, model.method, list(references.values()), model.graphs), recordings
