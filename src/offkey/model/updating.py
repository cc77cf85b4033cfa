"""Teaching a model more normal sound. No network is trained again."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from offkey.arrays import Integers
from offkey.datasets.machines import match_machines
from offkey.datasets.recording import Channel, Recording
from offkey.datasets.units import name_units
from offkey.errors import OffkeyError
from offkey.methods.recipes import RECIPES
from offkey.model.backend_choice import with_backend
from offkey.model.learning import calibrate, check_enough, describe, machine_record, regrouped, select, with_room_path
from offkey.model.manifest import Machine
from offkey.model.scorer import AnyScorer, Scorer
from offkey.model.sorting import checked_ruling, sort_out, usable
from offkey.model.summary import Summary
from offkey.model.survey import Heard, as_references, normal_only, survey
from offkey.scoring.backends import NEAREST_NEIGHBOURS
from offkey.scoring.calibration import DISTANCE

_SAMPLED = 15  # segments of a new condition show whether it is a shift


def update(
    model: AnyScorer, found: Sequence[Recording], stopped_below: float | str | None = None, *, continued: bool = False
) -> AnyScorer:
    """`continued` sound is more of the training's own, and shares its spread. Other sound is a new condition."""
    manifest, front_end = model.manifest, model.front_end
    if not RECIPES[manifest.recipe].holds_out:
        raise OffkeyError("a model of the paper recipe cannot be updated: train it again, or use the tuned recipe")
    backend = manifest.machines[0].calibration.backend
    if backend not in (DISTANCE, *NEAREST_NEIGHBOURS):
        raise OffkeyError("a model whose back end is from scikit-learn or PyOD cannot be updated: train it again")
    ruled = checked_ruling(stopped_below)
    summary = Summary(manifest.false_alarm_rate)
    normal = normal_only(found, summary.skipped, ["supplemental"])
    recordings = match_machines(normal, model.machines, allow_new=True, training_files=model.training_files)
    of_units = {name for name, detector in model.detectors.items() if detector.references.unit_count}
    recordings = [each if each.machine in of_units else replace(each, serial=None) for each in name_units(recordings)]
    machines = {each.name: each for each in manifest.machines}
    is_classifier = any(network.has_output_for_each_machine for network in model.method.networks().values())
    if is_classifier and any(each.machine not in machines for each in recordings):
        raise OffkeyError(f"{manifest.method} has an output for each machine: train it again to add one")

    recordings = _with_usable_points(recordings, model, summary)

    def channel(recording: Recording) -> Channel | None:
        return machines[recording.machine].channel_of(recording) if recording.machine in machines else None

    heard = survey(recordings, front_end, lambda segment, of: model.views(segment, str(of.machine)), channel, summary)
    references = {name: detector.references for name, detector in model.detectors.items()}
    compared = manifest.machines[0].calibration.compared
    for name, everything in heard.items():
        before, old = machines.get(name), references.get(name)
        ruling = before.stopped_below if before and ruled is None else ruled
        sound = sort_out(usable(everything, front_end.band, summary), ruling, front_end, summary, known=old)
        if old is None:
            check_enough(name, len(sound.running), summary, len(sound.stops))
            pool = as_references(sound.running)
        elif sound.running:
            condition = 0 if continued else old.conditions.max() + 1
            pool = old.followed_by(as_references(sound.running, old.batches.max() + 1, condition))
        elif sound.stops:
            pool = old
        else:
            raise OffkeyError(f"no usable sound for {name!r}; {(summary.unreadable + summary.left_out)[0]}")
        if before and old and sound.running and not continued:
            before = _with_accepted_shifts(model, before, sound.running, pool.conditions[len(old) :])
        pool, _ = select(pool, front_end, summary)
        check_enough(name, len(pool), summary)
        references[name], _ = regrouped(pool, front_end, vouched_for=np.ones(len(pool), bool))
        calibration = calibrate(model.method, references[name], front_end, compared)
        machines[name] = machine_record(name, sound, calibration, ruling, before)
        # The path changes only if a microphone has moved.
        moved = before and any(shift.moved for shift in before.accepted_shifts.values())
        if moved or not machines[name].room_path:
            machines[name] = with_room_path(machines[name], sound.running, front_end)
        describe(machines[name], references[name], sound, front_end, summary)
        if tuning := machines[name].tuning:
            summary.notes.append(
                f"The threshold of {name} stays at {tuning.factor:.3g} times the trained one. "
                "Known faults may score lower now: tune it again to be sure that they are caught."
            )
    updated = manifest.model_copy(update={"machines": list(machines.values())})
    return with_backend(type(model)(updated, model.method, list(references.values()), model.graphs, summary), backend)


def _with_usable_points(recordings: list[Recording], model: Scorer, summary: Summary) -> list[Recording]:
    """A few operating points in a model that was learned without would make all others count as never learned."""
    without = {name for name, each in model.detectors.items() if not each.references.has_operating_points}
    if any(each.machine in without and each.operating_point is not None for each in recordings):
        summary.notes.append("The model was trained without conditions, so these were not used. Train it again.")
    return [replace(each, operating_point=None) if each.machine in without else each for each in recordings]


def _with_accepted_shifts(model: Scorer, machine: Machine, segments: Sequence[Heard], conditions: Integers) -> Machine:
    """Where a new condition is a shift of known sound, remember how far from the first training it lies.

    Otherwise a slow drift could be accepted step by step without ever counting as large.
    """
    accepted = dict(machine.accepted_shifts)
    for condition in np.unique(conditions).tolist():
        own = list(compress(segments, conditions == condition))
        sample = own[:: -(-len(own) // _SAMPLED)]
        excerpts = (replace(each.recording, start=each.start, end=each.end) for each in sample)
        rows = [model.score_stretch(next(model.stretches(each))) for each in excerpts]
        drifts = [row.drift for row in rows if row.drift and (row.shift or row.state == "normal")]
        if len(drifts) > len(rows) / 2:
            accepted[condition] = sorted(drifts, key=lambda drift: drift.size)[len(drifts) // 2]
    return machine.model_copy(update={"accepted_shifts": accepted})
