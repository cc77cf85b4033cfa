"""Models of format 1. They hold the same views as today's, so only what is worked out from those is made again."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from offkey.methods.base import Method
from offkey.methods.recipes import RECIPES
from offkey.model.learning import calibrate, regrouped
from offkey.model.manifest import FORMAT_VERSION, FrontEnd, Machine, Manifest, Stops
from offkey.parallel import ordered_map
from offkey.scoring.references import STOP, References
from offkey.scoring.stops import find_stops

Arrays = dict[str, np.ndarray]


def readable_as_today(manifest: dict[str, Any], machines: list[Arrays]) -> tuple[dict[str, Any], list[Arrays]]:
    """A file's content in today's shape. `up_to_date` then gives the added parts their values."""
    machines = [_without_operating_points(len(arrays["starts"])) | arrays for arrays in machines]
    if manifest["format_version"] == FORMAT_VERSION:
        return manifest, machines
    for machine in manifest["machines"]:
        scales = machine["calibration"]["scales"]
        machine["calibration"]["scales"] = [scales] if scales else []
    unknown = [np.zeros(len(arrays["starts"]), int) for arrays in machines]
    added = [dict.fromkeys(["days", "regimes", "units"], each) for each in unknown]
    return manifest, [arrays | own for arrays, own in zip(machines, added, strict=True)]


def _without_operating_points(count: int) -> Arrays:
    return {"operating_points": np.full(count, ""), "bands": np.zeros(count, int)}


def up_to_date(
    manifest: Manifest, references: Sequence[References], method: Method
) -> tuple[Manifest, Sequence[References]]:
    """Every reference stays, the stops and outliers too. A paper's model keeps its threshold."""
    if manifest.format_version == FORMAT_VERSION:
        return manifest, references
    machines = manifest.machines
    if RECIPES[manifest.recipe].holds_out:
        pairs = zip(machines, references, strict=True)
        migrated = list(ordered_map(lambda pair: _migrated(*pair, method, manifest.front_end), pairs))
        machines, references = [machine for machine, _ in migrated], [each for _, each in migrated]
    return manifest.model_copy(update={"format_version": FORMAT_VERSION, "machines": machines}), references


def _migrated(
    machine: Machine, references: References, method: Method, front_end: FrontEnd
) -> tuple[Machine, References]:
    levels = references.views["level"][:, 0]
    stopped = find_stops(levels, references.views["spectrum"])
    references = replace(references, regimes=np.where(stopped, STOP, 0))
    references, _ = regrouped(references, front_end, vouched_for=np.ones(len(references), bool))
    changes: dict[str, Any] = {"calibration": calibrate(method, references, front_end, machine.calibration.compared)}
    if stopped.any():
        count = max(1, round(machine.segments * stopped[references.typical].mean()))
        changes |= {
            "stops": Stops(segments=count, level=float(np.median(levels[stopped])), loudest=levels[stopped].max()),
            "longest_stop": count * front_end.seconds,  # their order is lost, so none can have been longer
            "segments": machine.segments - count,
            "seconds": machine.seconds * (1 - count / machine.segments),
        }
    return machine.model_copy(update=changes), references
