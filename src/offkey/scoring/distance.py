"""How far a vector lies from the nearest normal one, measured in the ways that normal sound varies."""

import numpy as np

from offkey.arrays import Flags, Floats

_NEIGHBOURS = 2
_WIDEST = 2.5  # the most that one vector's surroundings count as sparser, or denser, than the usual


class Neighbours:
    """The Mahalanobis distance under the normal vectors' covariance, shrunk toward its diagonal.

    A distance counts for less where normal vectors are sparse, as they are in a rare way of running.
    `drift` is a shift of all elements together that counts as ordinary variation even if training showed none.
    `guests` are normal too, but stay out of the covariance: they lie so far from the rest that they would swamp it.
    """

    def __init__(self, normal: Floats, drift: float = 0.0, guests: Flags | None = None) -> None:
        hosts = np.ones(len(normal), bool) if guests is None else ~guests
        count, length = int(hosts.sum()), normal.shape[1]
        self.centre = normal[hosts].mean(axis=0)
        variances = normal[hosts].var(axis=0)
        # Without the other terms, an element that hardly varied in training would rule the distance.
        self._gains = 1 / np.sqrt(variances + 0.1 * np.median(variances) + 1e-4 * variances.mean() + 1e-8)
        shrinkage = length / (length + 4 * count)
        self._weight = count / (1 - shrinkage)  # the covariance is (X'X + ridge) / weight
        scaled = np.vstack([normal - self.centre, np.full(length, drift * self._weight**0.5, np.float32)]) * self._gains
        in_covariance = np.r_[hosts, True]
        self._rows = scaled * in_covariance[:, None]
        self._ridge = self._weight * shrinkage * max(float(np.square(scaled[:-1][hosts]).mean()), 1e-6)
        # With P the inverse of X'X + ridge, both x'Px and x'PX follow from XP, which is never larger than X.
        self._solved = np.zeros_like(scaled)
        self._solved[in_covariance] = _solve(scaled[in_covariance], self._ridge)
        self._solved[~in_covariance] = self._times_inverse(scaled[~in_covariance])
        products = self._solved[:-1] @ scaled[:-1].T
        self._own = products.diagonal().copy()
        self.scales = np.full(len(normal), 1 / length, np.float32)  # makes a square the mean of squared deviations
        if length > 1 and len(normal) > _NEIGHBOURS:  # on a line, gaps between neighbours are mere chance
            squares = np.partition(self._own[:, None] + self._own - 2 * products, _NEIGHBOURS, axis=1)
            gaps = np.sqrt(squares[:, : _NEIGHBOURS + 1].clip(0)).sum(axis=1) + 1e-9
            self.scales /= (gaps / np.median(gaps)).clip(1 / _WIDEST, _WIDEST)

    def squares(self, vectors: Floats) -> Floats:
        """The squared distance to each normal vector: from one vector, or from each of several."""
        return self.chi_squares(vectors) * self.scales

    def chi_squares(self, vectors: Floats) -> Floats:
        """As `squares`, but summed over the elements and with no allowance for sparseness."""
        scaled = (vectors - self.centre) * self._gains
        cross = scaled @ self._solved.T
        own = (scaled * (scaled - cross @ self._rows)).sum(axis=-1, keepdims=True) / self._ridge
        return np.maximum(own - 2 * cross[..., :-1] + self._own, 0) * self._weight

    def times_precision(self, directions: Floats) -> Floats:
        """Each row times the inverse of the covariance."""
        return self._times_inverse(directions * self._gains) * self._gains * self._weight

    def _times_inverse(self, scaled: Floats) -> Floats:
        return (scaled - scaled @ self._solved.T @ self._rows) / self._ridge


def _solve(rows: Floats, ridge: float) -> Floats:
    """X (X'X + ridge)^-1, which is also (XX' + ridge)^-1 X: whichever system is smaller."""
    few = len(rows) < rows.shape[1]
    wide = (rows if few else rows.T).astype(float)
    inverse = np.linalg.inv(wide @ wide.T + ridge * np.eye(len(wide)))
    solved = inverse @ wide
    return np.ascontiguousarray(solved if few else solved.T, np.float32)
