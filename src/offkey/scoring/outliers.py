"""Training segments that stand far from the rest, and may not be healthy."""

import numpy as np

from offkey.arrays import Floats
from offkey.scoring.references import References, squared_distances

FAR = 6.0  # robust deviations

_COMPANY = 0.08  # a sound that this share of the segments has is a way of running, not an accident


def remoteness(references: References) -> Floats:
    """How far each row lies from enough others, in robust deviations, in the descriptor where it is farthest."""
    sizes = np.bincount(references.conditions)[references.conditions]
    company = np.clip(np.ceil(_COMPANY * sizes).astype(int), 2, len(references) - 1)
    deviations = []
    for name in ("spectrum", "peaks", "rhythm", "level"):
        vectors = references.views[name]
        spreads = np.median(np.abs(vectors - np.median(vectors, axis=0)), axis=0) + 0.2  # dB
        ordered = np.sort(squared_distances(vectors / spreads), axis=1)
        distances = np.sqrt(ordered[np.arange(len(vectors)), company] / vectors.shape[1])
        centre = np.median(distances)
        spread = max(1.4826 * np.median(np.abs(distances - centre)), 0.1 * centre, 0.5 / np.sqrt(vectors.shape[1]))
        deviations.append((distances - centre) / spread)
    # A few clips that the user gave as a condition of their own are expected to differ.
    return np.where(sizes >= 5, np.max(deviations, axis=0), 0)
