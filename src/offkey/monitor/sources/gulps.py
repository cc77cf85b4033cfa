"""Reading many streams in turns, most of a second at a time.

Each packet takes Python's global lock a dozen times. Hundreds of threads that do that at once spend all their time
handing the lock around, and starve those that score. So a reader sleeps while TCP keeps its sound, then has its turn.
"""

import threading
import time
from collections.abc import Callable, Iterator

from offkey.arrays import Floats
from offkey.audio.ffmpeg import Decoder

_GULP_SAMPLES = 24_000  # over all channels: as PCM, they fit the smallest usual TCP window
_LONGEST_TURN = 0.05  # seconds, so that a stream which stalls in its turn holds up no other
_ON_ITS_WAY = 0.08  # the latest seconds of sound may not have come yet, and are read out of turn
_LATE = 10.0  # seconds in line that mean overload


class _Turns:
    def __init__(self) -> None:
        self._line, self._over = threading.Lock(), threading.Event()
        self._over.set()

    def take(self) -> threading.Event:
        """Set the result to end the turn."""
        with self._line:
            self._over.wait(_LONGEST_TURN)
            self._over = threading.Event()
            return self._over


_TURNS = _Turns()


def in_gulps(decoder: Decoder, on_late: Callable[[], None]) -> Iterator[Floats]:
    pause = min(1.0, _GULP_SAMPLES / decoder.channels / decoder.sample_rate)
    turn, owed, asked = None, 0.0, time.monotonic()
    for block in decoder.blocks():
        came = time.monotonic()
        yield block
        owed -= block.shape[1] / decoder.sample_rate
        if turn and owed <= 0:
            turn.set()
            turn = None
        elif not turn and came - asked > 0.005:  # the read had to wait, so nothing more is there
            time.sleep(pause)
            turn = _TURNS.take()
            owed = time.monotonic() - came - _ON_ITS_WAY
            if owed > _LATE:
                on_late()
        asked = time.monotonic()
