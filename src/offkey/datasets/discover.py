"""From the files, folders, manifests and arrays that a user gives to a list of recordings."""

import logging
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from offkey.audio.samples import MAX_CHANNELS
from offkey.datasets.paths import from_paths
from offkey.datasets.recording import Channel, Recording, parse_channel
from offkey.datasets.tables import parse_input_rate
from offkey.errors import OffkeyError, UsageError

Source: TypeAlias = str | os.PathLike[str] | np.ndarray | Recording
Sources: TypeAlias = Source | Iterable[Source]

_log = logging.getLogger(__name__)


def find_recordings(
    sources: Sources,
    *,
    sample_rate: int | None = None,
    machine: str | None = None,
    channel: Channel | None = None,
    input_rate: float | str | None = None,
) -> list[Recording]:
    """`sample_rate` is that of arrays. `machine` and `channel` overrule what names and manifests say.

    `input_rate` is that of values in physical units: arrays, and tables without a column of times. With it, or with
    "auto", folders yield their tables.
    """
    stated = parse_input_rate(input_rate)
    rate = None if stated == "auto" else stated
    if isinstance(sources, np.ndarray) and sources.ndim == 2 and sources.shape[1] > MAX_CHANNELS and channel is None:
        sources = list(sources)  # a clip in each row; in a list, or with a channel chosen, rows are channels
    elif isinstance(sources, str | os.PathLike | np.ndarray | Recording):
        sources = [sources]
    sources = list(sources)
    found = iter(
        from_paths([Path(each) for each in sources if isinstance(each, str | os.PathLike)], tables=bool(stated))
    )
    recordings: list[Recording] = []
    for index, source in enumerate(sources):
        if isinstance(source, Recording):
            recordings.append(source)
        elif isinstance(source, np.ndarray):
            array = _from_array(source, f"array[{index}]", round(rate) if rate else sample_rate)
            recordings.append(replace(array, physical=bool(stated)))
        elif isinstance(source, str | os.PathLike):
            recordings += next(found)
        else:
            raise UsageError(f"a recording is a path or a NumPy array, not {type(source).__name__}")
    if not recordings:
        raise OffkeyError("no recordings were given")
    if machine is not None:
        recordings = [replace(recording, machine=machine) for recording in recordings]
    if channel is not None:
        chosen = parse_channel(channel, of_table=any(each.is_table for each in recordings))
        recordings = [replace(recording, channel=chosen) for recording in recordings]
    if rate and not any(each.in_units for each in recordings):
        _log.warning("The input rate is not used: it is for CSV and .npy files, and sound files state their own.")
    return [replace(each, input_rate=rate) if rate and each.is_table else each for each in recordings]


def _from_array(samples: np.ndarray, name: str, sample_rate: int | None) -> Recording:
    if sample_rate is None:
        raise UsageError("give sample_rate= with arrays")
    if samples.ndim not in (1, 2) or samples.dtype.kind not in "fiu":
        raise UsageError(f"{name} must hold real numbers in one or two dimensions")
    samples = np.atleast_2d(samples)
    channels_first = samples if len(samples) <= samples.shape[1] or not samples.size else samples.T
    return Recording(name, samples=channels_first, sample_rate=int(sample_rate))
