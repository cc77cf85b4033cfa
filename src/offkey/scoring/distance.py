"""How far a vector lies from each normal vector, measured in the ways that normal sound varies."""

import numpy as np
from scipy import linalg

from offkey.arrays import Floats


class Metric:
    """The Mahalanobis distance under the normal vectors' covariance, shrunk toward its diagonal.

    The covariance is never inverted as a (length, length) matrix where there are fewer vectors than that.
    With X the scaled vectors and P = (X'X + ridge)^-1, it keeps XP, from which both x'Px and x'PX follow.
    """

    def __init__(self, normal: Floats) -> None:
        count, length = normal.shape
        self._centre = normal.mean(axis=0)
        variances = normal.var(axis=0)
        # Without the second term, an element that hardly varied in training would rule the distance.
        self._gains = 1 / np.sqrt(variances + 0.1 * np.median(variances) + 1e-4 * variances.mean() + 1e-12)
        self._normal = scaled = (normal - self._centre) * self._gains
        shrinkage = length / (length + 4 * count)
        self._ridge = count * shrinkage / (1 - shrinkage) * max(float(np.square(scaled).mean()), 1e-6)
        self._unit = count / (1 - shrinkage) / length  # makes the distance a root mean square of deviations
        wide = scaled if count < length else scaled.T
        products = wide @ wide.T
        products[np.diag_indices_from(products)] += self._ridge
        solved = linalg.cho_solve(linalg.cho_factor(products, check_finite=False), wide, check_finite=False)
        self._solved = np.ascontiguousarray(solved if count < length else solved.T)
        self._own = (self._solved * scaled).sum(axis=1)

    def distances(self, vectors: Floats) -> Floats:
        """(vectors, normal vectors)."""
        scaled = (vectors - self._centre) * self._gains
        cross = scaled @ self._solved.T
        own = (scaled * (scaled - cross @ self._normal)).sum(axis=1, keepdims=True) / self._ridge
        return np.sqrt(np.maximum(own - 2 * cross + self._own, 0) * self._unit)
