"""The views of segments, for use outside offkey."""

import os
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from offkey.arrays import Floats, Integers
from offkey.datasets.reading import Stretch, Unreadable
from offkey.errors import OffkeyError
from offkey.features.views import Views
from offkey.model.summary import Finding
from offkey.outputs import EMBEDDINGS_SIGNATURE, writing
from offkey.parallel import flat_map
from offkey.progress import progress_bar

if TYPE_CHECKING:
    import pandas

COLUMNS = ("file", "machine", "start", "end", "label", "domain", "attributes")


@dataclass(frozen=True, eq=False, repr=False)
class Embeddings:
    """Each array has a row for each segment. Text that is unknown is empty."""

    views: Views  # (segments, length) under each name
    file: np.ndarray
    machine: np.ndarray
    start: Floats  # seconds into the file
    end: Floats
    label: np.ndarray
    domain: np.ndarray
    attributes: np.ndarray
    recording: Integers  # which of the recordings it is from, counted from 0
    left_out: list[Finding]  # segments that the model cannot listen to
    unreadable: list[Finding]

    def __len__(self) -> int:
        return len(self.file)

    def __repr__(self) -> str:
        views = ", ".join(f"{name} ({vectors.shape[1]})" for name, vectors in self.views.items())
        return f"<Embeddings of {len(self)} segments: {views}>"

    @property
    def vectors(self) -> Floats:
        """(segments, all lengths): the views end to end."""
        return np.hstack(list(self.views.values()))

    def to_pandas(self) -> "pandas.DataFrame":
        """Everything but the views."""
        import pandas

        return pandas.DataFrame({name: getattr(self, name) for name in COLUMNS})

    def save(self, path: str | os.PathLike[str]) -> None:
        """As NumPy's `.npz`, which `numpy.load` opens without pickle."""
        arrays = {name: getattr(self, name) for name in COLUMNS}
        arrays |= {f"view_{name}": vectors for name, vectors in self.views.items()}
        arrays[EMBEDDINGS_SIGNATURE] = np.array(list(self.views))
        # numpy.savez cannot name an array `file`.
        with writing(Path(path), "file of embeddings") as scratch, zipfile.ZipFile(scratch, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                    np.save(entry, array, allow_pickle=False)


def embed(recordings: Iterable[Iterator[Stretch | Unreadable]], views: Callable[[Stretch], Views | str]) -> Embeddings:
    """`recordings` gives the stretches of each, and `views` their views, or else why they have none."""

    def listen(item: tuple[int, Stretch | Unreadable]) -> tuple[int, Stretch | Unreadable, Views | str]:
        number, stretch = item
        return number, stretch, stretch.cause if isinstance(stretch, Unreadable) else views(stretch)

    def numbered(number: int, stretches: Iterator[Stretch | Unreadable]) -> Iterator[tuple[int, Stretch | Unreadable]]:
        return ((number, stretch) for stretch in stretches)

    sources = [numbered(*each) for each in enumerate(recordings)]
    rows, vectors, left_out, unreadable = [], [], [], []
    with progress_bar("Listening", len(sources)) as advance:
        done = 0
        for number, stretch, outcome in flat_map(listen, sources):
            of = stretch.recording
            if isinstance(stretch, Unreadable):
                unreadable.append(Finding(of.file, None, stretch.cause))
            elif isinstance(outcome, str):
                left_out.append(Finding(of.file, stretch.start, outcome))
            else:
                place = of.file, str(of.machine), stretch.start, stretch.end
                rows.append((*place, of.label or "", of.domain or "", of.attributes, number))
                vectors.append(outcome)
            advance(number - done)
            done = number
    if not rows:
        raise OffkeyError(f"there is no segment to embed; {[*unreadable, *left_out][0]}")
    if any(len(each[name]) != len(vectors[0][name]) for each in vectors for name in each):
        raise OffkeyError("the method gives vectors of different lengths for different segments")
    columns = dict(zip((*COLUMNS, "recording"), map(np.array, zip(*rows, strict=True)), strict=True))
    stacked = {name: np.stack([each.pop(name) for each in vectors]) for name in list(vectors[0])}
    return Embeddings(stacked, **columns, left_out=left_out, unreadable=unreadable)
