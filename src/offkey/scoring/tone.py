"""The gain and the smooth change of tone that best explain a segment, by generalised least squares.

The curve is a sum of Legendre polynomials over log frequency, added to every view of levels alike. For a reference r
and views v with covariances C_v, the coefficients c minimise

    sum over v of  w_v (x_v - r_v - B_v c)' inverse(C_v) (x_v - r_v - B_v c)  +  |c / prior|^2

and the reference with the least minimum wins. So the views that are steadiest in normal sound decide the gain.
"""

from collections.abc import Mapping

import numpy as np
from numpy.polynomial import legendre

from offkey.arrays import Floats
from offkey.features.views import Views
from offkey.scoring.neighbourhood import Neighbourhood

# In dB: the gain, a tilt, a bow and two finer shapes. More freedom excuses more microphones, and more leaks.
_PRIOR = np.array([5.0, 2.5, 1.0, 0.35, 0.35], np.float32)
_LOWEST_HZ = 40.0  # the curve is flat below this,
_LEAST_SPAN = 6.0  # unless that leaves it less than this ratio of frequencies


class ToneFit:
    def __init__(self, neighbourhood: Neighbourhood) -> None:
        self._neighbourhood, floor = neighbourhood, neighbourhood.floor
        self.hertz = floor.axes["spectrum"].hertz  # of `spectral_view`
        self._bases = {name: self._basis(axis.hertz) for name, axis in floor.axes.items()}
        power = 10 ** (neighbourhood.normal["spectrum"][~neighbourhood.guests].mean(axis=0) / 10)
        self._bases["level"] = self._bases["spectrum"] @ (power / power.sum())[:, None]
        steady = ("floor", "lines") if "lines" in neighbourhood.normal else ("spectrum",)
        self.spectral_view = steady[-1]
        self._terms = {name: self._term(name) for name in (*steady, "peaks", "level")}

    def _basis(self, hertz: Floats) -> Floats:
        """(coefficients, frequencies)"""
        lowest = min(_LOWEST_HZ, self.hertz[-1] / _LEAST_SPAN)
        place = np.log(hertz.clip(lowest) / lowest) / np.log(self.hertz[-1] / lowest)
        return (legendre.legvander(2 * place - 1, len(_PRIOR) - 1) * _PRIOR).T.astype(np.float32)

    def _term(self, name: str) -> tuple[Floats, Floats, Floats]:
        """Of one view: B' inverse(C); that times each reference; and that times B."""
        neighbours, floor, basis = self._neighbourhood[name], self._neighbourhood.floor, self._bases[name]
        if name in floor.axes:
            basis = basis * floor.machine_share(name, neighbours.centre)
        projection = neighbours.times_precision(basis).T
        normal = floor.under(name, self._neighbourhood.normal[name]) - neighbours.centre
        return projection, normal @ projection, basis @ projection

    def fit(self, views: Mapping[str, Floats]) -> Floats:
        """The coefficients for one segment, or for each of several."""
        coefficients, costs = self._solve({name: views[name] for name in self._terms})
        nearest = costs.argmin(axis=-1)
        return np.take_along_axis(coefficients, nearest[..., None, None], axis=-2)[..., 0, :]

    def misfit(self, spectra: Floats) -> Floats:
        """What the best curve leaves of each of these `spectral_view`s."""
        return self._solve({self.spectral_view: spectra})[1].min(axis=-1)

    def _solve(self, views: Views) -> tuple[Floats, Floats]:
        """For each reference: the best coefficients, and the cost that they leave."""
        curvature, slopes, costs = np.eye(len(_PRIOR)), np.zeros(1), np.zeros(1)
        for name, vectors in views.items():
            neighbours, floored = self._neighbourhood[name], self._neighbourhood.floor.under(name, vectors)
            projection, of_references, of_basis = self._terms[name]
            weight = min(1, 2 / np.sqrt(len(projection)))  # a long view's elements are far from independent
            curvature = curvature + weight * of_basis
            slopes = slopes + weight * (((floored - neighbours.centre) @ projection)[..., None, :] - of_references)
            costs = costs + weight * neighbours.chi_squares(floored)
        coefficients = slopes @ np.linalg.inv(curvature)
        return coefficients.astype(np.float32), costs - np.einsum("...c,...c", coefficients, slopes)

    def undone(self, views: Mapping[str, Floats], coefficients: Floats) -> Views:
        """Those of `views` that hold levels, without the curve."""
        return {name: views[name] - coefficients @ basis for name, basis in self._bases.items() if name in views}

    def curve(self, coefficients: Floats, hertz: Floats) -> Floats:
        """In dB."""
        return coefficients @ self._basis(hertz)

    def gain_and_tone(self, coefficients: Floats) -> tuple[float, float]:
        """In dB: the change of level, and half the curve's span, which is above 0 if the curve rises."""
        curve = coefficients @ self._bases["floor"]
        return float(coefficients @ self._bases["level"][:, 0]), float(np.copysign(np.ptp(curve) / 2, coefficients[1]))
