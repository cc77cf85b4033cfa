"""The spectrograms of a sound and of its normal counterpart, and their difference."""

import io
from dataclasses import dataclass

import numpy as np
from matplotlib import image
from scipy import ndimage

from offkey.arrays import Floats
from offkey.explanation.comparison import Comparison
from offkey.features.segment import FLOOR, Segment
from offkey.features.spectra import decibels, power_spectrogram
from offkey.pictures.axes import Axis, frequency_axis

DIFFERENCE_DB = 12.0  # the ends of the difference's colours

_ROWS, _COLUMNS = 128, 400


@dataclass(frozen=True, eq=False)
class Picture:
    levels: Floats  # (rows, columns) in dB, evenly spaced on `frequencies`, the lowest first
    frequencies: Axis
    colours: str
    limits: tuple[float, float]

    def jpeg(self) -> bytes:
        file, (low, high) = io.BytesIO(), self.limits
        image.imsave(file, self.levels, low, high, self.colours, "jpeg", "lower", pil_kwargs={"quality": 80})
        return file.getvalue()


def pictures(comparison: Comparison, example: Segment | None) -> tuple[Picture, Picture | None, Picture]:
    """This sound and the normal example in the same colours, and then the difference."""
    axis = frequency_axis(float(comparison.hertz[0]), float(comparison.hertz[-1]))
    heard = _spectrogram(comparison.segment, axis)
    both: Floats
    difference: Floats
    if example is None:
        normal, both = None, heard
        steady = ndimage.uniform_filter1d(heard, max(1, heard.shape[1] // 12), axis=1)
        mean_difference = _rows(comparison.difference[:, None], comparison.hertz, axis)
        difference = _level(steady) - _level(heard.mean(axis=1, keepdims=True)) + mean_difference
    else:
        normal = _spectrogram(example, axis)
        both, difference = np.hstack([heard, normal]), _rank_difference(heard, normal)
    limits = _limits(_level(both))
    return (
        Picture(_level(heard), axis, "magma", limits),
        None if normal is None else Picture(_level(normal), axis, "magma", limits),
        Picture(difference, axis, "RdBu_r", (-DIFFERENCE_DB, DIFFERENCE_DB)),
    )


def plain_picture(segment: Segment) -> Picture:
    """Of all its frequencies, with nothing to compare it to."""
    axis = frequency_axis(0.0, segment.sample_rate / 2)
    levels = _level(_spectrogram(segment, axis))
    return Picture(levels, axis, "magma", _limits(levels))


def _limits(levels: Floats) -> tuple[float, float]:
    low, high = np.quantile(levels, [0.03, 0.999]).tolist()
    return max(low, high - 70), max(high, low + 20)


def _level(power: Floats) -> Floats:
    return decibels(power, FLOOR)


def _spectrogram(segment: Segment, axis: Axis) -> Floats:
    """In frames half as long as the views', which show knocks better."""
    length = segment.framing.length // 2
    power = power_spectrogram(segment.centred, length)
    firsts = np.unique(np.linspace(0, len(power), _COLUMNS, endpoint=False).astype(int))
    columns = np.add.reduceat(power, firsts) / np.diff(firsts, append=len(power))[:, None]
    return _rows(columns.T, np.arange(power.shape[1]) * segment.sample_rate / length, axis)


def _rows(values: Floats, hertz: Floats, axis: Axis) -> Floats:
    """The mean of the bins that each row of the picture covers."""
    fine = np.linspace(axis.low, axis.high, 4096)
    edges = np.interp(np.linspace(0, 1, _ROWS + 1), axis.place(fine), fine)
    bins = np.interp(edges, hertz, np.arange(len(hertz))).round().astype(int)
    return np.array([values[bins[row] : max(bins[row + 1], bins[row] + 1)].mean(axis=0) for row in range(_ROWS)])


def _rank_difference(heard: Floats, normal: Floats) -> Floats:
    """Two recordings are never in step. So each row's nth loudest moment is set against the normal's nth loudest."""
    heard, normal = (_level(ndimage.uniform_filter(each, (2, 3))) for each in (heard, normal))
    shares = (heard.argsort(axis=1).argsort(axis=1) + 0.5) / heard.shape[1]
    return heard - np.take_along_axis(np.sort(normal, axis=1), (shares * normal.shape[1]).astype(int), axis=1)
