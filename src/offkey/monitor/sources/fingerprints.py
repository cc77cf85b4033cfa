"""A checksum of all the sound that has been heard of a file, to tell one that grew from new sound under its name."""

import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from offkey.arrays import Floats
from offkey.datasets.reading import Stretch, Unreadable

_UNSETTLED = 0.2  # seconds at the end that are left out: in a compressed file they change when more sound follows
_BYTES = 1_000_000  # that stand for a file without any sound to go by


class Fingerprint:
    """Takes a file's stretches in order."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._end = 0.0  # seconds
        self._samples = self._checksum = 0  # of all the stretches so far

    def add(self, stretch: Stretch | Unreadable, until: int | None = None) -> tuple[int, int]:
        """The fingerprint of the first `until` samples, by default all that are settled, and how many it covers."""
        checksum, checked = self._checksum, self._samples
        if isinstance(stretch, Stretch):
            new = self._new_samples(stretch)
            wanted = len(new) - round(_UNSETTLED * stretch.sample_rate) if until is None else until - checked
            part = new[: max(wanted, 0)]
            checksum, checked = zlib.crc32(part.tobytes(), checksum), checked + len(part)
            self._checksum = zlib.crc32(new[len(part) :].tobytes(), checksum)
            self._samples, self._end = self._samples + len(new), stretch.end
        return (checksum if checked else self._of_bytes()), checked

    def _new_samples(self, stretch: Stretch) -> Floats:
        """A file's last segment may reach back into the one before."""
        return stretch.samples[max(round((self._end - stretch.start) * stretch.sample_rate), 0) :]

    def _of_bytes(self) -> int:
        with suppress(OSError), self._path.open("rb") as file:
            return zlib.crc32(file.read(_BYTES))
        return 0


def fingerprint_of(path: Path, stretches: Iterable[Stretch | Unreadable], samples: int | None) -> int | None:
    """Of the first `samples`, or None if it has fewer. Without a number, of the first segment, as in schema 1."""
    running = Fingerprint(path)
    for stretch in stretches:
        if samples is None:
            return zlib.crc32(stretch.samples.tobytes()) if isinstance(stretch, Stretch) else 0
        fingerprint, checked = running.add(stretch, until=samples)
        if checked == samples:
            return fingerprint
    return None
