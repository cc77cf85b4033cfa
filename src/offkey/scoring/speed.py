"""The change of speed that best explains a segment: the factor by which its whole spectrum has moved."""

from collections.abc import Sequence

import numpy as np
from numpy import fft

from offkey.arrays import Floats
from offkey.scoring.tone import ToneFit

_STEP = 0.003  # of the search. The highest tones move by little more than a bin
_FINER = 6  # the second search, and the spectrum itself, are this much finer
_CLEARLY_BETTER = 0.93  # a speed must leave less than this share of the misfit, or chance would always find one


def likely_speeds(spectrum: Floats, hertz: Floats, fits: Sequence[ToneFit], widest: float) -> list[float]:
    """Factors within 1 +- `widest` that fit a standard clearly better than 1 does, the best first."""
    # Straight lines between bins would smooth the noise, and so make every other speed fit better than the true one.
    mirrored = np.r_[spectrum, spectrum[-2:0:-1]]
    fine = _FINER * fft.irfft(fft.rfft(mirrored), _FINER * len(mirrored))[: _FINER * (len(spectrum) - 1) + 1]
    fine_hertz = np.linspace(hertz[0], hertz[-1], len(fine))

    def undone(factors: Floats) -> Floats:
        return np.interp(factors[:, None] * hertz, fine_hertz, fine).astype(np.float32)

    steps = round(widest / _STEP)
    factors = np.exp(_STEP * np.arange(-steps, steps + 1))
    candidates, found = undone(factors), []
    for tone in fits:
        coarse = tone.misfit(candidates)
        near = factors[coarse.argmin()] * np.exp(_STEP * np.linspace(-0.5, 0.5, _FINER + 1))
        close = tone.misfit(undone(near))
        if close.min() < _CLEARLY_BETTER * coarse[steps]:
            found.append((close.min(), float(near[close.argmin()])))
    return [factor for _, factor in sorted(found)]
