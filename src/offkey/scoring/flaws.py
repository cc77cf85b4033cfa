"""Can this sound be used? Training, scoring and the monitor all ask here."""

from offkey.audio.signal import HEAVY_CLIPPING, signal_health
from offkey.datasets.reading import Stretch, Unreadable


def unfit_to_learn(stretch: Stretch | Unreadable) -> str:
    """Why nothing should be learned from this sound, or else nothing."""
    if isinstance(stretch, Unreadable):
        return stretch.cause
    health = signal_health(stretch.samples, stretch.sample_rate)
    if stretch.channel_hint or health.silent:
        return stretch.channel_hint or "no signal: check the microphone and its cable"
    return f"{health.clipped:.0%} of the samples are clipped: lower the gain" if health.clipped > HEAVY_CLIPPING else ""
