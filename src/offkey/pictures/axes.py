"""The axes of charts: where a value lies, and which values get a label."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time, tzinfo

import numpy as np
from matplotlib import dates, ticker
from numpy.typing import ArrayLike

from offkey.arrays import Floats

_DAY = 86_400


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    labels: dict[float, str]
    title: str = ""
    scale: Callable[[Floats], Floats] = np.asarray

    def place(self, values: ArrayLike) -> Floats:
        """From 0 at `low` to 1 at `high`."""
        low, high = self.scale(np.array([self.low, self.high], float))
        return (self.scale(np.clip(np.asarray(values, float), self.low, self.high)) - low) / (high - low)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        inside = {value: label for value, label in self.labels.items() if self.low <= value <= self.high}
        return list(zip(self.place(list(inside)).tolist(), inside.values(), strict=True))


def plain_axis(low: float, high: float, title: str, unit: float = 1.0, whole: bool = False) -> Axis:
    values = ticker.MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole).tick_values(low / unit, high / unit)
    return Axis(low, high, {value * unit: f"{value + 0.0:,.7g}" for value in values}, title)


def seconds_axis(low: float, high: float, title: str = "{}") -> Axis:
    units = (("days", _DAY), ("hours", 3600), ("minutes", 60))
    name, unit = next((each for each in units if high - low >= 3 * each[1]), ("seconds", 1))
    return plain_axis(low, high, title.format(name), unit)


def _with_margins(seconds: Floats) -> tuple[float, float]:
    first, last = float(seconds.min()), float(seconds.max())
    margin = max(0.015 * (last - first), 5.0 if last - first < 10 else 0.0)
    return first - margin, last + margin


def sound_axis(seconds: Floats) -> Axis:
    """For recordings whose times are unknown."""
    low, high = _with_margins(seconds)
    return seconds_axis(max(low, -0.015 * high), high, "{} of sound, in order")


def date_axis(seconds: Floats, zone: tzinfo | None) -> Axis:
    """Over the results of `unix_time`."""
    low, high = _with_margins(seconds)
    locator = dates.AutoDateLocator(zone or UTC, minticks=2, maxticks=6)
    values = locator.tick_values(*(datetime.fromtimestamp(each, zone or UTC) for each in (low, high)))
    ticks = [dates.num2date(value, zone or UTC) for value in values]
    day = "%b %Y" if all(each.day == 1 for each in ticks) and high - low > 45 * _DAY else "%d %b"
    hour = "%H:%M:%S" if any(each.second for each in ticks) else "%H:%M"
    labels = {each.timestamp(): f"{each:{day if each.time() == time() else hour}}" for each in ticks}
    ends = [datetime.fromtimestamp(float(each), zone or UTC) for each in (seconds.min(), seconds.max())]
    title = " to ".join(dict.fromkeys(f"{each:%Y-%m-%d}" for each in ends))
    return Axis(low, high, labels, f"{title} ({ends[0]:%Z})" if zone else title)


def unix_time(moment: datetime | float) -> float:
    """A time that has no zone counts as UTC, and so is shown as it is."""
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if isinstance(moment, datetime) else moment


def score_axis(scores: Floats, title: str = "score") -> Axis:
    """Even near the threshold and compressed far above it, since a loud fault can score in the hundreds."""
    low, high = max(float(scores.min(initial=0)), -1.0) - 0.1, 1.15 * float(scores.max(initial=1.3))
    marked = (0, 1, 2, 5, 10) if high < 15 else (0, 1, 10, 100, 1000) if high > 150 else (0, 1, 3, 10, 30, 100)
    return Axis(low, high, {value: f"{value:,}" for value in marked}, title, lambda values: np.arcsinh(1.5 * values))


def frequency_axis(low: float, high: float) -> Axis:
    """Even at low frequencies, and by octaves above."""
    knee = high / 12
    marked: Sequence[int] = [step * 10**power for power in range(6) for step in (1, 2, 5)]
    labels = {float(each): f"{each // 1000}k" if each >= 1000 else str(each) for each in marked if each > 0.3 * knee}
    return Axis(low, high, labels, "Hz", lambda values: np.log1p(values / knee))
