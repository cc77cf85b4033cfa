"""When a piece of sound was made, by the monitor's clock: that is when its signals are looked up."""

from contextlib import suppress
from dataclasses import replace

from offkey.datasets.reading import Stretch, open_recording
from offkey.errors import AudioError
from offkey.monitor.plant.signals import Signals
from offkey.monitor.sources.pieces import Piece


def with_signals(piece: Piece, signals: Signals) -> Piece:
    """As it is, for a machine without signals, or where the time of the sound is unknown."""
    stretch = piece.stretch
    if not (any(signals) and isinstance(stretch, Stretch) and (span := _span(stretch))):
        return piece
    return replace(piece, stretch=signals.told(stretch, *span))


def _span(stretch: Stretch) -> tuple[float, float] | None:
    """A file without a time is taken to end when it was last written, and a single clip to lie at that moment."""
    seconds = stretch.end - stretch.start
    if stretch.time:
        return stretch.time.timestamp(), stretch.time.timestamp() + seconds
    with suppress(AudioError, OSError), open_recording(stretch.recording) as decoder:
        written, length = stretch.recording.path.stat().st_mtime, decoder.seconds or stretch.end
        if length < 2 * seconds:
            return written, written
        return written - length + stretch.start, written - length + stretch.end
    return None
