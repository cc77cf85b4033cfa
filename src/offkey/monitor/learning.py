"""The sound that a machine without a model collects, until there is enough to train one."""

import shutil
import threading
from pathlib import Path

from scipy.io import wavfile

from offkey.datasets.reading import Stretch
from offkey.datasets.recording import Recording
from offkey.files import replacing
from offkey.model.learning import FEWEST_SEGMENTS
from offkey.model.model import Model
from offkey.model.training import train

KEPT_SEGMENTS = 180  # spread evenly over the time of learning, however long that is

TRAINING = threading.Lock()  # one at a time, so that the other machines are still scored


class Lesson:
    def __init__(self, folder: Path | None, seconds: float) -> None:
        """Without a folder the sound stays in memory, and a restart begins again."""
        self.folder, self.seconds = folder, seconds
        files = folder.glob("[0-9]*.wav") if folder else []
        self._kept = {int(file.stem): Recording(str(file)) for file in files if file.stem.isdigit()}

    def __len__(self) -> int:
        return len(self._kept)

    def offer(self, stretch: Stretch, learned: float) -> None:
        """`learned` is the seconds heard before it."""
        slot = int(learned / self.seconds * KEPT_SEGMENTS)
        if slot in self._kept:
            return
        if self.folder is None:
            self._kept[slot] = Recording("live sound", samples=stretch.samples[None], sample_rate=stretch.sample_rate)
            return
        with replacing(path := self.folder / f"{slot:06}.wav") as scratch:
            wavfile.write(scratch, stretch.sample_rate, stretch.samples)
        self._kept[slot] = Recording(str(path))

    def is_over(self, learned: float) -> bool:
        return learned >= self.seconds and len(self) >= FEWEST_SEGMENTS

    def train(self, machine: str, segment: float | None) -> Model:
        return train([self._kept[slot] for slot in sorted(self._kept)], machine=machine, segment=segment)

    def forget(self) -> None:
        self._kept = {}
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)
