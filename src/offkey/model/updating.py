"""Teaching a model more normal sound. No network is trained again."""

from collections.abc import Sequence

from offkey.datasets.machines import match_machines
from offkey.datasets.recording import Channel, Recording
from offkey.errors import OffkeyError
from offkey.methods.base import Classifier
from offkey.model.learning import calibrate, check_enough, describe, machine_record, select
from offkey.model.model import Model
from offkey.model.summary import Summary
from offkey.model.survey import as_references, normal_only, survey, usable


def update(model: Model, found: Sequence[Recording]) -> Model:
    manifest, front_end = model.manifest, model.front_end
    if manifest.recipe == "paper":
        raise OffkeyError("a model of the paper recipe cannot be updated: train it again, or use the tuned recipe")
    summary = Summary(manifest.false_alarm_rate)
    recordings = match_machines(normal_only(found, summary.skipped, ["supplemental"]), model.machines, allow_new=True)
    machines = {each.name: each for each in manifest.machines}
    if isinstance(model.method, Classifier) and any(each.machine not in machines for each in recordings):
        raise OffkeyError(f"{manifest.method} has an output for each machine: train it again to add one")

    def channel(recording: Recording) -> Channel:
        return machines[recording.machine].channel if recording.machine in machines else 0

    heard = survey(recordings, front_end, lambda segment, of: model.views(segment, str(of.machine)), channel, summary)
    references = {name: detector.references for name, detector in model.detectors.items()}
    for name, everything in heard.items():
        segments = list(usable(everything, front_end.band, summary))
        if old := references.get(name):
            if not segments:
                raise OffkeyError(f"no usable sound for {name!r}; {(summary.unreadable + summary.left_out)[0]}")
            pool = old.followed_by(as_references(segments, old.batches.max() + 1, old.conditions.max() + 1))
        else:
            check_enough(name, len(segments), summary)
            pool = as_references(segments)
        references[name], _ = select(pool, front_end, summary)
        check_enough(name, len(references[name]), summary)
        calibration = calibrate(model.method, references[name], manifest.machines[0].calibration.scales)
        describe(name, references[name], segments, summary)
        machines[name] = machine_record(name, segments, calibration, before=machines.get(name))
    updated = manifest.model_copy(update={"machines": list(machines.values())})
    return Model(updated, model.method, list(references.values()), model.graphs, summary)
