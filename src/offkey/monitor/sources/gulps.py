"""Reading many streams in turns, most of a second at a time.

Each packet takes Python's global lock anew. Hundreds of threads that do that at once spend all their time
handing the lock around, and starve those that score. So a reader sleeps while TCP keeps its sound, then has its turn,
and decodes all that it got at once.
"""

import threading
import time
from collections.abc import Callable, Iterator

from av import Packet

from offkey.arrays import Floats
from offkey.audio.ffmpeg import Decoder

_GULP_SAMPLES = 24_000  # over all channels: as PCM, they fit the smallest usual TCP window
_LONGEST_TURN = 0.05  # seconds, so that a stream which stalls in its turn holds up no other
_ON_ITS_WAY = 0.08  # the latest seconds of sound may not have come yet, and are read out of turn
_LONGEST_GULP = 2.0  # seconds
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
    return decoder.blocks_in_batches(lambda packets: _gulps(packets, pause, on_late))


def _gulps(
    packets: Iterator[tuple[Packet, float]], pause: float, on_late: Callable[[], None]
) -> Iterator[list[Packet]]:
    gulp: list[Packet] = []
    turn, gulped, owed, asked = None, 0.0, 0.0, time.monotonic()
    for packet, seconds in packets:
        came = time.monotonic()
        gulp.append(packet)
        gulped, owed = gulped + seconds, owed - seconds
        has_caught_up = not turn and came - asked > 0.005  # the read had to wait, so nothing more is there
        if turn and owed <= 0:
            turn.set()
            turn = None
        if has_caught_up or gulped > _LONGEST_GULP:
            yield gulp
            gulp, gulped = [], 0.0
        if has_caught_up:
            time.sleep(pause)
            turn = _TURNS.take()
            owed = time.monotonic() - came - _ON_ITS_WAY
            if owed > _LATE:
                on_late()
        asked = time.monotonic()
    yield gulp
