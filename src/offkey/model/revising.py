"""Changing what a model knows of one machine, without any recording."""

from collections import Counter
from datetime import date

import numpy as np

from offkey.arrays import Flags
from offkey.errors import OffkeyError
from offkey.model.learning import FEWEST_SEGMENTS, calibrate, regrouped, stops_record
from offkey.model.manifest import Machine
from offkey.model.model import Model
from offkey.scoring.references import References


def without_references(model: Model, name: str, struck: Flags) -> Model:
    """As if those segments had never been learned. `struck` has a flag for each of the machine's references."""
    machine, references = model.machine(name), model.detectors[name].references
    left = references.take(~struck)
    if np.count_nonzero(left.typical) < FEWEST_SEGMENTS:
        raise OffkeyError("too little sound would be left: learn the machine again instead")
    left, _ = regrouped(left, model.front_end, vouched_for=np.ones(len(left), bool))
    days = Counter(machine.coverage.days) - Counter(date.fromordinal(day) for day in references.days[struck] if day)
    segments = max(machine.segments - int(struck.sum()), len(left))
    changes = {
        "calibration": calibrate(model.method, left, model.front_end, machine.calibration.compared),
        "segments": segments,
        "seconds": machine.seconds * segments / machine.segments,
        "coverage": machine.coverage.model_copy(update={"days": dict(days)}),
        "accepted_shifts": {key: shift for key, shift in machine.accepted_shifts.items() if key in left.conditions},
    }
    return _with(model, machine.model_copy(update=changes), left)


def with_stops(model: Model, name: str, levels: list[float], longest: float) -> Model:
    """It has also stood still at these levels, and for `longest` seconds at most."""
    machine = model.machine(name)
    changes = {"stops": stops_record(levels, machine.stops), "longest_stop": longest}
    return model.with_machines([machine.model_copy(update=changes)], model.summary)


def _with(model: Model, machine: Machine, references: References) -> Model:
    machines = {each.name: each for each in model.manifest.machines} | {machine.name: machine}
    all_references = {name: each.references for name, each in model.detectors.items()} | {machine.name: references}
    manifest = model.manifest.model_copy(update={"machines": list(machines.values())})
    return Model(manifest, model.method, list(all_references.values()), model.graphs, model.summary)
