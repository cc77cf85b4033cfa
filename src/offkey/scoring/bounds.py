"""The bounds of one machine's normal sound, and what lies outside them without being the machine's fault."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from offkey.arrays import Floats
from offkey.features import views
from offkey.features.bandwidth import cliff
from offkey.features.segment import ENVELOPE_BANDS, Segment
from offkey.features.spectra import decibels
from offkey.scoring.references import STOP, References
from offkey.scoring.stops import FAR_BELOW_DB, STOPPED_DB, shares_tones

_NEW_DB = 8.0  # above anything heard at that frequency
_MISSING_DB = 6.0  # below anything heard at that frequency
_ABOVE_STOPS_DB = 5.0  # a sound this much louder than any known stop is something new
_BELOW_IDLE_DB = 2.0
_FEWEST_IN_A_REGIME = 3  # fewer segments do not lower the level that counts as running


@dataclass(frozen=True)
class Bounds:
    quietest: float  # levels in dB
    loudest: float
    usual_frame: float  # in the quietest way of running. Between a valve's clicks it is far below `quietest`
    quietest_spectrum: Floats
    lowest_spectrum: Floats
    highest_spectrum: Floats
    loudest_stop: float | None

    @classmethod
    def of(cls, references: References, loudest_stop: float | None) -> Self:
        running = references.regimes != STOP
        sizes = np.bincount(references.regimes[running])
        settled = running & (sizes[references.regimes] >= min(_FEWEST_IN_A_REGIME, sizes.max()))
        settled |= references.batches > 0
        levels, spectra = references.views["level"][settled, 0], references.views["spectrum"][settled]
        envelopes = 10 ** (references.views["pulse_levels"][settled].reshape(len(levels), 3, ENVELOPE_BANDS) / 10)
        medians, means = envelopes[:, 0].sum(axis=1), envelopes[:, 1].sum(axis=1)
        return cls(
            quietest=float(levels.min()),
            loudest=float(levels.max()),
            usual_frame=float((levels + decibels(medians / means)).min()),
            quietest_spectrum=spectra[levels < levels.min() + 3].mean(axis=0),
            lowest_spectrum=spectra.min(axis=0),
            highest_spectrum=spectra.max(axis=0),
            loudest_stop=loudest_stop,
        )

    def is_stopped(self, segment: Segment) -> bool:
        """Nearer than `FAR_BELOW_DB` to the running level, a stop must sound like the room and nothing else."""
        drop = self.quietest - segment.level
        if drop > FAR_BELOW_DB:
            return True
        if self.loudest_stop is None:
            is_quiet = drop > STOPPED_DB
        else:
            is_quiet = drop > STOPPED_DB / 2 and segment.level < self.loudest_stop + _ABOVE_STOPS_DB
        # Idling may be hardly louder than a busy room. Then it is the tones that tell them apart.
        is_quiet |= drop > _BELOW_IDLE_DB and self.loudest - segment.level > 2 * STOPPED_DB
        if not is_quiet:
            return False
        spectrum = views.spectrum(segment)
        is_new = self.loudest_stop is None and _new_share(spectrum, self.highest_spectrum) > 0.25
        return not is_new and not shares_tones(spectrum, self.quietest_spectrum)

    def lacks_most(self, segment: Segment) -> bool:
        """Whether the machine's sound is missing at most frequencies."""
        return bool(np.median(self.lowest_spectrum - views.spectrum(segment)) > _MISSING_DB)

    def cut_off_at(self, segment: Segment) -> float | None:
        """The frequency above which a filter has taken the machine's sound away."""
        top = segment.mean_power[segment.bins][-len(self.lowest_spectrum) // 64 - 1 :]
        if 10 * np.log10(top.mean() + 1e-30) > self.lowest_spectrum[-3:].min():  # nearly all sound ends here
            return None
        heard = cliff(segment.mean_power, segment.sample_rate)
        above = views.line_frequencies(segment) > heard
        is_missing = above.any() and np.median((self.lowest_spectrum - views.spectrum(segment))[above]) > _MISSING_DB
        return heard if is_missing else None

    def is_loud_and_new(self, segment: Segment) -> bool:
        """Too much gain lifts all of the usual sound. A fault adds frequencies, or moments, of its own."""
        spectrum, known = views.spectrum(segment), self.highest_spectrum
        weights = 10 ** ((known - known.max()) / 20)
        gain = np.quantile(spectrum - known, 0.3, weights=weights, method="inverted_cdf")
        frames = segment.envelopes.sum(axis=0)
        quiet_moments = segment.level + 10 * np.log10(np.quantile(frames, 0.1) / frames.mean() + 1e-12)
        only_bursts = quiet_moments < self.loudest + 3 and segment.level > self.loudest + 6
        return bool(only_bursts or _new_share(spectrum, known + gain) > 0.5)


def _new_share(spectrum: Floats, known: Floats) -> float:
    """The share of the power that lies at frequencies where it stands well above `known`."""
    power = 10 ** ((spectrum - spectrum.max()) / 10)
    return float(power[spectrum > known + _NEW_DB].sum() / power.sum())
