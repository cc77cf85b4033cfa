"""How far a vector lies from the nearest normal one, measured in the ways that normal sound varies."""

import numpy as np

from offkey.arrays import Floats

_NEIGHBOURS = 2
_WIDEST = 2.5  # the most that one vector's surroundings count as sparser, or denser, than the usual


class Neighbours:
    """The Mahalanobis distance under the normal vectors' covariance, shrunk toward its diagonal.

    A distance counts for less where normal vectors are sparse, as they are in a rare way of running.
    `drift` is a shift of all elements together that counts as ordinary variation even if training showed none.
    """

    def __init__(self, normal: Floats, drift: float = 0.0) -> None:
        count, length = normal.shape
        self._centre = normal.mean(axis=0)
        variances = normal.var(axis=0)
        # Without the other terms, an element that hardly varied in training would rule the distance.
        self._gains = 1 / np.sqrt(variances + 0.1 * np.median(variances) + 1e-4 * variances.mean() + 1e-8)
        shrinkage = length / (length + 4 * count)
        weight = count / (1 - shrinkage)  # the covariance is (X'X + ridge) / weight
        self._rows = rows = np.vstack([normal - self._centre, np.full(length, drift * weight**0.5, np.float32)])
        rows *= self._gains
        self._ridge = weight * shrinkage * max(float(np.square(rows[:-1]).mean()), 1e-6)
        # With P the inverse of X'X + ridge, both x'Px and x'PX follow from XP, which is never larger than X.
        self._solved = _solve(rows, self._ridge)
        products = self._solved[:-1] @ rows[:-1].T
        self._own = products.diagonal().copy()
        self._scales = np.full(count, weight / length, np.float32)  # makes a square the mean of squared deviations
        if length > 1 and count > _NEIGHBOURS:  # on a line, gaps between neighbours are mere chance
            squares = np.partition(self._own[:, None] + self._own - 2 * products, _NEIGHBOURS, axis=1)
            gaps = np.sqrt(squares[:, : _NEIGHBOURS + 1].clip(0)).sum(axis=1) + 1e-9
            self._scales /= (gaps / np.median(gaps)).clip(1 / _WIDEST, _WIDEST)

    def squares(self, vectors: Floats) -> Floats:
        """The squared distance to each normal vector: from one vector, or from each of several."""
        scaled = (vectors - self._centre) * self._gains
        cross = scaled @ self._solved.T
        own = (scaled * (scaled - cross @ self._rows)).sum(axis=-1, keepdims=True) / self._ridge
        return np.maximum(own - 2 * cross[..., :-1] + self._own, 0) * self._scales


def _solve(rows: Floats, ridge: float) -> Floats:
    """X (X'X + ridge)^-1, which is also (XX' + ridge)^-1 X: whichever system is smaller."""
    few = len(rows) < rows.shape[1]
    wide = (rows if few else rows.T).astype(float)
    inverse = np.linalg.inv(wide @ wide.T + ridge * np.eye(len(wide)))
    solved = inverse @ wide
    return np.ascontiguousarray(solved if few else solved.T, np.float32)
