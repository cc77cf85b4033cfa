"""The steps that training and updating share: which references to keep, and their calibration."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from offkey.arrays import Integers
from offkey.errors import OffkeyError
from offkey.methods.base import Method
from offkey.model.manifest import FrontEnd, Machine
from offkey.model.summary import Finding, Summary, count
from offkey.model.survey import Heard
from offkey.scoring.calibration import Calibration, calibrate_distances, calibrate_own_score
from offkey.scoring.outliers import FAR, remoteness
from offkey.scoring.references import References, repeats, thin

FEWEST_SEGMENTS = 5


def check_enough(machine: str, segments: int, summary: Summary) -> None:
    if segments >= FEWEST_SEGMENTS:
        return
    causes = [f"; {findings[0]}" for findings in (summary.unreadable, summary.left_out) if findings]
    causes += [f"; {count(summary.repeats, 'segment')} repeated others"] if summary.repeats else []
    raise OffkeyError(
        f"too little sound for {machine!r}: {count(segments, 'usable segment')}, and it takes {FEWEST_SEGMENTS}"
        + ("".join(causes) or "; record more, or choose a shorter --segment")
    )


def select(references: References, front_end: FrontEnd, summary: Summary) -> tuple[References, Integers]:
    """A bounded number of them, without repeats, and the rows that those were."""
    rows, typical = thin(references)
    spectra = references.views["spectrum"][rows]
    repeated = repeats(spectra, frames=2 * front_end.seconds * front_end.band / spectra.shape[1])
    summary.repeats += int(repeated.sum())
    return replace(references, typical=typical).take(rows[~repeated]), rows[~repeated]


def calibrate(method: Method, references: References, compared: Collection[str]) -> Calibration:
    if method.own_score:
        return calibrate_own_score(references)
    weights = {view: method.weights.get(view, 1.0) for view in sorted(compared)}
    return calibrate_distances(references, weights, learned=method.networks())


def machine_record(
    name: str, segments: Sequence[Heard], calibration: Calibration, before: Machine | None = None
) -> Machine:
    """The manifest's entry for a machine that has learned these segments, after whatever it knew `before`."""
    channels = Counter(each.recording.channel or 0 for each in segments)
    return Machine(
        name=name,
        channel=before.channel if before else channels.most_common(1)[0][0],
        segments=len(segments) + (before.segments if before else 0),
        seconds=sum(each.end - each.start for each in segments) + (before.seconds if before else 0),
        stuck=max(*(each.stuck for each in segments), before.stuck if before else 0),
        calibration=calibration,
    )


def describe(machine: str, references: References, segments: Sequence[Heard], summary: Summary) -> None:
    """Add to the summary: `segments` are the latest batch of these references."""
    summary.segments += len(segments)
    summary.seconds += sum(each.end - each.start for each in segments)
    summary.held_out[machine] = int(references.typical.sum())
    far = remoteness(references) * (references.batches == references.batches.max())
    for row in np.argsort(-far)[: np.count_nonzero(far > FAR)]:
        cause = f"{far[row]:.0f} times the usual spread from the others"
        summary.outliers.append(Finding(references.files[row], float(references.starts[row]), cause))
