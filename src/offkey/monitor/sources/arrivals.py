"""Whether a file in a watched folder is whole, and where it stands in time."""

import os
import re
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from offkey.audio.decode import open_file
from offkey.audio.pcm import Pcm
from offkey.audio.tables.table import TEXT_SUFFIXES, read_columns
from offkey.audio.times import recording_time
from offkey.datasets.reading import open_recording
from offkey.datasets.recording import Recording

Order: TypeAlias = tuple[float, list[str]]


def order(recording: Recording, *, look_inside: bool = True) -> Order:
    """By the time of recording. Files without one follow, by name, with 2 before 10."""
    metadata: dict[str, str] = {}
    path, seconds = recording.path, None
    if look_inside:
        with suppress(Exception), open_recording(recording) as decoder:
            metadata, seconds = decoder.metadata, decoder.seconds
    began = recording_time(path.stem, metadata, seconds)
    names = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in path.parts]
    return began.timestamp() if began else float("inf"), names


def looks_whole(path: Path, size: int) -> bool:
    """A copy over a slow network can pause for longer than any wait for a file to stop growing."""
    with path.open("rb") as file:
        header = file.read(12)
        if path.suffix.lower() in TEXT_SUFFIXES:  # a table states no length, but a whole one ends a line
            file.seek(max(file.seek(0, os.SEEK_END) - 2, 0))
            return file.read().rstrip(b"\0").endswith((b"\n", b"\r"))
    # Recorders begin with 0 or the largest number, and some count a little wrong.
    if header[:4] == b"RIFF" and not 100 < int.from_bytes(header[4:8], "little") + 8 <= size + 16:
        return False
    try:
        if path.suffix.lower() == ".npy":
            return bool(read_columns(path))
        with open_file(path) as decoder:
            if not isinstance(decoder, Pcm):  # whose header has already been compared with its length
                deque(decoder.blocks(), maxlen=0)
    except Exception:  # reading it will say what is wrong, and no file may hold up its folder
        return False
    return not decoder.note
