"""Whether a new model's recordings are in physical units, and the gain that brings those to one scale."""

from collections.abc import Sequence

import numpy as np

from offkey.datasets.reading import Stretch, is_stored_as_floats, read_stretches
from offkey.datasets.recording import Recording
from offkey.model.manifest import FrontEnd
from offkey.model.summary import Summary
from offkey.scoring.flaws import has_no_full_scale

_SAMPLED = 9  # recordings of each machine


def with_gain(front_end: FrontEnd, recordings: Sequence[Recording], summary: Summary) -> FrontEnd:
    """As it is for sound. For physical units, the quietest machine runs at 0 dB: far above the floor of every view."""
    machines: dict[str | None, list[Recording]] = {}
    for each in recordings:
        machines.setdefault(each.machine, []).append(each)
    sampled = [own[:: -(-len(own) // _SAMPLED)] for own in machines.values()]
    if not any(each.in_units or is_stored_as_floats(each) for own in sampled for each in own[:1] + own[-1:]):
        return front_end
    stretches = [_beginnings(own, front_end.seconds) for own in sampled]
    if not any(2 * sum(map(has_no_full_scale, own)) > len(own) for own in stretches):
        return front_end
    if not any(each.in_units for each in recordings):
        summary.notes.append("The values lie outside the range of sound, so they count as physical units.")
    levels = [float(np.quantile([each.samples.std() for each in own], 0.75)) for own in stretches if own]
    return front_end.model_copy(update={"gain": 1 / min(levels)})


def _beginnings(recordings: Sequence[Recording], seconds: float) -> list[Stretch]:
    firsts = (next(read_stretches(each, seconds)) for each in recordings)
    return [each for each in firsts if isinstance(each, Stretch) and np.ptp(each.samples) > 0]
