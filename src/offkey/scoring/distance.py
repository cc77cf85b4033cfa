"""How far a vector lies from the nearest normal one, measured in the ways that normal sound varies."""

import numpy as np

from offkey.arrays import Flags, Floats

_NEIGHBOURS = 2
_WIDEST = 2.5  # the most that one vector's surroundings count as sparser, or denser, than the usual
_LONG = 64  # elements, over which rounding to a ten-thousandth of each one's spread averages out
_LARGEST_INT16 = 32_767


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
        ridge = self._weight * shrinkage * max(float(np.square(scaled[:-1][hosts]).mean()), 1e-6)
        self._inverse = (_FewRows if count < length else _ManyRows)(scaled, in_covariance, ridge)
        products = self._inverse.products()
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
        own, cross = self._inverse.terms((vectors - self.centre) * self._gains)
        return np.maximum(own - 2 * cross + self._own, 0) * self._weight

    def times_precision(self, directions: Floats) -> Floats:
        """Each row times the inverse of the covariance."""
        return self._inverse.times(directions * self._gains) * self._gains * self._weight


class _FewRows:
    """P, the inverse of X'X + ridge, where X has fewer rows than columns. All follows from XP, which is smaller than P.

    Of the `scaled` rows, X is those `in_covariance`. All but the last are normal vectors.
    """

    def __init__(self, scaled: Floats, in_covariance: Flags, ridge: float) -> None:
        self._scaled, self._in_covariance, self._ridge = scaled, in_covariance, ridge
        rows = scaled[in_covariance].astype(float)
        self._solved = np.zeros_like(scaled)
        self._solved[in_covariance] = np.linalg.inv(rows @ rows.T + ridge * np.eye(len(rows))) @ rows
        self._solved[~in_covariance] = self.times(scaled[~in_covariance])

    def times(self, vectors: Floats) -> Floats:
        return self._times(vectors, vectors @ self._solved.T)

    def _times(self, vectors: Floats, cross: Floats) -> Floats:
        return (vectors - (cross * self._in_covariance) @ self._scaled) / self._ridge

    def terms(self, vectors: Floats) -> tuple[Floats, Floats]:
        """x'Px, and x'Pr for each normal vector r."""
        cross = vectors @ self._solved.T
        return (vectors * self._times(vectors, cross)).sum(axis=-1, keepdims=True), cross[..., :-1]

    def products(self) -> Floats:
        """r'Ps for every two normal vectors."""
        return self._solved[:-1] @ self._scaled[:-1].T


class _ManyRows:
    """The same where P is the smaller. Long vectors are most of a monitor's memory, and are kept in 16 bits."""

    def __init__(self, scaled: Floats, in_covariance: Flags, ridge: float) -> None:
        rows, normal = scaled[in_covariance].astype(float), scaled[:-1]
        self._matrix = np.linalg.inv(rows.T @ rows + ridge * np.eye(rows.shape[1])).astype(np.float32)
        self._normal: np.ndarray = normal
        self._steps = np.ones(normal.shape[1], np.float32)
        if normal.shape[1] >= _LONG:  # as integers, since NumPy is slow to widen float16
            self._steps = np.abs(normal).max(axis=0).clip(1e-6) / _LARGEST_INT16
            self._normal = np.rint(normal / self._steps).astype(np.int16)

    def times(self, vectors: Floats) -> Floats:
        return vectors @ self._matrix

    def terms(self, vectors: Floats) -> tuple[Floats, Floats]:
        solved = self.times(vectors)
        cross = (solved * self._steps) @ self._normal.astype(np.float32, copy=False).T
        return (vectors * solved).sum(axis=-1, keepdims=True), cross

    def products(self) -> Floats:
        normal = self._normal * self._steps
        return self.times(normal) @ normal.T
