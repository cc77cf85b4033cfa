"""How a sound differs from normal, in a form that can be compared with another sound's.

It says in which ways, and at which frequencies and rates, but hardly by how much: so a faint fault has the signature of
the same fault when it is loud.
"""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from pydantic import BaseModel, Field
from scipy import ndimage

from offkey.arrays import Floats
from offkey.features.pulses import PULSE_BANDS
from offkey.features.segment import ENVELOPE_BANDS
from offkey.scoring.normal import Normal
from offkey.scoring.references import References

_CHANCE = 2.5  # standard deviations of normal sound, that a difference must pass to count
_PITCH_CELLS = 96  # over the logarithm of frequency, so that each is about 6% wide
_NEIGHBOURS = 21  # the bins or rates that a peak stands out from
_TONE_DB, _PULSE_DB = 3.0, 7.0  # how far it must stand out
_SLIGHT = 0.02  # a trait of less weight is not kept


class Trait(BaseModel, frozen=True, allow_inf_nan=False):
    weight: float = Field(ge=0, le=1)  # how surely the sound differs in this way
    profile: list[float]  # where it does, over frequencies or rates. Its length is 1


Signature: TypeAlias = dict[str, Trait]


def signature(views: Mapping[str, Floats], references: References, hertz: Floats) -> Signature:
    """Empty where nothing stands out. `hertz` are the frequencies of the view `spectrum`."""
    normal = Normal.like(views["spectrum"], references)
    tones, lost_tones = _tones(views["spectrum"], normal)
    pulses, lost_pulses = _pulses(views["pulse_lines"], normal)
    medians, means, _ = views["pulse_levels"].reshape(3, -1)
    peers = normal.peers.views["pulse_levels"].reshape(-1, 3, ENVELOPE_BANDS)
    steady, overall = _beyond_chance(medians, peers[:, 0], normal, 0.5), _beyond_chance(means, peers[:, 1], normal, 0.3)
    knocks = np.minimum(_beyond_chance(means - medians, peers[:, 1] - peers[:, 0], normal, 0.3), overall).clip(0)
    noise, quieter = steady.clip(0), (-overall).clip(0)

    # One cause leaves several traces: a tone or a rattle also lifts the steady level, and any new sound masks pulses.
    tonal, knocking, pulsing = _sureness(tones, 2.0), _sureness(knocks, 0.7), _sureness(pulses, 3.0)
    noisy = _sureness(noise, 1.0) * (1 - tonal) * (1 - knocking * pulsing)
    unmasked = 1 - _sureness(np.maximum(noise, overall), 1.0)
    traits = {
        "tones": (tonal, _by_pitch(tones, hertz) ** 2),
        "lost tones": (_sureness(lost_tones, 1.0), _by_pitch(lost_tones, hertz)),
        "noise": (noisy, _added(noise, medians)),
        "knocks": (knocking, _added(knocks, means)),
        "quieter": (_sureness(quieter, 1.5), quieter),
        "pulses": (pulsing, _slowest_first(pulses)),
        "lost pulses": (_sureness(lost_pulses, 3.0) * unmasked, lost_pulses),
    }
    return {name: _trait(weight, profile) for name, (weight, profile) in traits.items() if weight > _SLIGHT}


def same_sort(one: Signature, other: Signature) -> float:
    """From 0 to 1: how far they differ from normal in the same ways, wherever that is."""
    shared = sum(trait.weight * other[name].weight for name, trait in one.items() if name in other)
    lengths = [np.linalg.norm([trait.weight for trait in each.values()]) for each in (one, other)]
    return float(shared / (lengths[0] * lengths[1])) ** 2 if shared else 0.0


def similarity(one: Signature, other: Signature) -> float:
    """From 0 to 1: in the same ways, and at the same frequencies and rates."""
    if not (shared := one.keys() & other.keys()):
        return 0.0
    pairs = [(one[name], other[name]) for name in sorted(shared)]
    cosines = np.array([np.dot(first.profile, second.profile) for first, second in pairs])
    weights = [first.weight * second.weight for first, second in pairs]
    # A geometric mean, so that impacts at another rate are unlike even if they ring alike.
    return same_sort(one, other) * float(np.exp(np.average(np.log(cosines.clip(0.02)), weights=weights)))


def _beyond_chance(heard: Floats, peers: Floats, normal: Normal, least_db: float) -> Floats:
    change = heard - peers[: len(normal.nearest)].mean(axis=0)
    return np.sign(change) * (np.abs(change) - np.maximum(_CHANCE * peers.std(axis=0), least_db)).clip(0)


def _heights(levels: Floats) -> Floats:
    return levels - ndimage.median_filter(levels, (1,) * (levels.ndim - 1) + (_NEIGHBOURS,), mode="mirror")


def _tones(spectrum: Floats, normal: Normal) -> tuple[Floats, Floats]:
    """At each frequency, in dB: the peaks that have risen, and those that have faded."""
    spectra = normal.peers.views["spectrum"]
    heights, peer_heights = _heights(spectrum), _heights(spectra)
    in_height, in_level = (
        _beyond_chance(heights, peer_heights, normal, 2.5),
        _beyond_chance(spectrum, spectra, normal, 1),
    )
    risen = np.minimum(in_height, in_level).clip(0) * (heights > _TONE_DB)
    faded = np.minimum(-in_height, -in_level).clip(0) * (peer_heights.mean(axis=0) > _TONE_DB)
    return risen, faded


def _pulses(lines: Floats, normal: Normal) -> tuple[Floats, Floats]:
    """At each rate, in dB: the lines of the envelope spectrum that are new, and those that have faded."""
    lines = lines.reshape(PULSE_BANDS, -1)
    peers = normal.peers.views["pulse_lines"].reshape(-1, *lines.shape)
    lowest, highest = np.quantile(peers, [0.1, 0.9], axis=0)
    new = np.minimum(lines - highest - 2, _heights(lines) - _PULSE_DB)
    usual = _heights(normal.mean("pulse_lines").reshape(lines.shape))
    faded = np.minimum(lowest - ndimage.maximum_filter1d(lines, 3) - 1, usual - _PULSE_DB)
    return new.max(axis=0).clip(0), faded.max(axis=0).clip(0)


def _sureness(decibels: Floats, half_sure: float) -> float:
    height = max(float(decibels.max()), 0.0)
    return height**2 / (height**2 + half_sure**2)


def _by_pitch(values: Floats, hertz: Floats) -> Floats:
    cells = np.searchsorted(np.geomspace(hertz[0], hertz[-1], _PITCH_CELLS), hertz).clip(max=_PITCH_CELLS - 1)
    strongest = np.zeros(_PITCH_CELLS)
    np.maximum.at(strongest, cells, values)
    return strongest


def _added(rise: Floats, levels: Floats) -> Floats:
    """About the amplitude of the new sound in each band. The rise alone would show where the machine is quiet."""
    return (1 - 10 ** (-rise / 10)) * 10 ** ((levels - levels.max()) / 20) * np.sqrt(rise)


def _slowest_first(pulses: Floats) -> Floats:
    """Overtones count less, since those of different rates meet."""
    return pulses * np.exp(-(pulses > 0.4 * pulses.max()).cumsum().clip(1) / 2)


def _trait(weight: float, profile: Floats) -> Trait:
    blurred = ndimage.gaussian_filter1d(profile.astype(float), 1.0)
    return Trait(weight=round(weight, 3), profile=(blurred / np.linalg.norm(blurred)).round(3).tolist())
